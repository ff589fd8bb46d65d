// Elementwise functions.
#include <array>
#include <limits>

#include "runtime/language/arithmetic.h"
#include "runtime/language/builtins/builtin.h"

namespace tilebound::language {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;
using Values = std::vector<Value>;

bool is_float(const Call& call, const Number& number) {
  return ir::is_float(call.emitter.dtype_of(number.value));
}

template <OpKind kKind>
Object of_floats(const Call& call) {
  return {compute_in_floats(call.emitter, {call.number("x")},
                            [&](const Values& v) { return call.emitter.unary(kKind, v[0]); })};
}

template <OpKind kKind>
Object rounded(const Call& call) {
  const Number x = call.number("x");
  return {is_float(call, x) ? compute(call.emitter, kKind, {x}) : x};
}

template <OpKind kKind>
Object extreme(const Call& call) {
  const Number a = call.number("a");
  return {extremum(call.emitter, kKind, a, call.number("b"))};
}

Object absolute(const Call& call) {
  const Number x = call.number("x");
  if (x.is_weak && integer_constant(call.emitter, x).value_or(0) < 0) {
    return {apply_unary(call.emitter, Operator::Negate, x)};
  }
  return {compute(call.emitter, OpKind::Abs, {x})};
}

Object sigmoid(const Call& call) {
  Emitter& emitter = call.emitter;
  return {compute_in_floats(emitter, {call.number("x")}, [&](const Values& v) {
    const Value one = emitter.cast(emitter.integer(1), emitter.dtype_of(v[0]));
    const Value falling = emitter.unary(OpKind::Exp, emitter.unary(OpKind::Negate, v[0]));
    return emitter.binary(OpKind::Div, one, emitter.binary(OpKind::Add, one, falling));
  })};
}

Object is_nan(const Call& call) {
  return {apply_binary(call.emitter, Operator::NotEqual, call.number("x"), call.number("x"))};
}

Object is_infinite(const Call& call) {
  const Number infinity = weak_float(call.emitter, std::numeric_limits<double>::infinity());
  return {apply_binary(call.emitter, Operator::Equal, *absolute(call).as<Number>(), infinity)};
}

Object where(const Call& call) {
  const Value condition = convert(call.emitter, call.number("condition"), DType::Bool);
  const Number a = call.number("a");
  return {choose(call.emitter, condition, a, call.number("b"))};
}

Object clamp(const Call& call) {
  Number x = call.number("x");
  if (call.has("low")) x = extremum(call.emitter, OpKind::Max, x, call.number("low"));
  if (call.has("high")) x = extremum(call.emitter, OpKind::Min, x, call.number("high"));
  return {x};
}

Object fused_multiply_add(const Call& call) {
  const std::vector<Number> v = {call.number("a"), call.number("b"), call.number("c")};
  if (ir::is_float(common_type(call.emitter, v).type.dtype)) {
    return {compute(call.emitter, OpKind::Fma, v)};
  }
  const Number product = apply_binary(call.emitter, Operator::Mul, v[0], v[1]);
  return {apply_binary(call.emitter, Operator::Add, product, v[2])};
}

Object power(const Call& call) {
  const Number a = call.number("a");
  return {apply_binary(call.emitter, Operator::Pow, a, call.number("b"))};
}

Object cdiv(const Call& call) {
  const Number a = call.number("a");
  return {ceiling_division(call.emitter, a, call.number("b"))};
}

Object next_pow2(const Call& call) {
  const Number n = call.number("n");
  const Value index = as_index(call.emitter, n, call.subject("n"));
  return {Number{call.emitter.unary(OpKind::NextPow2, index), n.is_weak}};
}

Object bitcast(const Call& call) {
  const Number x = call.number("x");
  const DType to = call.dtype("dtype");
  const Value value = x.precise && ir::bits_of(to) == 64 ? x.precise : x.value;
  const DType from = call.emitter.dtype_of(value);
  if (from == to) return {Number{value}};
  if (ir::bits_of(from) != ir::bits_of(to) || from == DType::Bool || to == DType::Bool) {
    throw Error(ErrorCode::Type, "`bitcast` needs two numeric dtypes of one width, not {} and {}",
                ir::name_of(from), ir::name_of(to))
        .with_fix(from == DType::I64
                      ? "integer arithmetic gives i64: narrow it first, as in `u32(t)`"
                      : "");
  }
  return {Number{call.emitter.pure(OpKind::Bitcast, {value}, {to, call.emitter.shape_of(value)})}};
}

/// The first word of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The key is the seed's
/// halves, and the counter is (low half, high half, 0, 0). Each word lies in a u64.
Value philox(Emitter& emitter, Value seed, Value counter) {
  constexpr std::array<uint64_t, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
  constexpr std::array<uint64_t, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};
  const auto with = [&](OpKind kind, Value a, uint64_t b) {
    return emitter.binary(kind, a, emitter.constant(DType::U64, b));
  };
  const auto low = [&](Value a) { return with(OpKind::And, a, 0xFFFFFFFF); };
  const auto high = [&](Value a) { return with(OpKind::ShiftRight, a, 32); };
  const auto mix = [&](Value product, Value word, Value key) {
    return emitter.binary(OpKind::Xor, emitter.binary(OpKind::Xor, high(product), word), key);
  };
  const Value zero = emitter.zeros({DType::U64});
  std::array key = {low(seed), high(seed)};
  std::array words = {low(counter), high(counter), zero, zero};
  for (int round = 0; round < 10; ++round) {
    const Value first = with(OpKind::Mul, words[0], kMultipliers[0]);
    const Value second = with(OpKind::Mul, words[2], kMultipliers[1]);
    words = {mix(second, words[1], key[0]), low(second), mix(first, words[3], key[1]), low(first)};
    for (size_t k = 0; k < key.size(); ++k) key[k] = low(with(OpKind::Add, key[k], kKeySteps[k]));
  }
  return emitter.cast(words[0], DType::U32);
}

Object random(const Call& call) {
  Emitter& emitter = call.emitter;
  const std::vector<Number> operands = {call.number("seed"), call.number("counter")};
  expect_integers(emitter, operands, "random");
  const ir::Shape shape = common_shape(emitter, operands);
  const auto bits = [&](const Number& number) {
    const ir::Type type = {DType::U64, emitter.is_tile(number.value) ? shape : ir::Shape{}};
    return convert_to_common(emitter, number, {type}).value;
  };
  const Value seed = bits(operands[0]);
  return {Number{philox(emitter, seed, bits(operands[1]))}};
}

Object promoted(const Call& call) {
  DType dtype = call.dtype("dtype");
  for (const Object& other : call.spread()) {
    dtype = promote(dtype, expect_dtype(call.emitter, other, "an argument of `promote`"));
  }
  return {dtype};
}

constexpr Builtin kBuiltins[] = {
    {"exp", "x", of_floats<OpKind::Exp>},
    {"exp2", "x", of_floats<OpKind::Exp2>},
    {"log", "x", of_floats<OpKind::Log>},
    {"log2", "x", of_floats<OpKind::Log2>},
    {"log1p", "x", of_floats<OpKind::Log1p>},
    {"sqrt", "x", of_floats<OpKind::Sqrt>},
    {"rsqrt", "x", of_floats<OpKind::Rsqrt>},
    {"sin", "x", of_floats<OpKind::Sin>},
    {"cos", "x", of_floats<OpKind::Cos>},
    {"tanh", "x", of_floats<OpKind::Tanh>},
    {"erf", "x", of_floats<OpKind::Erf>},
    {"floor", "x", rounded<OpKind::Floor>},
    {"ceil", "x", rounded<OpKind::Ceil>},
    {"round", "x", rounded<OpKind::Round>},
    {"minimum", "a b", extreme<OpKind::Min>},
    {"maximum", "a b", extreme<OpKind::Max>},
    {"abs", "x", absolute},
    {"sigmoid", "x", sigmoid},
    {"isnan", "x", is_nan},
    {"isinf", "x", is_infinite},
    {"where", "condition a b", where},
    {"clamp", "x low high", clamp},
    {"fma", "a b c", fused_multiply_add},
    {"pow", "a b", power},
    {"cdiv", "a b", cdiv},
    {"next_pow2", "n", next_pow2},
    {"bitcast", "x dtype", bitcast},
    {"random", "seed counter", random},
    {"promote", "dtype ...", promoted},
};

}  // namespace

Builtins math_builtins() { return kBuiltins; }

}  // namespace tilebound::language
