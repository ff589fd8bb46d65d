#include "runtime/prover/integer.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace tilebound::prover {
namespace {

bool fits_64_bits(Integer a) { return a > INT64_MIN && a <= INT64_MAX; }

/// An end that overflowed towards the inside of its interval still bounds it.
Interval from_ends(Integer low, Integer high) {
  return {std::min(low, kInfinity - 1), std::max(high, 1 - kInfinity)};
}

/// Every divisor is positive.
Interval divide_by_positive(const Interval& a, const Interval& b) {
  const auto end = [](Integer dividend, Integer divisor) {
    return is_finite(dividend) ? floor_div(dividend, divisor) : dividend;
  };
  return {end(a.low, a.low < 0 ? b.low : b.high), end(a.high, a.high < 0 ? b.high : b.low)};
}

}  // namespace

Integer floor_div(Integer a, Integer b) {
  if (b == 0) return 0;
  if (b == 1) return a;
  const Integer quotient = fits_64_bits(a) && fits_64_bits(b)
                               ? static_cast<int64_t>(a) / static_cast<int64_t>(b)
                               : a / b;
  return (a < 0) != (b < 0) && quotient * b != a ? quotient - 1 : quotient;
}

Integer floor_mod(Integer a, Integer b) { return b == 0 ? 0 : a - b * floor_div(a, b); }

Integer gcd(Integer a, Integer b) {
  a = magnitude(a);
  b = magnitude(b);
  if (a == 1 || b == 1) return 1;
  while (!fits_64_bits(a) || !fits_64_bits(b)) {
    if (b == 0) return a;
    a = std::exchange(b, a % b);
  }
  return std::gcd(static_cast<int64_t>(a), static_cast<int64_t>(b));
}

std::string to_string(Integer a) { return fmt::format("{}", a); }

Interval operator+(const Interval& a, const Interval& b) {
  const bool no_low = a.low == -kInfinity || b.low == -kInfinity;
  const bool no_high = a.high == kInfinity || b.high == kInfinity;
  return from_ends(no_low ? -kInfinity : saturating_add(a.low, b.low),
                   no_high ? kInfinity : saturating_add(a.high, b.high));
}

Interval operator*(const Interval& a, const Interval& b) {
  const auto [low, high] =
      std::minmax({saturating_multiply(a.low, b.low), saturating_multiply(a.low, b.high),
                   saturating_multiply(a.high, b.low), saturating_multiply(a.high, b.high)});
  return from_ends(low, high);
}

Interval floor_div(const Interval& a, const Interval& b) {
  Interval result = b.contains(0) ? Interval{0, 0} : Interval{kInfinity, -kInfinity};
  if (b.high > 0) {
    result = hull(result, divide_by_positive(a, {std::max<Integer>(b.low, 1), b.high}));
  }
  if (b.low < 0) {
    const Interval negated{std::max<Integer>(-b.high, 1), -b.low};
    result = hull(result, divide_by_positive({-a.high, -a.low}, negated));
  }
  return result;
}

Interval floor_mod(const Interval& a, const Interval& b) {
  if (a.low >= 0 && a.high < b.low) return a;
  Interval result{0, 0};
  if (b.low < 0) result.low = b.low == -kInfinity ? b.low : b.low + 1;
  if (b.high > 0) result.high = b.high == kInfinity ? b.high : b.high - 1;
  if (a.low >= 0) result.high = std::min(result.high, a.high);
  return result;
}

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Interval intersection(const Interval& a, const Interval& b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

}  // namespace tilebound::prover
