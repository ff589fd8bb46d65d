#include "runtime/language/arithmetic.h"

#include <algorithm>

namespace tilebound::language {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;
using Values = std::vector<Value>;

bool is_float(const Emitter& emitter, const Number& number) {
  return ir::is_float(emitter.dtype_of(number.value));
}

bool is_bool(const Emitter& emitter, const Number& number) {
  return emitter.dtype_of(number.value) == DType::Bool;
}

/// `operands` in the dtype `wide`. A strong integer first becomes the float that it meets.
Values widened(Emitter& emitter, const std::vector<Number>& operands, const NumberType& common,
               DType wide) {
  Values values;
  for (Number operand : operands) {
    if (!operand.is_weak && ir::is_float(wide)) {
      operand.value = emitter.cast(operand.value, result_dtype(common.type.dtype));
    }
    // Scalars stay scalars, so that their part of the work is done once.
    const ir::Shape shape = emitter.is_tile(operand.value) ? common.type.shape : ir::Shape{};
    values.push_back(convert_to_common(emitter, operand, {{wide, shape}}).value);
  }
  return values;
}

/// Arithmetic on two weak constants, which is exact or an error.
std::optional<Number> fold_exactly(Emitter& emitter, Operator op, const Number& left,
                                   const Number& right) {
  const std::optional<WideInteger> a = integer_constant(emitter, left);
  const std::optional<WideInteger> b = integer_constant(emitter, right);
  if (!left.is_weak || !right.is_weak || !a || !b) return std::nullopt;
  const auto product = [](WideInteger x, WideInteger y) {
    WideInteger result = 0;
    return __builtin_mul_overflow(x, y, &result) ? WideInteger{1} << 64 : result;
  };
  const auto remainder = [&] { return (*a % *b + *b) % *b; };
  switch (op) {
    case Operator::Add: return weak_integer(emitter, *a + *b);
    case Operator::Sub: return weak_integer(emitter, *a - *b);
    case Operator::Mul: return weak_integer(emitter, product(*a, *b));
    case Operator::FloorDiv: return weak_integer(emitter, (*a - remainder()) / *b);
    case Operator::Mod: return weak_integer(emitter, remainder());
    case Operator::ShiftLeft:
      if (*b < 0) return std::nullopt;
      return weak_integer(emitter, product(*a, WideInteger{1} << std::min<WideInteger>(*b, 64)));
    default: return std::nullopt;
  }
}

/// Python's `//` and `%` of floats. The rounded quotient may be one too high, which shows in the
/// sign of the exact remainder.
Number divide_floats(Emitter& emitter, Operator op, const Number& a, const Number& b) {
  return compute(emitter, {a, b}, [&](const Values& v) {
    const Value zero = emitter.zeros({emitter.dtype_of(v[0])});
    const Value quotient = emitter.unary(OpKind::Floor, emitter.binary(OpKind::Div, v[0], v[1]));
    const Value exact =
        emitter.elementwise(OpKind::Fma, {emitter.unary(OpKind::Negate, quotient), v[1], v[0]});
    const Value rest = emitter.select(emitter.binary(OpKind::Equal, quotient, zero), v[0], exact);
    const Value is_high =
        emitter.both(emitter.binary(OpKind::NotEqual, rest, zero),
                     emitter.binary(OpKind::Xor, emitter.binary(OpKind::Less, rest, zero),
                                    emitter.binary(OpKind::Less, v[1], zero)));
    if (op == Operator::Mod) {
      return emitter.select(is_high, emitter.binary(OpKind::Add, rest, v[1]), rest);
    }
    return emitter.binary(OpKind::Sub, quotient, emitter.cast(is_high, emitter.dtype_of(v[0])));
  });
}

Number power(Emitter& emitter, const Number& base, const Number& exponent) {
  const std::optional<WideInteger> count = integer_constant(emitter, exponent);
  if (is_float(emitter, base) && exponent.is_weak && count == 2) {
    return compute(emitter, OpKind::Mul, {base, base});
  }
  if (is_float(emitter, base) || is_float(emitter, exponent) || (count && *count < 0)) {
    return compute_in_floats(emitter, {base, exponent},
                             [&](const Values& v) { return emitter.elementwise(OpKind::Pow, v); });
  }
  const Number one = weak_integer(emitter, 1);
  if (!count) {
    if (integer_constant(emitter, base) == 2) {
      return compute(emitter, OpKind::ShiftLeft, {one, exponent});
    }
    throw Error(ErrorCode::Type, "the power of an integer needs a constant exponent, or the base 2")
        .with_fix("convert the base with `f32(...)`");
  }
  Number result = convert_to_common(emitter, one, type_of(emitter, base));
  for (int bit = 63; bit >= 0; --bit) {
    if (*count >> (bit + 1) != 0) result = apply_binary(emitter, Operator::Mul, result, result);
    if ((*count >> bit & 1) != 0) result = apply_binary(emitter, Operator::Mul, result, base);
  }
  return result;
}

Number compare(Emitter& emitter, OpKind kind, const Number& a, const Number& b) {
  const std::vector<Number> operands = {a, b};
  const NumberType common = common_type(emitter, operands);
  const DType wide = common.is_weak_float() ? DType::F64 : computing_dtype(common.type.dtype);
  Value result = emitter.elementwise(kind, widened(emitter, operands, common, wide));
  for (const Number* side : {&a, &b}) {
    if (wide != DType::U64 || !ir::is_signed_integer(emitter.dtype_of(side->value))) continue;
    // A negative integer is less than any u64, whatever its bits.
    const Value is_negative = compare(emitter, OpKind::Less, *side, weak_integer(emitter, 0)).value;
    const bool then = kind == OpKind::NotEqual || (kind != OpKind::Equal && side == &a);
    result = choose(emitter, is_negative, {emitter.boolean(then)}, {result}).value;
  }
  return {result};
}

Number bitwise(Emitter& emitter, OpKind kind, const Number& a, const Number& b) {
  if (!is_bool(emitter, a) || !is_bool(emitter, b)) return compute(emitter, kind, {a, b});
  const ir::Shape shape = common_shape(emitter, std::vector{a, b});
  return {
      emitter.binary(kind, emitter.broadcast(a.value, shape), emitter.broadcast(b.value, shape))};
}

/// The count has no say in the result's dtype, so `>>` of a signed value stays arithmetic.
Number shift(Emitter& emitter, OpKind kind, const Number& a, Number count) {
  if (emitter.dtype_of(count.value) == DType::U64) {
    count = {emitter.cast(count.value, DType::I64), count.is_weak};
  }
  return compute(emitter, kind, {a, count});
}

Number index_arithmetic(Emitter& emitter, OpKind kind, const Number& a, const Number& b) {
  if (a.is_weak && b.is_weak && common_type(emitter, std::vector{a, b}).type.dtype == DType::U64) {
    throw Error(ErrorCode::Contract, "an `Index` is an i64, and the constant here does not fit one")
        .with_fix("for arithmetic that wraps, convert the other operand with `u64(...)`");
  }
  return compute(emitter, kind, {a, b});
}

}  // namespace

Number compute(Emitter& emitter, const std::vector<Number>& operands, const Formula& formula) {
  const NumberType common = common_type(emitter, operands);
  const DType dtype = common.type.dtype;
  const auto in = [&](DType wide) { return formula(widened(emitter, operands, common, wide)); };
  if (!common.is_weak_float()) {
    return {emitter.cast(in(computing_dtype(dtype)), result_dtype(dtype)), common.is_weak};
  }
  // What the host computes costs the device nothing, so it is rounded only once.
  const Value precise = in(DType::F64);
  const bool is_on_host = emitter.depth_of(precise) == 0;
  return {is_on_host ? emitter.cast(precise, DType::F32) : in(DType::F32), true, precise};
}

Number compute(Emitter& emitter, OpKind kind, const std::vector<Number>& operands) {
  return compute(emitter, operands, [&](const Values& v) { return emitter.elementwise(kind, v); });
}

Number compute_in_floats(Emitter& emitter, std::vector<Number> operands, const Formula& formula) {
  const NumberType common = common_type(emitter, operands);
  if (!ir::is_float(common.type.dtype)) {
    const NumberType as_float = {{DType::F32, emitter.shape_of(operands[0].value)}, common.is_weak};
    operands[0] = convert_to_common(emitter, operands[0], as_float);
  }
  return compute(emitter, operands, formula);
}

void expect_integers(const Emitter& emitter, const std::vector<Number>& numbers,
                     std::string_view what) {
  if (std::ranges::none_of(numbers, [&](const Number& n) { return is_float(emitter, n); })) return;
  throw Error(ErrorCode::Type, "`{}` takes integers, and was given a float", what);
}

Number apply_unary(Emitter& emitter, Operator op, const Number& a) {
  if (op == Operator::Not) return {emitter.negation(truth_of(emitter, a))};
  if (op == Operator::Plus) return compute(emitter, {a}, [](const Values& v) { return v[0]; });
  if (op == Operator::Negate) {
    const auto exact = fold_exactly(emitter, Operator::Sub, weak_integer(emitter, 0), a);
    return exact ? *exact : compute(emitter, OpKind::Negate, {a});
  }
  expect_integers(emitter, {a}, "~");
  return is_bool(emitter, a) ? Number{emitter.negation(a.value)}
                             : compute(emitter, OpKind::Not, {a});
}

Number apply_binary(Emitter& emitter, Operator op, const Number& a, const Number& b) {
  if (op == Operator::FloorDiv || op == Operator::Mod) {
    if (is_float(emitter, a) || is_float(emitter, b)) return divide_floats(emitter, op, a, b);
    // The plan checks a division only where it is used, but it never sees one that folds.
    if (b.is_weak && integer_constant(emitter, b) == 0 && emitter.constant_of(a.value)) {
      throw Error(ErrorCode::Contract, "this divides by the constant 0");
    }
  }
  if (op >= Operator::BitAnd && op <= Operator::ShiftRight) {
    expect_integers(emitter, {a, b}, spelling_of(op));
  }
  if (const std::optional<Number> exact = fold_exactly(emitter, op, a, b)) return *exact;
  switch (op) {
    case Operator::Add: return index_arithmetic(emitter, OpKind::Add, a, b);
    case Operator::Sub: return index_arithmetic(emitter, OpKind::Sub, a, b);
    case Operator::Mul: return index_arithmetic(emitter, OpKind::Mul, a, b);
    case Operator::FloorDiv: return index_arithmetic(emitter, OpKind::FloorDiv, a, b);
    case Operator::Mod: return index_arithmetic(emitter, OpKind::Mod, a, b);
    case Operator::Div:
      return compute_in_floats(
          emitter, {a, b}, [&](const Values& v) { return emitter.elementwise(OpKind::Div, v); });
    case Operator::Pow: return power(emitter, a, b);
    case Operator::BitAnd: return bitwise(emitter, OpKind::And, a, b);
    case Operator::BitOr: return bitwise(emitter, OpKind::Or, a, b);
    case Operator::BitXor: return bitwise(emitter, OpKind::Xor, a, b);
    case Operator::ShiftLeft: return shift(emitter, OpKind::ShiftLeft, a, b);
    case Operator::ShiftRight: return shift(emitter, OpKind::ShiftRight, a, b);
    case Operator::Equal: return compare(emitter, OpKind::Equal, a, b);
    case Operator::NotEqual: return compare(emitter, OpKind::NotEqual, a, b);
    case Operator::Less: return compare(emitter, OpKind::Less, a, b);
    case Operator::LessEqual: return compare(emitter, OpKind::LessEqual, a, b);
    case Operator::Greater: return compare(emitter, OpKind::Less, b, a);
    case Operator::GreaterEqual: return compare(emitter, OpKind::LessEqual, b, a);
    default: fail_internally("not an elementwise operator");
  }
}

Number extremum(Emitter& emitter, OpKind kind, const Number& a, const Number& b) {
  if (is_bool(emitter, a) && is_bool(emitter, b)) {
    return bitwise(emitter, kind == OpKind::Min ? OpKind::And : OpKind::Or, a, b);
  }
  return compute(emitter, kind, {a, b});
}

Number ceiling_division(Emitter& emitter, const Number& a, const Number& b) {
  expect_integers(emitter, {a, b}, "cdiv");
  const auto apply = [&](Operator op, const Number& x, const Number& y) {
    return apply_binary(emitter, op, x, y);
  };
  const Number zero = weak_integer(emitter, 0);
  if (common_type(emitter, std::vector{a, b}).type.dtype == DType::U64) {
    return apply(Operator::Add, apply(Operator::FloorDiv, a, b),
                 apply(Operator::NotEqual, apply(Operator::Mod, a, b), zero));
  }
  const auto negated = [&](const Number& x) { return apply_unary(emitter, Operator::Negate, x); };
  return negated(apply(Operator::FloorDiv, negated(a), b));
}

Number choose(Emitter& emitter, Value condition, const Number& a, const Number& b) {
  NumberType common = common_type(emitter, std::vector{a, b});
  common.type.shape = common_shape(emitter, std::vector{Number{condition}, a, b});
  common.is_weak = common.is_weak && common.type.is_scalar();
  if (emitter.is_tile(condition)) condition = emitter.broadcast(condition, common.type.shape);
  const Number first = convert_to_common(emitter, a, common);
  const Number second = convert_to_common(emitter, b, common);
  return {emitter.select(condition, first.value, second.value), common.is_weak,
          first.precise ? emitter.select(condition, first.precise, second.precise) : Value{}};
}

}  // namespace tilebound::language
