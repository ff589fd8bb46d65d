#include "plugins/conformance/elements.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <optional>
#include <random>

namespace tilebound::conformance {
namespace {

uint64_t low_bits(int count) { return ~uint64_t{0} >> (64 - count); }

struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  bool has_infinity = true;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  uint64_t sign() const { return uint64_t{1} << (exponent_bits + fraction_bits); }
  uint64_t top_exponent() const { return low_bits(exponent_bits) << fraction_bits; }

  double decode(uint64_t bits) const {
    const uint64_t magnitude = bits & (sign() - 1);
    const auto exponent = static_cast<int>(magnitude >> fraction_bits);
    const uint64_t leading_one = exponent != 0 ? uint64_t{1} << fraction_bits : 0;
    double value = std::ldexp(static_cast<double>(leading_one | (bits & low_bits(fraction_bits))),
                              std::max(exponent, 1) - bias() - fraction_bits);
    if (has_infinity && magnitude >= top_exponent()) {
      value = magnitude == top_exponent() ? INFINITY : NAN;
    }
    if (exponent_bits == 4 && magnitude == sign() - 1) value = NAN;
    return (bits & sign()) != 0 ? -value : value;
  }

  /// Rounds towards zero, and gives the greatest code past the range.
  uint64_t encode(double value) const {
    const uint64_t sign_bit = std::signbit(value) ? sign() : 0;
    const uint64_t greatest = has_infinity && !std::isnan(value) ? top_exponent() : sign() - 1;
    if (!std::isfinite(value)) return sign_bit | greatest;
    const int exponent = std::max(std::ilogb(value), 1 - bias());
    const auto digits =
        static_cast<uint64_t>(std::ldexp(std::abs(value), fraction_bits - exponent));
    const uint64_t magnitude =
        (static_cast<uint64_t>(exponent + bias() - 1) << fraction_bits) + digits;
    return sign_bit | std::min(magnitude, greatest);
  }
};

std::optional<FloatFormat> format_of(tb_dtype dtype) {
  switch (dtype) {
    case TB_F16: return {{5, 10}};
    case TB_BF16: return {{8, 7}};
    case TB_F32: return {{8, 23}};
    case TB_F64: return {{11, 52}};
    case TB_F8E4M3: return {{4, 3, false}};
    case TB_F8E5M2: return {{5, 2}};
    case TB_F4E2M1: return {{2, 1, false}};
    default: return std::nullopt;
  }
}

bool is_signed_integer(tb_dtype dtype) { return tb_dtype_name(dtype)[0] == 'i'; }

double odd_float(uint64_t choice) {
  // The long ones lie halfway between two values of f16 or of bf16.
  static constexpr auto kValues = std::to_array<double>(
      {0,          0.5,      1,   1.5,  2.5,  0.3,  127.5,         300,           465,
       65519,      65520,    3e9, 1e19, 1e30, 3e-7, 1.00048828125, 1.00146484375, 1.00390625,
       1.01171875, INFINITY, NAN});
  const double value = kValues[choice / 2 % kValues.size()];
  return choice % 2 == 0 ? value : -value;
}

uint64_t odd_integer(int bits, uint64_t choice) {
  const uint64_t half = uint64_t{1} << (bits - 1);
  const auto values = std::to_array<uint64_t>(
      {0, 1, 2, 3, 7, 31, 32, 63, 64, 200, half - 1, half, 0x123456789ABCDEF1});
  const uint64_t value = values[choice / 2 % values.size()];
  return choice % 2 == 0 ? value : 0 - value;
}

uint64_t make_element(const TensorSpec& tensor, int64_t number, uint64_t random) {
  using enum TensorSpec::Values;
  const std::optional<FloatFormat> format = format_of(tensor.dtype);
  const auto within = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random % (high - low + 1));
  };
  const auto whole = [&](int64_t value) {
    return format ? format->encode(static_cast<double>(value)) : static_cast<uint64_t>(value);
  };
  if (tensor.dtype == TB_BOOL) return random % 2;
  switch (tensor.values) {
    case Range: return whole(within(tensor.range.at(0), tensor.range.at(1)));
    case Ramp: return whole(number);
    case Fine: return format.value().encode(std::ldexp(static_cast<double>(random), -62) - 2);
    case Odd:
      return format ? format->encode(odd_float(random))
                    : odd_integer(tb_dtype_bits(tensor.dtype), random);
    case Small: break;
  }
  if (format) return format->encode(static_cast<double>(within(-32, 32)) / 8);
  return whole(within(is_signed_integer(tensor.dtype) ? -100 : 0, 100));
}

}  // namespace

Elements make_elements(const TensorSpec& tensor, uint64_t seed) {
  int64_t count = 1;
  for (const int64_t length : tensor.shape) count *= length;
  std::mt19937_64 random(seed);
  Elements elements;
  for (int64_t number = 0; number < count; ++number) {
    elements.push_back(make_element(tensor, number, random()) &
                       low_bits(tb_dtype_bits(tensor.dtype)));
  }
  return elements;
}

bool are_close(tb_dtype dtype, uint64_t actual, uint64_t expected, double tolerance) {
  const std::optional<FloatFormat> format = format_of(dtype);
  if (actual == expected || !format) return actual == expected;
  const double a = format->decode(actual);
  const double b = format->decode(expected);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  return std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b));
}

std::string to_text(tb_dtype dtype, uint64_t bits) {
  if (const auto format = format_of(dtype)) return fmt::format("{}", format->decode(bits));
  if (!is_signed_integer(dtype)) return std::to_string(bits);
  const int unused = 64 - tb_dtype_bits(dtype);
  return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
}

}  // namespace tilebound::conformance
