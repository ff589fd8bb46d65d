#include "runtime/ir/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilebound::ir {
namespace {

using enum OpKind;

[[noreturn]] void fail_undefined(OpKind kind, DType dtype) {
  fail_internally(fmt::format("`{}` is not defined on {}", name_of(kind), name_of(dtype)));
}

template <typename T>
bool compare(OpKind kind, T a, T b) {
  switch (kind) {
    case Equal: return a == b;
    case NotEqual: return a != b;
    case Less: return a < b;
    default: return a <= b;
  }
}

Bits divide_signed(OpKind kind, int64_t a, int64_t b) {
  if (b == -1) return kind == Mod ? 0 : 0 - static_cast<Bits>(a);  // INT64_MIN / -1 would trap.
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  if (kind == Mod) return static_cast<Bits>(a % b + (rounded_up ? b : 0));
  return static_cast<Bits>(a / b - (rounded_up ? 1 : 0));
}

Bits apply_to_integers(OpKind kind, DType dtype, Bits a, Bits b, Bits c) {
  const bool is_signed = is_signed_integer(dtype);
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  if (is_comparison(kind))
    return is_signed ? compare(kind, signed_a, signed_b) : compare(kind, a, b);
  const bool is_less = is_signed ? signed_a < signed_b : a < b;
  switch (kind) {
    case Negate: return 0 - a;
    case Abs: return is_signed && signed_a < 0 ? 0 - a : a;
    case Not: return dtype == DType::Bool ? a ^ 1U : ~a;
    case NextPow2: return std::bit_ceil<Bits>(std::clamp<int64_t>(signed_a, 1, int64_t{1} << 62));
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Fma: return a * b + c;
    case FloorDiv:
    case Mod:
      if (b == 0) return 0;
      if (is_signed) return divide_signed(kind, signed_a, signed_b);
      return kind == Mod ? a % b : a / b;
    case Min: return is_less ? a : b;
    case Max: return is_less ? b : a;
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft: return b < 64 ? a << b : 0;
    case ShiftRight:
      if (is_signed) return static_cast<Bits>(signed_a >> std::min<Bits>(b, 63));
      return b < 64 ? a >> b : 0;
    default: fail_undefined(kind, dtype);
  }
}

template <typename T>
T apply_to_floats(OpKind kind, DType dtype, T a, T b, T c) {
  switch (kind) {
    case Negate: return -a;
    case Abs: return std::abs(a);
    case Floor: return std::floor(a);
    case Ceil: return std::ceil(a);
    case Round: return std::nearbyint(a);
    case Exp: return std::exp(a);
    case Exp2: return std::exp2(a);
    case Log: return std::log(a);
    case Log2: return std::log2(a);
    case Log1p: return std::log1p(a);
    case Sqrt: return std::sqrt(a);
    case Rsqrt: return static_cast<T>(1 / std::sqrt(static_cast<double>(a)));
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Tanh: return std::tanh(a);
    case Erf: return std::erf(a);
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Min: return std::isnan(b) || b < a ? b : a;
    case Max: return std::isnan(b) || b > a ? b : a;
    case Pow: return std::pow(a, b);
    case Fma: return std::fma(a, b, c);
    default: fail_undefined(kind, dtype);
  }
}

template <typename T, typename Word>
Bits apply_to_float_bits(OpKind kind, DType dtype, Bits a, Bits b, Bits c) {
  const auto value = [](Bits bits) { return std::bit_cast<T>(static_cast<Word>(bits)); };
  if (is_comparison(kind)) return compare(kind, value(a), value(b));
  return std::bit_cast<Word>(apply_to_floats(kind, dtype, value(a), value(b), value(c)));
}

}  // namespace

Bits apply(OpKind kind, DType operand, DType result, Bits a, Bits b, Bits c) {
  if (kind == Select) return a != 0 ? b : c;
  if (kind == Cast) return convert(operand, result, a);
  if (kind == Bitcast) return from_memory(result, a);
  if (operand == DType::F32) return apply_to_float_bits<float, uint32_t>(kind, operand, a, b, c);
  if (operand == DType::F64) return apply_to_float_bits<double, uint64_t>(kind, operand, a, b, c);
  if (is_float(operand)) fail_undefined(kind, operand);
  const Bits wide = apply_to_integers(kind, operand, a, b, c);
  return bits_of(result) == 64 ? wide : from_memory(result, wide);
}

Bits identity_of(OpKind combiner, DType dtype) {
  switch (combiner) {
    case Mul: return from_double(dtype, 1);
    case Min: return from_double(dtype, INFINITY);
    case Max: return dtype == DType::Bool ? 0 : from_double(dtype, -INFINITY);
    case And: return from_memory(dtype, ~Bits{0});
    default: return 0;
  }
}

Bits apply_atomic(AtomicKind kind, DType dtype, Bits old, Bits operand, Bits replacement) {
  switch (kind) {
    case AtomicKind::Add: return apply(Add, dtype, dtype, old, operand);
    case AtomicKind::Max: return apply(Max, dtype, dtype, old, operand);
    case AtomicKind::Min: return apply(Min, dtype, dtype, old, operand);
    case AtomicKind::And: return old & operand;
    case AtomicKind::Or: return old | operand;
    case AtomicKind::Xor: return old ^ operand;
    case AtomicKind::Exchange: return operand;
    case AtomicKind::CompareExchange: return old == operand ? replacement : old;
  }
  fail_internally("unknown atomic");
}

}  // namespace tilebound::ir
