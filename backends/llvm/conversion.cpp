#include "backends/llvm/conversion.h"

#include <bit>
#include <cmath>

#include "runtime/ir/arithmetic.h"

namespace tilebound::llvm {
namespace {

using ir::DType;

constexpr int kF32MantissaBits = 23;
constexpr int kF32Bias = 127;
constexpr int64_t kF32Magnitude = 0x7FFFFFFF;

bool is_small_float(DType dtype) { return ir::is_float(dtype) && ir::bits_of(dtype) < 32; }

/// A float narrower than f32, read off the IR's own conversions. Codes are bits without the sign.
struct SmallFloat {
  explicit SmallFloat(DType dtype)
      : bits(ir::bits_of(dtype)),
        mantissa_bits(std::countr_zero(ir::from_double(dtype, 2) - ir::from_double(dtype, 1))),
        bias(static_cast<int>(ir::from_double(dtype, 1) >> mantissa_bits)),
        nan(ir::from_double(dtype, NAN)),
        overflow(ir::from_double(dtype, INFINITY)),
        largest(std::isinf(ir::to_double(dtype, overflow)) ? overflow - 1 : overflow),
        has_infinity(std::isinf(ir::to_double(dtype, largest + 1))) {}

  int dropped_bits() const { return kF32MantissaBits - mantissa_bits; }
  int64_t rebias() const { return int64_t{kF32Bias - bias} << kF32MantissaBits; }
  double least_normal() const { return std::ldexp(1, 1 - bias); }
  double least_subnormal() const { return std::ldexp(least_normal(), -mantissa_bits); }

  int bits;
  int mantissa_bits;
  int bias;
  ir::Bits nan;
  ir::Bits overflow;
  ir::Bits largest;
  bool has_infinity;
};

Val shift_right_to_nearest_even(Val a, int count) {
  const Val is_odd = unsigned_shift_right(a, count) & 1;
  return unsigned_shift_right(a + ((1 << (count - 1)) - 1) + is_odd, count);
}

Val decode(const SmallFloat& format, Val value) {
  const Val word = unsigned_cast(value, Element::I32);
  const Val code = word & ((1 << (format.bits - 1)) - 1);
  const Val normal = bitcast((code << format.dropped_bits()) + format.rebias(), Element::F32);
  const Val subnormal = cast(code, Element::F32) * format.least_subnormal();
  Val magnitude = select(code < 1 << format.mantissa_bits, subnormal, normal);
  magnitude = select(code <= format.largest, magnitude, NAN);
  if (format.has_infinity) {
    magnitude = select(not_equal(code, format.largest + 1), magnitude, INFINITY);
  }
  return bitcast(raw(magnitude) | ((word ^ code) << (32 - format.bits)), Element::F32);
}

Val encode(const SmallFloat& format, Val value) {
  const Val magnitude = intrinsic("llvm.fabs", {value});
  // The last place of this number is the least subnormal, so adding it rounds and leaves the code.
  const Val rounder = like(value, std::ldexp(format.least_subnormal(), kF32MantissaBits));
  const Val subnormal = raw(magnitude + rounder) - raw(rounder);
  const Val normal =
      shift_right_to_nearest_even(raw(magnitude) - format.rebias(), format.dropped_bits());
  const Val code =
      select(magnitude < format.least_normal(), subnormal, lesser(normal, format.overflow));
  const Val sign = unsigned_shift_right(raw(value), 31) << (format.bits - 1);
  return cast(select(~is_nan(value), code | sign, format.nan), integer_of(format.bits));
}

Val widen_to_f32(DType from, Val value, const Hardware& hardware) {
  if (from == DType::BF16) return bitcast(unsigned_cast(value, Element::I32) << 16, Element::F32);
  if (from == DType::F16 && hardware.converts_f16) {
    return cast(bitcast(value, Element::F16), Element::F32);
  }
  return decode(SmallFloat(from), value);
}

Val narrow_from_f32(DType to, Val value, const Hardware& hardware) {
  const SmallFloat format(to);
  if (to == DType::BF16) {
    return cast(select(~is_nan(value), shift_right_to_nearest_even(raw(value), 16), format.nan),
                Element::I16);
  }
  if (to == DType::F16 && hardware.converts_f16) {
    // The instruction keeps the leading bits of a NaN.
    const Val canonical = select(~is_nan(value), raw(value), kF32Magnitude);
    return raw(cast(bitcast(canonical, Element::F32), Element::F16));
  }
  return encode(format, value);
}

// Rounding twice to nearest can miss by one. Rounding first *to odd* (towards zero, setting the
// last bit if anything was lost) cannot, given two spare bits.

Val f64_to_f32_rounding_to_odd(Val value) {
  const Val nearest = cast(value, Element::F32);
  const Val back = cast(nearest, Element::F64);
  const Val went_up = intrinsic("llvm.fabs", {back}) > intrinsic("llvm.fabs", {value});
  const Val towards_zero = raw(nearest) - unsigned_cast(went_up, Element::I32);
  return bitcast(towards_zero | unsigned_cast(not_equal(back, value), Element::I32), Element::F32);
}

Val fit_53_bits_rounding_to_odd(Val value, bool is_signed) {
  constexpr int64_t kExact = int64_t{1} << 53;
  constexpr int64_t kLow = 0x7FF;
  const Val fits =
      is_signed ? unsigned_less(value + kExact, 2 * kExact) : unsigned_less(value, kExact);
  return select(fits, value, (value | ((value & kLow) + kLow)) & ~kLow);
}

Val float_to_integer(DType to, Val value) {
  const int bits = ir::bits_of(to);
  const Element wide = integer_of(std::max(bits, 32));
  const bool needs_sign_bit = ir::is_unsigned_integer(to) && bits >= 32;
  const Val inside = needs_sign_bit ? unsigned_cast(value, wide) : cast(value, wide);
  const Val outside = select(value > 0, like(inside, ir::highest_of(to)),
                             select(value < 0, like(inside, ir::lowest_of(to)), 0));
  const Val fits = (value > static_cast<double>(ir::lowest_of(to))) &
                   (value < static_cast<double>(ir::highest_of(to)));
  return cast(select(fits, inside, outside), integer_of(bits));
}

Val from_float(DType to, Val value, const Hardware& hardware) {
  if (to == DType::Bool) return not_equal(value, 0);
  if (ir::is_integer(to)) return float_to_integer(to, value);
  if (!is_small_float(to)) return cast(value, element_of(to));
  if (value.element() == Element::F64) value = f64_to_f32_rounding_to_odd(value);
  return narrow_from_f32(to, value, hardware);
}

Val from_integer(DType from, DType to, Val value, const Hardware& hardware) {
  if (to == DType::Bool) return not_equal(value, 0);
  const bool is_signed = ir::is_signed_integer(from);
  const auto resize = is_signed ? cast : unsigned_cast;
  if (!is_small_float(to)) return from_stored(to, resize(value, element_of(to)));
  if (ir::bits_of(from) == 64) value = fit_53_bits_rounding_to_odd(value, is_signed);
  const Element exact = ir::bits_of(from) < 32 ? Element::F32 : Element::F64;
  return from_float(to, resize(value, exact), hardware);
}

}  // namespace

Element element_of(DType dtype) {
  return dtype == DType::Bool ? Element::I1 : stored_element_of(dtype);
}

Element stored_element_of(DType dtype) {
  if (dtype == DType::F32) return Element::F32;
  return dtype == DType::F64 ? Element::F64 : integer_of(ir::bits_of(dtype));
}

Val to_stored(DType dtype, Val value) { return unsigned_cast(value, stored_element_of(dtype)); }

Val from_stored(DType dtype, Val stored) {
  if (dtype == DType::Bool) return not_equal(stored, 0);
  if (dtype == DType::I4) return (stored << 4) >> 4;
  return ir::is_packed(dtype) ? stored & 15 : stored;
}

Val to_bits(DType dtype, Val value) {
  return (ir::is_signed_integer(dtype) ? cast : unsigned_cast)(raw(value), Element::I64);
}

Val from_bits(DType dtype, Val bits) {
  const Element element = element_of(dtype);
  return bitcast(cast(bits, integer_of(bits_of(element))), element);
}

Val convert(DType from, DType to, Val value, const Hardware& hardware) {
  if (from == to) return value;
  if (!ir::is_float(from)) return from_integer(from, to, value, hardware);
  if (is_small_float(from)) value = widen_to_f32(from, value, hardware);
  return from_float(to, value, hardware);
}

}  // namespace tilebound::llvm
