// Casts between dtypes, bit for bit.
#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/ir/arithmetic.h"

namespace tilebound::ir {
namespace {

/// A float narrower than f32. Codes are magnitudes: the bits without the sign.
struct SmallFloat {
  int exponent_bits;
  int mantissa_bits;
  Bits largest;   ///< The code of the greatest finite value.
  Bits infinity;  ///< 0 where the format has none.
  Bits overflow;  ///< What a value past `largest` becomes.
  Bits nan;       ///< What NaN becomes.

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  Bits sign_bit() const { return Bits{1} << (exponent_bits + mantissa_bits); }
};

SmallFloat format_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {5, 10, 0x7BFF, 0x7C00, 0x7C00, 0x7FFF};
    case DType::BF16: return {8, 7, 0x7F7F, 0x7F80, 0x7F80, 0x7FFF};
    case DType::F8E4M3: return {4, 3, 0x7E, 0, 0x7E, 0x7F};
    case DType::F8E5M2: return {5, 2, 0x7B, 0x7C, 0x7B, 0x7F};
    default: return {2, 1, 0x7, 0, 0x7, 0x7};
  }
}

double decode(const SmallFloat& format, Bits bits) {
  const Bits code = bits & (format.sign_bit() - 1);
  double magnitude = code == format.infinity ? INFINITY : NAN;
  if (code <= format.largest) {
    const int exponent = static_cast<int>(code >> format.mantissa_bits);
    const Bits one = Bits{1} << format.mantissa_bits;
    const Bits mantissa = (code & (one - 1)) | (exponent != 0 ? one : 0);
    magnitude = std::ldexp(static_cast<double>(mantissa),
                           std::max(exponent, 1) - format.bias() - format.mantissa_bits);
  }
  return (bits & format.sign_bit()) != 0 ? -magnitude : magnitude;
}

Bits encode(const SmallFloat& format, double value) {
  if (std::isnan(value)) return format.nan;
  const Bits sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isinf(value)) return sign | format.overflow;
  // Counting in steps of the last place lets a rounded-up mantissa carry into the exponent.
  const int lowest_exponent = 1 - format.bias();
  const int exponent = value == 0 ? lowest_exponent : std::max(std::ilogb(value), lowest_exponent);
  const double steps = std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent));
  const Bits code = (static_cast<Bits>(exponent - lowest_exponent) << format.mantissa_bits) +
                    static_cast<Bits>(steps);
  return sign | (code > format.largest ? format.overflow : code);
}

/// Bits past a double's 53 leave a trace in its last one, so that rounding again is still right.
double to_double_rounding_to_odd(uint64_t magnitude) {
  const int surplus = std::max(0, static_cast<int>(std::bit_width(magnitude)) - 53);
  const uint64_t kept = magnitude >> surplus;
  return std::ldexp(static_cast<double>(kept | ((kept << surplus) != magnitude ? 1 : 0)), surplus);
}

Bits integer_to_float(DType from, DType to, Bits value) {
  const bool negative = is_signed_integer(from) && static_cast<int64_t>(value) < 0;
  const uint64_t magnitude = negative ? 0 - value : value;
  const double wide =
      to == DType::F64 ? static_cast<double>(magnitude) : to_double_rounding_to_odd(magnitude);
  return from_double(to, negative ? -wide : wide);
}

}  // namespace

Bits from_memory(DType dtype, uint64_t raw) {
  const int spare = 64 - bits_of(dtype);
  if (is_signed_integer(dtype))
    return static_cast<Bits>(static_cast<int64_t>(raw << spare) >> spare);
  const Bits low = raw << spare >> spare;
  return dtype == DType::Bool ? Bits{low != 0} : low;
}

double to_double(DType dtype, Bits value) {
  if (dtype == DType::F64) return std::bit_cast<double>(value);
  if (dtype == DType::F32) return std::bit_cast<float>(static_cast<uint32_t>(value));
  if (is_float(dtype)) return decode(format_of(dtype), value);
  return is_signed_integer(dtype) ? static_cast<double>(static_cast<int64_t>(value))
                                  : static_cast<double>(value);
}

Bits from_double(DType dtype, double value) {
  if (dtype == DType::F64) return std::bit_cast<Bits>(value);
  if (dtype == DType::F32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (is_float(dtype)) return encode(format_of(dtype), value);
  if (dtype == DType::Bool) return value != 0;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(highest_of(dtype))) return highest_of(dtype);
  if (value <= static_cast<double>(lowest_of(dtype))) return static_cast<Bits>(lowest_of(dtype));
  return value < 0 ? static_cast<Bits>(static_cast<int64_t>(value)) : static_cast<Bits>(value);
}

Bits convert(DType from, DType to, Bits value) {
  if (from == to) return value;
  if (is_float(from)) return from_double(to, to_double(from, value));
  if (is_float(to)) return integer_to_float(from, to, value);
  return to == DType::Bool ? Bits{value != 0} : from_memory(to, value);
}

}  // namespace tilebound::ir
