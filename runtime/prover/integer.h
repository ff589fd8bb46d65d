// The prover's numbers: wide enough for any product of two 64-bit values, and checked.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tilebound::prover {

__extension__ using Integer = __int128;

/// No number's magnitude reaches this, so a sum of two cannot wrap. It marks an interval's open
/// end.
inline constexpr Integer kInfinity = Integer{1} << 125;

inline bool is_finite(Integer a) { return -kInfinity < a && a < kInfinity; }
inline Integer magnitude(Integer a) { return a < 0 ? -a : a; }

/// These give an infinity of the right sign where the result is too large.
inline Integer saturate(Integer a) { return is_finite(a) ? a : a < 0 ? -kInfinity : kInfinity; }
inline Integer saturating_add(Integer a, Integer b) { return saturate(a + b); }
inline Integer saturating_multiply(Integer a, Integer b) {
  Integer product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kInfinity : -kInfinity;
  return saturate(product);
}
/// `a + b * c`, where an infinity among the operands or on the way makes the result one.
inline Integer multiply_add(Integer a, Integer b, Integer c) {
  const Integer product = saturating_multiply(b, c);
  const bool is_exact = is_finite(a) && is_finite(b) && is_finite(c) && is_finite(product);
  return is_exact ? saturating_add(a, product) : kInfinity;
}

/// As in Python, but a divisor of 0 gives 0.
Integer floor_div(Integer a, Integer b);
Integer floor_mod(Integer a, Integer b);
/// Never negative.
Integer gcd(Integer a, Integer b);

std::string to_string(Integer a);

/// The integers from `low` to `high`, both included.
struct Interval {
  Integer low = -kInfinity;
  Integer high = kInfinity;

  bool is_empty() const { return low > high; }
  bool contains(Integer a) const { return low <= a && a <= high; }
  bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
  Integer nearest_to(Integer a) const { return a < low ? low : a > high ? high : a; }
  bool operator==(const Interval&) const = default;
};

// Each result holds the operation's value for every choice of operands.
Interval operator+(const Interval& a, const Interval& b);
Interval operator*(const Interval& a, const Interval& b);
Interval floor_div(const Interval& a, const Interval& b);
Interval floor_mod(const Interval& a, const Interval& b);
Interval hull(const Interval& a, const Interval& b);
Interval intersection(const Interval& a, const Interval& b);

}  // namespace tilebound::prover
