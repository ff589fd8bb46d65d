// The f32 coefficients are minimax fits of the relative error over the range that each comment
// gives. They are listed from the highest power down.
#include "backends/llvm/math.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/llvm/function.h"

namespace tilebound::llvm {
namespace {

using ir::OpKind;
using std::numbers::ln2;
using std::numbers::log2e;

// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = 1.42860682030941723212e-6;

int mantissa_bits(Val x) { return x.element() == Element::F32 ? 23 : 52; }
int exponent_bias(Val x) { return x.element() == Element::F32 ? 127 : 1023; }

struct Rounded {
  Val whole;     ///< As a float.
  Val low_bits;  ///< An integer that ends in `whole + offset`.
};

/// Rounds `x * factor` by adding a number whose last place is 1.
Rounded round_product(Val x, double factor, int offset) {
  const double rounder = std::ldexp(1.5, mantissa_bits(x)) + offset;
  const Val sum = multiply_add(x, factor, rounder);
  return {sum - rounder, raw(sum)};
}

Val power_of_two(Val biased_exponent, Val model) {
  return bitcast(biased_exponent << mantissa_bits(model), model.element());
}

Val minus_multiple_of_ln2(Val x, Val n) {
  return multiply_add(n, -kLn2Low, multiply_add(n, -kLn2High, x));
}

/// (e^r - 1) / r for |r| <= ln 2 / 2.
Val exp_slope(Val r) {
  if (r.element() == Element::F32) {
    return polynomial(r, {0.00138825178, 0.00836653821, 0.0416672006, 0.166665435, 0.49999997, 1});
  }
  std::vector<double> taylor = {1};
  for (int k = 2; k <= 13; ++k) taylor.insert(taylor.begin(), taylor.front() / k);
  return polynomial(r, taylor);
}

/// e^x = 2^n e^r. Scaling by two halves of n reaches the subnormals, zero and infinity unaided.
Val exponential(Val x, bool is_base_two) {
  const int bias = exponent_bias(x);
  const double unit = is_base_two ? 1 : ln2;
  x = clamp(x, -(bias + mantissa_bits(x) + 2) * unit, (bias + 2) * unit);
  const auto [n, biased_twice] = round_product(x, 1 / unit, 2 * bias);
  const Val r = is_base_two ? (x - n) * ln2 : minus_multiple_of_ln2(x, n);
  const Val half = unsigned_shift_right(biased_twice, 1);
  return multiply_add(exp_slope(r), r, 1) * power_of_two(half, x) *
         power_of_two(biased_twice - half, x);
}

/// tanh |x| = t / (t + 2), where t = e^(2|x|) - 1 is formed without cancellation.
Val hyperbolic_tangent(Val x) {
  const Val twice = lesser(like(x, 10), magnitude(x)) * 2;
  const auto [n, biased] = round_product(twice, log2e, exponent_bias(x));
  const Val r = minus_multiple_of_ln2(twice, n);
  const Val scale = power_of_two(biased, x);
  const Val t = multiply_add(exp_slope(r) * r, scale, scale - 1);
  return with_sign_of(x, t / (t + 2));
}

/// x P(x^2) / Q(x^2) up to 3.92, beyond which erf rounds to 1.
Val error_function(Val x) {
  const Val size = lesser(like(x, 4.1), magnitude(x));
  const Val square = size * size;
  const Val above = polynomial(square, {2.05012111e-06, 0.000284882117, 0.00376552832, 0.0527484491,
                                        0.190404207, 1.12837911});
  const Val below =
      polynomial(square, {3.80920392e-05, 0.00116251677, 0.014969036, 0.114108197, 0.502074063, 1});
  return with_sign_of(x, lesser(like(x, 1), above * size / below));
}

/// x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
Val logarithm(Val x, bool is_base_two) {
  const Val is_subnormal = x < 0x1p-126;
  const Val bits = raw(select(is_subnormal, x * 0x1p23, x));
  const Val exponent = (bits - raw(like(x, std::numbers::sqrt2 / 2))) >> 23;
  const Val f = bitcast(bits - (exponent << 23), Element::F32) - 1;
  const Val n = cast(exponent, Element::F32) - select(is_subnormal, like(x, 23), 0);
  const Val curve =
      polynomial(f, {-0.0762219951, 0.129048243, -0.132430077, 0.141817614, -0.166090727,
                     0.200019777, -0.250015825, 0.333333254, -0.499999881});
  const Val log_mantissa = multiply_add(curve * f, f, f);
  const Val finite = is_base_two
                         ? multiply_add(log_mantissa, log2e, n)
                         : multiply_add(n, kLn2High, multiply_add(n, kLn2Low, log_mantissa));
  const Val special = select(equal(x, 0), like(x, -INFINITY), select(x > 0, x, NAN));
  return select((x > 0) & (x < INFINITY), finite, special);
}

/// Adds back, to first order, what rounding 1 + x lost.
Val logarithm_of_one_plus(Val x) {
  const Val sum = x + 1;
  const Val lost = select((sum > 0) & (sum < INFINITY), (x - (sum - 1)) / sum, 0);
  return select(equal(sum, 1), x, logarithm(sum, false) + lost);
}

Val call_for_each_lane(OpKind kind, std::span<const Val> operands) {
  Function& code = *operands[0].function;
  const Element element = operands[0].element();
  const std::string name = ir::name_of(kind) + std::string(element == Element::F32 ? "f" : "");
  const int width = std::max(operands.front().width(), operands.back().width());
  const Val results = code.stack(element, width);
  code.count(code.integer(0), code.integer(width), 1, [&](Val lane) {
    std::vector<Val> arguments;
    for (const Val operand : operands) arguments.push_back(extract(operand, lane));
    code.store(code.advance(results, element, lane), code.call_library(name, arguments));
  });
  return code.load(results, element, width);
}

/// x = n pi/2 + r, with |r| <= pi/4. In f64, and with a first part of pi/2 whose multiples are
/// exact, r is right up to 2^20; the C library takes the rare lanes beyond.
Val sine_or_cosine(OpKind kind, Val x) {
  constexpr double kHalfPiHigh = 0x1.921fb544p0;
  constexpr double kHalfPiLow = 0x1.0b4611a626331p-34;
  const Val wide = cast(x, Element::F64);
  const auto [n, low_bits] = round_product(wide, 2 / std::numbers::pi, kind == OpKind::Cos ? 1 : 0);
  const Val quadrant = cast(low_bits, Element::I32);
  const Val r =
      cast(multiply_add(n, -kHalfPiLow, multiply_add(n, -kHalfPiHigh, wide)), Element::F32);
  const Val square = r * r;
  const Val sine = with_sign_of(
      r, multiply_add(polynomial(square, {-0.000195147848, 0.00833215751, -0.166666552}) * square,
                      r, r));
  const Val cosine = polynomial(square, {2.43829199e-05, -0.0013886675, 0.0416666195, -0.5, 1});
  const Val chosen = select(equal(quadrant & 1, 0), sine, cosine);
  const Variable result(bitcast(raw(chosen) ^ ((quadrant & 2) << 30), Element::F32));

  const Val is_far = magnitude(x) > 0x1p20;
  x.function->when(
      not_equal(lane_bits(is_far), 0),
      [&] { result.set(select(is_far, call_for_each_lane(kind, {&x, 1}), result.get())); },
      Function::Odds::Rare);
  return result.get();
}

}  // namespace

Val polynomial(Val x, const std::vector<double>& coefficients) {
  Val sum = like(x, coefficients[0]);
  for (size_t k = 1; k < coefficients.size(); ++k) sum = multiply_add(sum, x, coefficients[k]);
  return sum;
}

Val magnitude(Val x) { return intrinsic("llvm.fabs", {x}); }
Val with_sign_of(Val sign, Val x) { return intrinsic("llvm.copysign", {x, sign}); }

Val clamp(Val x, double low, double high) {
  return lesser(like(x, high), greater(like(x, low), x));
}

bool calls_library(OpKind kind, Element element) {
  if (kind == OpKind::Pow) return true;
  return element == Element::F64 && kind != OpKind::Exp && kind != OpKind::Exp2;
}

Val transcendental(OpKind kind, std::span<const Val> operands) {
  const Val x = operands[0];
  if (calls_library(kind, x.element())) return call_for_each_lane(kind, operands);
  switch (kind) {
    case OpKind::Exp:
    case OpKind::Exp2: return exponential(x, kind == OpKind::Exp2);
    case OpKind::Log:
    case OpKind::Log2: return logarithm(x, kind == OpKind::Log2);
    case OpKind::Log1p: return logarithm_of_one_plus(x);
    case OpKind::Tanh: return hyperbolic_tangent(x);
    case OpKind::Erf: return error_function(x);
    default: return sine_or_cosine(kind, x);
  }
}

}  // namespace tilebound::llvm
