#include "c_arithmetic.h"

#include <algorithm>
#include <array>

namespace example {

using enum ir::OpKind;
using ir::DType;
using tilebound::Error;
using tilebound::ErrorCode;

const std::string_view kPrelude = R"(#include <stddef.h>
#include <stdint.h>

typedef int8_t i8; typedef int16_t i16; typedef int32_t i32; typedef int64_t i64;
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64;
typedef _Float16 f16; typedef float f32; typedef double f64;

#define BITCAST(from, to, value) ((union { from a; to b; }){value}).b

static inline i64 floor_div(i64 a, i64 b) {
  return b == 0 ? 0 : b == -1 ? -a : a / b - (a % b != 0 && (a < 0) != (b < 0));
}
static inline i64 next_pow2(i64 a) {
  i64 power = 1;
  while (power < a && power < (i64)1 << 62) power *= 2;
  return power;
}
)";

namespace {

/// {0} and on are the operands.
std::string pattern_for_floats(ir::OpKind kind, DType dtype) {
  const auto call = [&](std::string_view name, std::string_view operands = "{0}") {
    return fmt::format("__builtin_{}{}({})", name, dtype == DType::F64 ? "" : "f", operands);
  };
  switch (kind) {
    case Abs: return call("fabs");
    case Round: return call("nearbyint");
    case Rsqrt: return "1 / " + call("sqrt");
    case Pow: return call("pow", "{0}, {1}");
    case Fma: return call("fma", "{0}, {1}, {2}");
    case Div: return "{0} / {1}";
    default: return call(ir::name_of(kind));  // The rest have C's names.
  }
}

std::string pattern_for_integers(ir::OpKind kind, DType dtype) {
  const bool is_signed = ir::is_signed_integer(dtype);
  switch (kind) {
    case Abs: return "{0} < 0 ? -{0} : {0}";
    case Not: return dtype == DType::Bool ? "!{0}" : "~{0}";
    case NextPow2: return "next_pow2({0})";
    case Fma: return "{0} * {1} + {2}";
    case FloorDiv: return is_signed ? "floor_div({0}, {1})" : "{1} ? {0} / {1} : 0";
    case Mod:
      return is_signed ? "{1} ? {0} - floor_div({0}, {1}) * {1} : 0" : "{1} ? {0} % {1} : 0";
    case And: return "{0} & {1}";
    case Or: return "{0} | {1}";
    case Xor: return "{0} ^ {1}";
    case ShiftLeft: return "(u64){1} < 64 ? (u64){0} << {1} : 0";
    case ShiftRight: return "(u64){1} < 64 ? {0} >> {1} : {0} >> 63 >> 1";
    default: tilebound::fail_internally(fmt::format("`{}` of integers", ir::name_of(kind)));
  }
}

std::string pattern_for_cast(DType from, DType to) {
  if (to == DType::Bool) return "{0} != 0";
  if (!ir::is_float(from) || ir::is_float(to)) return "{0}";
  // C leaves a float outside the integer's range undefined.
  return fmt::format(
      "{{0}} != {{0}} ? 0 : {{0}} <= {0}.0 ? ({2}){3}u : {{0}} >= {1}.0 ? ({2}){1}u : ({2}){{0}}",
      ir::lowest_of(to), ir::highest_of(to), c_type(to), static_cast<uint64_t>(ir::lowest_of(to)));
}

std::string pattern_for(ir::OpKind kind, DType from, DType to) {
  switch (kind) {
    case Negate: return "-{0}";
    case Add: return "{0} + {1}";
    case Sub: return "{0} - {1}";
    case Mul: return "{0} * {1}";
    case Min: return "{1} != {1} || {1} < {0} ? {1} : {0}";
    case Max: return "{1} != {1} || {1} > {0} ? {1} : {0}";
    case Equal: return "{0} == {1}";
    case NotEqual: return "{0} != {1}";
    case Less: return "{0} < {1}";
    case LessEqual: return "{0} <= {1}";
    case Select: return "{0} ? {1} : {2}";
    case Cast: return pattern_for_cast(from, to);
    case Bitcast: return fmt::format("BITCAST({}, {}, {{0}})", c_type(from), c_type(to));
    default:
      return ir::is_float(from) ? pattern_for_floats(kind, from) : pattern_for_integers(kind, from);
  }
}

}  // namespace

std::string c_type(DType dtype) {
  if (ir::is_packed(dtype) || dtype == DType::BF16 || dtype == DType::F8E4M3 ||
      dtype == DType::F8E5M2) {
    throw Error(ErrorCode::Target, "the backend `example` has no `{}`", ir::name_of(dtype))
        .with_fix("run this kernel on `cpu`");
  }
  return dtype == DType::Bool ? "u8" : ir::name_of(dtype);
}

std::string from_bits(DType dtype, const std::string& bits) {
  return fmt::format("BITCAST(u{}, {}, {})", ir::bits_of(dtype), c_type(dtype), bits);
}

std::string apply(ir::OpKind kind, DType from, DType to, std::span<const std::string> operands) {
  std::array<std::string, 3> padded;
  std::ranges::copy(operands, padded.begin());
  const std::string pattern = pattern_for(kind, from, to);
  return fmt::format("({})({})", c_type(to),
                     fmt::format(fmt::runtime(pattern), padded[0], padded[1], padded[2]));
}

// Blocks run one at a time, so an atomic is a plain update.
std::string apply_atomic(ir::AtomicKind kind, DType dtype, const std::string& element,
                         std::span<const std::string> operands) {
  const auto combined = [&](ir::OpKind combiner) {
    return apply(combiner, dtype, dtype, std::array{element, operands[0]});
  };
  switch (kind) {
    case ir::AtomicKind::Add: return combined(Add);
    case ir::AtomicKind::Max: return combined(Max);
    case ir::AtomicKind::Min: return combined(Min);
    case ir::AtomicKind::And: return combined(And);
    case ir::AtomicKind::Or: return combined(Or);
    case ir::AtomicKind::Xor: return combined(Xor);
    case ir::AtomicKind::Exchange: return operands[0];
    case ir::AtomicKind::CompareExchange: break;
  }
  return fmt::format("BITCAST({0}, u{1}, {2}) == BITCAST({0}, u{1}, {3}) ? {4} : {2}",
                     c_type(dtype), ir::bits_of(dtype), element, operands[0], operands[1]);
}

}  // namespace example
