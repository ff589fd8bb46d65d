// `require`, `check` and `assume`, and the facts that they take.
#include <algorithm>
#include <bit>

#include "runtime/language/builtins/builtin.h"
#include "runtime/language/view.h"

namespace tilebound::language {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;
using Kind = ir::ContentFact::Kind;

constexpr size_t kMostValuesShown = 16;

/// A stated condition, with the values that explain its failure.
struct Condition {
  Object object;
  std::string text;
  std::vector<Value> values;
  std::vector<std::string> labels;
  std::vector<std::string> constants;  ///< Such as "B = 128".
};

void show(Emitter& emitter, Condition& condition, const std::string& label, const Object& object) {
  if (condition.labels.size() + condition.constants.size() == kMostValuesShown ||
      std::ranges::count(condition.labels, label) > 0) {
    return;
  }
  const Number* number = object.as<Number>();
  if (const std::optional<std::string> text = constant_text(emitter, object)) {
    const std::string note = fmt::format("{} = {}", label, *text);
    if (label != *text && std::ranges::count(condition.constants, note) == 0) {
      condition.constants.push_back(note);
    }
  } else if (const std::vector<Object>* items = object.items()) {
    for (size_t k = 0; k < items->size(); ++k) {
      show(emitter, condition, fmt::format("{}[{}]", label, k), (*items)[k]);
    }
  } else if (number != nullptr && emitter.depth_of(number->value) <= emitter.depth() &&
             !emitter.is_tile(number->value) && ir::is_integer(emitter.dtype_of(number->value))) {
    condition.labels.push_back(label);
    condition.values.push_back(emitter.cast(number->value, DType::I64));
  }
}

Condition evaluate_condition(const Call& call, const Expression& syntax) {
  std::vector<Mention> mentions;
  Condition condition{call.evaluator.evaluate_mentioning(syntax, mentions), syntax.quoted()};
  for (const Mention& mention : mentions)
    show(call.emitter, condition, mention.label, mention.object);
  return condition;
}

Value fact_of(const Call& call, const Condition& condition) {
  const Number* number = condition.object.as<Number>();
  if (number == nullptr) {
    refuse_object(call.emitter, condition.object, fmt::format("an argument of `{}`", call.name),
                  "a condition");
  }
  return truth_of(call.emitter, *number);
}

bool names_content(const Expression& syntax) {
  if (syntax.kind != Expression::Kind::Call) return false;
  const std::string_view callee = syntax.children[0].word;
  return callee == "ascending" || callee == "distinct" || callee == "disjoint";
}

/// The arguments of the call, with an `and` of facts about contents taken apart.
std::vector<const Expression*> statements_of(const Call& call) {
  std::vector<const Expression*> statements;
  for (const Argument* argument : call.rest) {
    if (argument->syntax == nullptr)
      throw Error(ErrorCode::Type, "`{}` must be called by name", call.name);
    const Expression& syntax = *argument->syntax;
    if (syntax.kind == Expression::Kind::Logical && syntax.op == Operator::And &&
        std::ranges::any_of(syntax.children, names_content)) {
      for (const Expression& part : syntax.children) statements.push_back(&part);
    } else {
      statements.push_back(&syntax);
    }
  }
  return statements;
}

void state_content(const Call& call, const Content& content, const std::string& text,
                   bool is_assumed) {
  Emitter& emitter = call.emitter;
  emitter.expect_top_level("a fact about contents");
  if (emitter.condition) {
    throw Error(ErrorCode::Type, "a fact about contents cannot depend on a run-time condition")
        .with_fix("state it outside the `if`, or decide the `if` with `const(...)`");
  }
  // The author vouches for one member of a batch, and two members may share a packed byte.
  if (content.kind == Kind::Disjoint && emitter.batch.rank_of(content.tensor) > 0 &&
      ir::is_packed(emitter.tensors[content.tensor].dtype)) {
    return;
  }
  emitter.add(OpKind::Content, content.below ? std::vector{content.below} : std::vector<Value>{},
              {}, ir::ContentFact{content.kind, content.tensor, is_assumed, text});
  if (content.kind == Kind::Disjoint || (is_assumed && !call.evaluator.bindings.check_assumptions))
    return;

  call.evaluator.checked_fact = text;
  const Argument tensor = {.object = make_view(whole_view(emitter, content.tensor))};
  if (content.kind == Kind::Ascending) {
    call.evaluator.call_prelude("check_ascending", {tensor});
  } else {
    const Argument below = {.object =
                                content.below ? Object{Number{content.below, true}} : Object{}};
    call.evaluator.call_prelude("check_distinct", {tensor, below});
  }
}

void require_condition(const Call& call, Condition condition) {
  Emitter& emitter = call.emitter;
  const Value fact = fact_of(call, condition);
  if (emitter.is_false(fact) && !emitter.condition) {
    Error error(ErrorCode::Contract, "`{}` does not hold", condition.text);
    error.notes = std::move(condition.constants);
    throw std::move(error);
  }
  if (emitter.site != Site::TopLevel && !emitter.is_true(fact)) {
    throw Error(ErrorCode::Type, "the host checks `require`, so it cannot stand in a block")
        .with_fix("move it to the top level, or use `check(...)`, which the device checks");
  }
  emitter.require(fact, std::move(condition.values), {condition.text, std::move(condition.labels)});
}

Object require(const Call& call) {
  for (const Expression* syntax : statements_of(call)) {
    Condition condition = evaluate_condition(call, *syntax);
    const Content* content = condition.object.as<Content>();
    if (content == nullptr) {
      require_condition(call, std::move(condition));
    } else if (content->kind == Kind::Disjoint) {
      throw Error(ErrorCode::Type, "`disjoint` cannot be checked, only assumed")
          .with_fix(fmt::format("write `assume({})`", condition.text));
    } else {
      state_content(call, *content, condition.text, false);
    }
  }
  return {};
}

Object assume(const Call& call) {
  for (const Expression* syntax : statements_of(call)) {
    const Object object = call.evaluator.evaluate(*syntax);
    if (object.as<Content>() == nullptr) {
      throw Error(ErrorCode::Type, "only `ascending`, `distinct` and `disjoint` can be assumed")
          .with_fix("state it with `require` or `check`");
    }
    state_content(call, *object.as<Content>(), syntax->quoted(), true);
  }
  return {};
}

Object check(const Call& call) {
  Emitter& emitter = call.emitter;
  if (emitter.site == Site::TopLevel) {
    throw Error(ErrorCode::Type, "the device checks `check`, so it cannot stand at the top level")
        .with_fix("use `require(...)`, which the host checks");
  }
  emitter.expect_block("`check`");
  for (const Expression* syntax : statements_of(call)) {
    const Condition condition = evaluate_condition(call, *syntax);
    std::vector<Value> operands = {fact_of(call, condition)};
    if (emitter.is_true(operands[0])) continue;
    // A fault has room for only a few values, and the loaded ones say the most.
    ir::Message message{condition.text};
    for (const bool is_loaded : {true, false}) {
      for (size_t k = 0; k < condition.values.size() && message.labels.size() < ir::kMaxFaultValues;
           ++k) {
        if (emitter.is_loaded(condition.values[k]) != is_loaded) continue;
        operands.push_back(condition.values[k]);
        message.labels.push_back(condition.labels[k]);
      }
    }
    emitter.add(OpKind::Check, std::move(operands), {}, std::move(message));
  }
  return {};
}

Object report(const Call& call) {
  Emitter& emitter = call.emitter;
  std::vector<Value> operands = {call.number("holds").value};
  ir::Message message{call.evaluator.checked_fact};
  for (const char* label : {"position", "value", "previous"}) {
    if (!call.has(label)) continue;
    operands.push_back(emitter.cast(call.number(label).value, DType::I64));
    message.labels.emplace_back(label);
  }
  emitter.add(OpKind::Report, std::move(operands), {}, std::move(message));
  return {};
}

const View& whole_tensor(const Call& call) {
  const View& view = call.view("t");
  if (!view.is_whole) refuse_object(call.emitter, call["t"], call.subject("t"), "a whole tensor");
  return view;
}

Object aligned(const Call& call) {
  Emitter& emitter = call.emitter;
  const int number = whole_tensor(call).tensor;
  const ir::Tensor& tensor = emitter.tensors[number];
  const int64_t bytes = call.constant("bytes");
  if (!tensor.is_parameter()) refuse_object(emitter, call["t"], call.subject("t"), "a parameter");
  if (bytes < 1 || bytes > ir::kSizeLimit || !std::has_single_bit(static_cast<uint64_t>(bytes))) {
    refuse_object(emitter, call["bytes"], call.subject("bytes"), "a power of two");
  }
  // The address of packed elements counts half bytes.
  const Value multiple = emitter.integer(ir::is_packed(tensor.dtype) ? 2 * bytes : bytes);
  const Value remainder = emitter.binary(OpKind::Mod, tensor.address, multiple);
  const Value is_aligned = emitter.binary(OpKind::Equal, remainder, emitter.integer(0));
  return {Number{emitter.both(is_aligned, emitter.batch.keeps_alignment(emitter, number, bytes))}};
}

template <Kind kKind>
Object content(const Call& call) {
  Content fact = {kKind, whole_tensor(call).tensor};
  const ir::Tensor& tensor = call.emitter.tensors[fact.tensor];
  const bool is_input = tensor.kind == ir::Tensor::Kind::In;
  const size_t rank = call.view("t").dimensions.size();
  if (kKind == Kind::Disjoint ? is_input
                              : !is_input || rank != 1 || !ir::is_integer(tensor.dtype)) {
    throw Error(ErrorCode::Type, "`{}` takes {}, which `{}` is not", call.name,
                kKind == Kind::Disjoint ? "a tensor that is written"
                                        : "an `In` tensor of integers, of rank 1",
                tensor.name);
  }
  if (kKind == Kind::Distinct && call.has("below")) {
    fact.below = expect_index(call.emitter, call["below"], call.subject("below"));
  }
  return {fact};
}

constexpr Builtin kBuiltins[] = {
    {"require", "...", require, true},
    {"assume", "...", assume, true},
    {"check", "...", check, true},
    {"aligned", "t bytes", aligned},
    {"ascending", "t", content<Kind::Ascending>},
    {"distinct", "t * below?", content<Kind::Distinct>},
    {"disjoint", "t", content<Kind::Disjoint>},
};

constexpr Builtin kReport = {"report", "holds * position value previous?", report};

}  // namespace

Builtins fact_builtins() { return kBuiltins; }

const Builtin& report_builtin() { return kReport; }

}  // namespace tilebound::language
