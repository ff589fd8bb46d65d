#include <utility>

#include "runtime/language/arithmetic.h"
#include "runtime/language/branch.h"
#include "runtime/language/builtins/builtin.h"
#include "runtime/language/evaluator.h"
#include "runtime/language/members.h"
#include "runtime/language/tiles.h"
#include "runtime/support/spelling.h"

namespace tilebound::language {
namespace {

using ir::Value;
using Kind = Expression::Kind;

constexpr std::pair<std::string_view, std::string_view> kPythonHabits[] = {
    {"float", "use a dtype, such as `f32`; infinity is `inf`"},
    {"int", "use a dtype, such as `i64`, or `Index` for a parameter"},
    {"math", "call the function by its own name, such as `sqrt(x)`"},
    {"np", "call the function by its own name, such as `sqrt(x)`"},
};

bool is_product(const Expression& expression) {
  return (expression.kind == Kind::Binary && expression.op == Operator::MatMul) ||
         (expression.kind == Kind::Call && expression.children[0].word == "dot");
}

bool is_negative_literal(const Expression& expression) {
  return expression.kind == Kind::Unary && expression.op == Operator::Negate &&
         expression.children[0].kind == Kind::Integer && expression.children[0].integer != 0;
}

/// Whether a subscript makes sense only by Python's counting from the end: `-1`, `-4:` or `:-1`.
/// A slice such as `-1:31` is a halo, and `7:-1:-1` runs down to 0.
bool counts_from_end(const Expression& item) {
  if (item.kind != Kind::Slice) return is_negative_literal(item);
  const Expression& start = item.children[0];
  const Expression& stop = item.children[1];
  if (is_negative_literal(start)) return !stop;
  return is_negative_literal(stop) && !item.children[2] && (!start || start.kind == Kind::Integer);
}

}  // namespace

void Evaluator::locate(Location location) {
  if (!frame().is_prelude) emitter.location = location;
}

Object Evaluator::evaluate(const Expression& expression) {
  locate(expression.location);
  const Step step(*this);
  const bool is_named = expression.kind == Kind::Name || expression.kind == Kind::Attribute ||
                        expression.kind == Kind::Subscript;
  std::vector<Mention>* const mentions = is_named ? std::exchange(mentions_, nullptr) : nullptr;
  Object object = dispatch(expression);
  if (mentions != nullptr) {
    mentions_ = mentions;
    mentions->push_back({expression.quoted(), object});
  }
  locate(expression.location);
  const Number* number = object.as<Number>();
  if (emitter.site >= Site::Point && number != nullptr && emitter.is_tile(number->value)) {
    throw Error(ErrorCode::Type, "{} is scalar code, and this is {}",
                emitter.site == Site::Point ? "the body of `points`"
                                            : "the function of a `reduce`, `scan` or `layout`",
                describe(emitter, object));
  }
  return object;
}

Object Evaluator::evaluate_mentioning(const Expression& condition, std::vector<Mention>& mentions) {
  std::vector<Mention>* const outer = std::exchange(mentions_, &mentions);
  Object object = evaluate(condition);
  mentions_ = outer;
  return object;
}

std::vector<Object> Evaluator::evaluate_all(std::span<const Expression> expressions) {
  std::vector<Object> objects;
  objects.reserve(expressions.size());
  for (const Expression& expression : expressions) objects.push_back(evaluate(expression));
  return objects;
}

Object Evaluator::dispatch(const Expression& expression) {
  const std::vector<Expression>& children = expression.children;
  switch (expression.kind) {
    case Kind::Absent:
    case Kind::None: return {};
    case Kind::Ellipsis: return {Ellipsis{}};
    case Kind::Bool: return {Number{emitter.boolean(expression.integer != 0)}};
    case Kind::Integer: return {weak_integer(emitter, expression.integer)};
    case Kind::Float: return {weak_float(emitter, expression.real)};
    case Kind::String: emitter.spend(expression.text.size() / 16); return {expression.string()};
    case Kind::Name: return look_up(expression);
    case Kind::Lambda: return {Closure{expression.function.get(), &frame()}};
    case Kind::Logical: return evaluate_logical(expression);
    case Kind::Comparison: return evaluate_comparison(expression);
    case Kind::Slice: return evaluate_slice(expression);
    case Kind::Call: return evaluate_call(expression);
    case Kind::Conditional:
      return either_of(
          evaluate_condition(children[0]), [&] { return evaluate(children[1]); },
          [&] { return evaluate(children[2]); });
    case Kind::Subscript: {
      const Object base = evaluate(children[0]);
      return subscript_of(emitter, base, evaluate_subscripts(expression, base));
    }
    default: break;
  }
  const std::vector<Object> operands = evaluate_all(children);
  locate(expression.location);
  if (expression.kind == Kind::Tuple) return make_tuple(operands);
  if (expression.kind == Kind::Attribute)
    return attribute_of(emitter, operands[0], expression.word);
  if (expression.kind == Kind::Binary) {
    return evaluate_binary(expression.op, children[0], operands[0], children[1], operands[1]);
  }
  if (expression.op == Operator::Not)
    return {Number{emitter.negation(truth_of_object(operands[0]))}};
  return {apply_unary(emitter, expression.op, expect_number(emitter, operands[0], "an operand"))};
}

Object Evaluator::look_up(const Expression& name) {
  if (const Object* object = frame().find(name.word)) {
    const Unusable* unusable = object->as<Unusable>();
    if (unusable == nullptr) return *object;
    throw Error(ErrorCode::Type, "`{}` {}", name.word, unusable->reason);
  }
  if (std::optional<Object> global = find_global(emitter, name.word)) return std::move(*global);

  std::vector<std::string_view> known;
  for (const Frame* scope = &frame(); scope != nullptr; scope = scope->scope) {
    for (const auto& [variable, object] : scope->flow.variables) known.push_back(variable);
  }
  for (const std::string_view global : global_names()) known.push_back(global);
  std::string fix = suggest_spelling(name.word, known);
  for (const auto& [habit, advice] : kPythonHabits) {
    if (name.word == habit) fix = advice;
  }
  throw Error(ErrorCode::Type, "`{}` is not defined", name.word).with_fix(fix);
}

Object Evaluator::evaluate_operator(Operator op, const Object& a, const Object& b) {
  if (op == Operator::Add && a.items() != nullptr && b.items() != nullptr) {
    std::vector<Object> items = *a.items();
    items.insert(items.end(), b.items()->begin(), b.items()->end());
    emitter.spend(items.size());
    return make_tuple(std::move(items));
  }
  const Number left = expect_number(emitter, a, "an operand");
  const Number right = expect_number(emitter, b, "an operand");
  if (op == Operator::MatMul) return {multiply_matrices(emitter, left, right, {})};
  return {apply_binary(emitter, op, left, right)};
}

Object Evaluator::evaluate_binary(Operator op, const Expression& left, const Object& a,
                                  const Expression& right, const Object& b) {
  if (op == Operator::Add && a.as<Number>() != nullptr && b.as<Number>() != nullptr) {
    std::optional<Number> sum;
    if (is_product(right)) sum = accumulate_product(emitter, *b.as<Number>(), *a.as<Number>());
    if (!sum && is_product(left))
      sum = accumulate_product(emitter, *a.as<Number>(), *b.as<Number>());
    if (sum) return {*sum};
  }
  return evaluate_operator(op, a, b);
}

Value Evaluator::truth_of_object(const Object& object) {
  if (object.is_none()) return emitter.boolean(false);
  if (object.items() != nullptr) return emitter.boolean(!object.items()->empty());
  if (const auto* text = object.as<std::string>()) return emitter.boolean(!text->empty());
  return truth_of(emitter, expect_number(emitter, object, "a condition"));
}

Value Evaluator::evaluate_condition(const Expression& condition) {
  return truth_of_object(evaluate(condition));
}

Object Evaluator::either_of(Value condition, const std::function<Object()>& first,
                            const std::function<Object()>& second) {
  if (emitter.constant_of(condition)) return emitter.is_true(condition) ? first() : second();
  Branch branch(emitter, condition);
  const Object if_true = first();
  branch.otherwise();
  const Object if_false = second();
  branch.close();
  Object merged = branch.merge({{if_true, if_false}})[0];
  if (merged.as<Unusable>() != nullptr) {
    throw Error(ErrorCode::Type, "a run-time condition cannot choose between {} and {}",
                describe(emitter, if_true), describe(emitter, if_false));
  }
  return merged;
}

/// Each operand is evaluated only where those before it left the answer open, so that a guarded
/// index does not fault.
Object Evaluator::evaluate_logical(const Expression& chain) {
  const bool is_and = chain.op == Operator::And;
  const auto is_flag = [&](const Object& object) {
    const Number* number = object.as<Number>();
    return number != nullptr && emitter.type_of(number->value) == ir::Type{ir::DType::Bool};
  };
  Object result = evaluate(chain.children[0]);
  for (const Expression& operand : std::span(chain.children).subspan(1)) {
    const Value truth = truth_of_object(result);
    const bool was_flag = is_flag(result);
    const std::function<Object()> next = [&] { return evaluate(operand); };
    const std::function<Object()> settled = [&] {
      return was_flag ? Object{Number{emitter.boolean(!is_and)}} : result;
    };
    result = is_and ? either_of(truth, next, settled) : either_of(truth, settled, next);
  }
  if (result.as<Number>() != nullptr) truth_of_object(result);
  return result;
}

Object Evaluator::evaluate_comparison(const Expression& chain) {
  Object left = evaluate(chain.children[0]);
  const std::function<Object(size_t)> from = [&](size_t k) -> Object {
    const Step step(*this);
    const Object right = evaluate(chain.children[k]);
    locate(chain.location);
    const Number holds = compare_objects(emitter, chain.children[k].joined_by, left, right);
    if (chain.children.size() == 2) return {holds};
    if (emitter.is_tile(holds.value)) {
      throw Error(ErrorCode::Type, "comparisons chain only on scalars")
          .with_fix("write `(a <= t) & (t < b)`");
    }
    if (k + 1 == chain.children.size()) return {holds};
    left = right;
    return either_of(
        holds.value, [&] { return from(k + 1); },
        [&] { return Object{Number{emitter.boolean(false)}}; });
  };
  return from(1);
}

Object Evaluator::evaluate_slice(const Expression& slice) {
  const auto part = [&](size_t k) {
    const Object object = slice.children[k] ? evaluate(slice.children[k]) : Object{};
    return object.is_none() ? Value{} : expect_index(emitter, object, "a part of a slice");
  };
  return {Slice{part(0), part(1), part(2)}};
}

std::vector<Object> Evaluator::evaluate_subscripts(const Expression& subscript,
                                                   const Object& base) {
  const auto items = std::span(subscript.children).subspan(1);
  for (const Expression& item : items) {
    if (base.items() != nullptr || base.as<Annotation>() != nullptr || !counts_from_end(item))
      continue;
    throw Error(ErrorCode::Type,
                "a negative position lies before the start, and never counts from the end")
        .at(item.location)
        .with_fix("count from the length, as in `x[n - 1]`");
  }
  std::vector<Object> objects = evaluate_all(items);
  locate(subscript.location);
  return objects.size() == 1 && objects[0].items() != nullptr ? *objects[0].items() : objects;
}

}  // namespace tilebound::language
