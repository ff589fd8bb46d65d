#include <utility>

#include "runtime/language/branch.h"
#include "runtime/language/evaluator.h"
#include "runtime/language/members.h"
#include "runtime/language/memory.h"

namespace tilebound::language {
namespace {

using ir::Value;
using Kind = Statement::Kind;

constexpr Unusable kOneSided = {"is assigned on only some of the paths to here"};

/// A variable's object at the end of one side. Where that side has left, or has nothing to return,
/// anything will do in place of one that it lacks.
Object object_on(const Emitter& emitter, Branch& branch, const Flow& side, const Flow& other,
                 std::string_view name) {
  const auto own = side.variables.find(name);
  const bool is_missing = own == side.variables.end();
  if (!is_missing && own->second.as<Unusable>() == nullptr) return own->second;
  const auto counterpart = other.variables.find(name);
  if (counterpart != other.variables.end() && counterpart->second.as<Unusable>() == nullptr &&
      (name == kReturned ? is_missing : emitter.is_true(side.skips))) {
    return branch.stand_in(counterpart->second);
  }
  return is_missing ? Object{kOneSided} : own->second;
}

}  // namespace

/// `pending` is a stack of what is left to run, so that the rest of a body can move into the side
/// of an `if` that does not leave it. There the condition is a fact.
void Evaluator::run_pending(std::vector<Statements> pending) {
  const Step step(*this);
  while (!pending.empty()) {
    if (pending.back().empty()) {
      pending.pop_back();
      continue;
    }
    if (!emitter.is_false(flow().skips)) return unless_skipped([&] { run_pending(pending); });
    const Statement& statement = pending.back().front();
    pending.back() = pending.back().subspan(1);
    locate(statement.location);
    emitter.spend(1);
    if (statement.kind != Kind::If) {
      execute(statement);
      continue;
    }
    const Value condition = evaluate_condition(statement.value);
    if (emitter.constant_of(condition)) {
      pending.emplace_back(emitter.is_true(condition) ? statement.body : statement.otherwise);
      continue;
    }
    std::vector<Statements> first;
    std::vector<Statements> second;
    if (always_exits(statement.body)) {
      second.swap(pending);
    } else if (always_exits(statement.otherwise)) {
      first.swap(pending);
    }
    first.emplace_back(statement.body);
    second.emplace_back(statement.otherwise);
    branch(condition, [&] { run_pending(first); }, [&] { run_pending(second); });
  }
}

void Evaluator::execute(const Statement& statement) {
  switch (statement.kind) {
    case Kind::Evaluate:
      if (evaluate(statement.value).as<Content>() != nullptr) {
        throw Error(ErrorCode::Type, "this fact is not stated").with_fix("pass it to `require`");
      }
      return;
    case Kind::Assign: {
      const Object object = evaluate(statement.value);
      for (const Expression& target : statement.targets) assign(target, object);
      return;
    }
    case Kind::Augment: return augment(statement);
    case Kind::For: return execute_for(statement);
    case Kind::While: return execute_loop(statement, nullptr);
    case Kind::Define:
      return assign_name(statement.function->name, {Closure{statement.function.get(), &frame()}});
    case Kind::Break:
    case Kind::Continue:
    case Kind::Return: return execute_exit(statement);
    default: return;
  }
}

void Evaluator::execute_exit(const Statement& statement) {
  const bool is_return = statement.kind == Kind::Return;
  const bool stops_blocks =
      is_return || (statement.kind == Kind::Break && frame().loops_in_block == 0);
  if (frame().top_level != nullptr && stops_blocks) {
    throw Error(ErrorCode::Syntax,
                "blocks run in any order, so one cannot `{}` out of the block loop",
                is_return ? "return" : "break")
        .with_fix("`continue` ends this block");
  }
  const Value yes = emitter.boolean(true);
  if (is_return) {
    Object object = statement.value ? evaluate(statement.value) : Object{};
    if (frame().function->is_kernel && !object.is_none()) {
      throw Error(ErrorCode::Type, "a kernel returns no value")
          .with_fix("store it to an `Out` tensor");
    }
    flow().variables[kReturned] = std::move(object);
    flow().returns = yes;
  }
  if (statement.kind != Kind::Continue) flow().breaks = yes;
  flow().skips = yes;
}

void Evaluator::augment(const Statement& statement) {
  const Expression& target = statement.targets[0];
  const auto updated = [&](const Object& old) {
    const Object operand = evaluate(statement.value);
    locate(statement.location);
    return evaluate_binary(statement.op, target, old, statement.value, operand);
  };
  if (target.kind == Expression::Kind::Name) return assign(target, updated(evaluate(target)));
  const Object base = evaluate(target.children[0]);
  const std::vector<Object> subscripts = evaluate_subscripts(target, base);
  const bool is_tensor = base.as<Shared<View>>() != nullptr;
  store(base, subscripts, is_tensor ? updated(subscript_of(emitter, base, subscripts)) : Object{});
}

void Evaluator::assign(const Expression& target, const Object& object) {
  locate(target.location);
  if (target.kind == Expression::Kind::Name) return assign_name(target.word, object);
  if (target.kind == Expression::Kind::Subscript) {
    const Object base = evaluate(target.children[0]);
    return store(base, evaluate_subscripts(target, base), object);
  }
  if (object.items() == nullptr || object.items()->size() != target.children.size()) {
    refuse_object(emitter, object, "what is unpacked",
                  fmt::format("a tuple of {}", target.children.size()));
  }
  emitter.spend(target.children.size());
  for (size_t k = 0; k < target.children.size(); ++k)
    assign(target.children[k], (*object.items())[k]);
}

void Evaluator::assign_name(std::string_view name, Object object) {
  if (const Variables* top_level = frame().top_level; top_level != nullptr && name != "_") {
    const auto found = top_level->find(name);
    if (found != top_level->end() && found->second.as<Unusable>() == nullptr) {
      throw Error(ErrorCode::Type, "`{}` belongs to the top level, so a block cannot assign to it",
                  name)
          .with_fix("use another name; blocks share results only through tensors");
    }
  }
  if (const Number* number = object.as<Number>()) {
    if (const auto kept = frame().carried.find(name); kept != frame().carried.end()) {
      object = {
          Number{convert_as_store(emitter, *number, kept->second, fmt::format("`{}`", name))}};
    }
    // The facts that fixes suggest must be in the kernel's own names.
    const Value value = object.as<Number>()->value;
    const bool is_kernel = frame().function != nullptr && frame().function->is_kernel;
    if (is_kernel || emitter.depth_of(value) > 0) emitter.suggest_name(value, name);
  } else if (const auto* view = object.as<Shared<View>>()) {
    ir::Tensor& tensor = emitter.tensors[(*view)->tensor];
    const bool is_unnamed = tensor.name == "scratch" || tensor.name == "shared";
    if (!tensor.is_parameter() && is_unnamed) tensor.name = name;
  }
  flow().variables[name] = std::move(object);
}

void Evaluator::store(const Object& base, const std::vector<Object>& subscripts,
                      const Object& value) {
  const auto* view = base.as<Shared<View>>();
  if (view == nullptr) {
    throw Error(ErrorCode::Type, "only a tensor or a view can be stored to, and this is {}",
                describe(emitter, base))
        .with_fix(base.as<Number>() != nullptr      ? "make a new tile with `where`"
                  : base.as<ViewMaker>() != nullptr ? "leave out the `.at`"
                                                    : "");
  }
  store_view(emitter, subscript_view(emitter, **view, subscripts),
             expect_number(emitter, value, "what is stored"));
}

void Evaluator::branch(Value condition, const Action& first, const Action& second) {
  if (emitter.constant_of(condition)) return emitter.is_true(condition) ? first() : second();
  Branch choice(emitter, condition);
  Flow if_true = flow();
  first();
  std::swap(if_true, flow());
  choice.otherwise();
  second();
  choice.close();
  Flow& if_false = flow();
  emitter.spend(1 + if_true.variables.size() / 4);

  std::vector<std::string_view> names;
  for (const auto& [name, object] : if_true.variables) {
    const auto other = if_false.variables.find(name);
    if (other == if_false.variables.end() || !are_identical(object, other->second))
      names.push_back(name);
  }
  for (const auto& [name, object] : if_false.variables) {
    if (!if_true.variables.contains(name)) names.push_back(name);
  }
  std::vector<std::pair<Object, Object>> pairs;
  for (const std::string_view name : names) {
    pairs.push_back({object_on(emitter, choice, if_true, if_false, name),
                     object_on(emitter, choice, if_false, if_true, name)});
    if (const Tuple* tuple = pairs.back().first.as<Tuple>()) emitter.spend(tuple->total);
  }
  constexpr Value Flow::* kExits[] = {&Flow::skips, &Flow::breaks, &Flow::returns};
  for (const auto exit : kExits)
    pairs.push_back({{Number{if_true.*exit}}, {Number{if_false.*exit}}});

  const std::vector<Object> merged = choice.merge(pairs);
  auto next = merged.begin();
  for (const std::string_view name : names) flow().variables[name] = *next++;
  for (const auto exit : kExits) flow().*exit = next++->as<Number>()->value;
}

void Evaluator::unless_skipped(const Action& action) {
  branch(
      flow().skips, [&] { flow().skips = emitter.boolean(true); },
      [&] {
        set_exits(emitter.boolean(false));
        flow().variables.erase(kReturned);
        action();
      });
}

void Evaluator::set_exits(Value happened) {
  flow().skips = flow().breaks = flow().returns = happened;
}

}  // namespace tilebound::language
