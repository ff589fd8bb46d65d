// Everything is computed in f64, and the steps that would lose digits in pairs of them. The series
// are Taylor's, cut where the next term no longer counts over the range that each comment gives.
#include "backends/llvm/library.h"

#include <llvm-c/Core.h>

#include <array>
#include <cmath>
#include <numbers>

#include "backends/llvm/function.h"
#include "backends/llvm/math.h"

namespace tilebound::llvm {
namespace {

using enum Element;

/// The exact sum of two f64, of which the second is within about a last place of the first.
struct Pair {
  Val high;
  Val low;

  Val rounded() const { return high + low; }
};

constexpr std::array kLn2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr std::array kLog2E = {0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56};
constexpr std::array kTwoThirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55};
constexpr std::array kHalfPi = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54};
constexpr double kRestOfHalfPi = -0x1.f1976b7ed8fbcp-110;

Val fused(Val a, Operand b, Operand c) {
  return intrinsic("llvm.fma", {a, b.beside(a), c.beside(a)});
}
Val nearest_whole(Val x) { return intrinsic("llvm.nearbyint", {x}); }
Val is_whole(Val x) { return equal(nearest_whole(x), x); }

Pair exactly(Val x) { return {x, like(x, 0)}; }
Pair pair_like(Val model, std::array<double, 2> parts) {
  return {like(model, parts[0]), like(model, parts[1])};
}

Pair exact_sum(Val a, Val b) {
  const Val sum = a + b;
  const Val from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

Pair exact_product(Val a, Val b) {
  const Val product = a * b;
  return {product, fused(a, b, -product)};
}

Pair operator+(Pair a, Pair b) {
  const auto [high, low] = exact_sum(a.high, b.high);
  return exact_sum(high, low + (a.low + b.low));
}

Pair operator*(Pair a, Pair b) {
  const auto [high, low] = exact_product(a.high, b.high);
  return {high, fused(a.high, b.low, fused(a.low, b.high, low))};
}

Pair operator/(Pair a, Pair b) {
  const Val inverse = like(a.high, 1) / b.high;
  const Val high = a.high * inverse;
  return {high, fused(-high, b.low, fused(-high, b.high, a.high) + a.low) * inverse};
}

/// `factor` is a power of two.
Pair scaled(Pair a, Operand factor) { return {a.high * factor, a.low * factor}; }

Val power_of_two(Val exponent) { return bitcast((cast(exponent, I64) + 1023) << 52, F64); }

/// The sum of `term(k) * x^(k - first)` for `k` from `first` to `last`.
Val series(Val x, int first, int last, double (*term)(int)) {
  std::vector<double> coefficients;
  for (int k = last; k >= first; --k) coefficients.push_back(term(k));
  return polynomial(x, coefficients);
}

double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
double alternating(int k) { return k % 2 == 0 ? 1 : -1; }

/// x = 2^n m, with m between the square roots of 1/2 and 2, and ln m = 2 atanh((m - 1) / (m + 1)).
/// It has some 64 good bits, which `power` needs because it multiplies their error by up to 745.
struct Logarithm {
  explicit Logarithm(Val x) : x(x) {
    const Val is_subnormal = x < 0x1p-1022;
    const Val bits = raw(select(is_subnormal, x * 0x1p52, x));
    const Val exponent = (bits - raw(like(x, std::numbers::sqrt2 / 2))) >> 52;
    const Val m = bitcast(bits - (exponent << 52), F64);
    n = cast(cast(exponent, I32), F64) - select(is_subnormal, like(x, 52), 0);

    const Pair s = exactly(m - 1) / exact_sum(m, like(x, 1));
    const Pair square = s * s;
    const Val tail = series(square.rounded(), 2, 13, [](int k) { return 2.0 / (2 * k + 1); });
    of_mantissa = scaled(s, 2) + s * square * (pair_like(x, kTwoThirds) + square * exactly(tail));
  }

  Pair natural() const { return exactly(n) * pair_like(x, kLn2) + of_mantissa; }
  Pair binary() const { return exactly(n) + of_mantissa * pair_like(x, kLog2E); }

  /// `value`, unless x is not a positive finite number.
  Val or_special(Val value) const {
    const Val special = select(equal(x, 0), like(x, -INFINITY), select(x > 0, x, NAN));
    return select((x > 0) & (x < INFINITY), value, special);
  }

  Val x;
  Val n;
  Pair of_mantissa;
};

Val natural_logarithm(Val x) {
  const Logarithm log(x);
  return log.or_special(log.natural().rounded());
}

Val binary_logarithm(Val x) {
  const Logarithm log(x);
  return log.or_special(log.binary().rounded());
}

Val logarithm_of_one_plus(Val x) {
  const auto [sum, lost] = exact_sum(x, like(x, 1));
  const Logarithm log(sum);
  const Val share = lost / sum;
  const Pair whole = log.natural() + Pair{share, share * share * -0.5};
  return select(equal(sum, 1), x, log.or_special(whole.rounded()));
}

/// e^x = 2^n (1 + excess), for |x| <= 1100. The series covers |r| <= ln 2 / 2.
struct Exponential {
  explicit Exponential(Pair x) {
    const Val whole = nearest_whole(x.high * std::numbers::log2e);
    const Pair r = x + exactly(-whole) * pair_like(whole, kLn2);
    const Pair square = r * r;
    const Val tail = series(r.high, 3, 15, [](int k) { return 1 / factorial(k); });
    n = cast(whole, I32);
    excess = r + square * exact_sum(like(tail, 0.5), r.high * tail);
  }

  /// Scaling by two halves of n reaches the subnormals, zero and infinity unaided.
  Val value() const {
    const Val mantissa = (exactly(like(excess.high, 1)) + excess).rounded();
    return mantissa * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
  }

  Val n;
  Pair excess;
};

Val power(Val x, Val y) {
  const Logarithm log(magnitude(x));
  const Pair natural = log.natural();
  const Val rough = log.or_special(natural.high) * y;
  const Val is_inside = magnitude(rough) < 1100;
  const Pair product = natural * exactly(y);
  const Pair exponent{select(is_inside, product.high, 0), select(is_inside, product.low, 0)};
  const Val outside = select(rough > 0, like(x, INFINITY), select(rough < 0, like(x, 0), NAN));
  const Val size = select(equal(y, 0) | equal(magnitude(x), 1), like(x, 1),
                          select(is_inside, Exponential(exponent).value(), outside));

  const Val is_odd = is_whole(y) & ~is_whole(y * 0.5);
  const Val is_complex = (x < 0) & (x > -INFINITY) & ~is_whole(y);
  return select(is_complex, like(x, NAN), select(is_odd, with_sign_of(x, size), size));
}

/// tanh |x| = t / (t + 2), where t = e^(2|x|) - 1. It rounds to 1 from 19.1 on.
Val hyperbolic_tangent(Val x) {
  const Exponential growth(exactly(lesser(magnitude(x), 20) * 2));
  const Val scale = power_of_two(growth.n);
  const Pair t = scaled(growth.excess, scale) + exact_sum(scale, like(x, -1));
  const Val size = (t / (t + exactly(like(x, 2)))).rounded();
  return select(magnitude(x) > 0x1p-30, with_sign_of(x, size), x);
}

/// Below 1, the series. From there to 6, where erf rounds to 1, erfc x = e^(-x^2) P((x - 3) / (x +
/// 3)), whose P is a Chebyshev fit.
Val error_function(Val x) {
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  constexpr double kSlopeLessOne = 0x1.06eba8214db69p-3;
  const Val tail = series(
      x * x, 1, 18, [](int k) { return kSlope * alternating(k) / (factorial(k) * (2 * k + 1)); });
  const Val near = fused(fused(tail, x * x, kSlopeLessOne), x, x);

  const Val size = lesser(magnitude(x), 6);
  const Val fit = polynomial(
      (size - 3) / (size + 3),
      {3.381355142042904e-09, 1.2755818949624478e-06, 2.0135111426447427e-06, -8.00978093907608e-06,
       -1.2845780030775907e-05, 6.406279226046039e-05, 4.525434558991009e-05,
       -0.0005970624964924544, 0.0007077464666941425, 0.004269136356961225, -0.024392499318915004,
       0.07166583719747308, -0.15011593650077898, 0.24560380171233487, -0.3262335600430372,
       0.17900115118138996});
  const Val far = fused(-Exponential(exact_product(-size, size)).value(), fit, 1);
  return with_sign_of(x, select(magnitude(x) >= 1, far, near));
}

/// x = quadrant * pi/2 + r, with |r| <= pi/4.
struct Angle {
  Val quadrant;
  Pair r;
};

constexpr double kLeastFarAngle = 0x1p20;

Angle reduce_near(Val x) {
  const Val n = nearest_whole(x * (2 / std::numbers::pi));
  // The first difference is exact, since its leading bits cancel.
  const Pair r = exactly(fused(-n, kHalfPi[0], x)) + exact_product(-n, like(x, kHalfPi[1]));
  return {cast(n, I32), {r.high, fused(-n, kRestOfHalfPi, r.low)}};
}

/// With x = m 2^e for a whole m, the bits of 2/pi worth 2^(2-e) or more add whole turns to x *
/// 2/pi. The 192 bits after them give it to within 2^-137, and no f64 is nearer than 2^-62 to a
/// multiple of pi/2. The product is formed in limbs of 32 bits, from the last.
Angle reduce_far(Val x) {
  // 64 zeros, and then the bits of 2/pi.
  static constexpr auto kBits = std::to_array<uint32_t>(
      {0,          0,          0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599,
       0x3c439041, 0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c,
       0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639,
       0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f,
       0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7,
       0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046});
  constexpr int kLimbs = 6;
  constexpr int64_t kLimb = 0xFFFFFFFF;
  Function& code = *x.function;
  const Val first_bit = (raw(x) >> 52) - 1075 + 62;
  const Val words = code.advance(code.constant_array(std::span(kBits)), I32, first_bit >> 5);
  const auto word = [&](int k) {
    return unsigned_cast(code.load(code.advance(words, I32, code.integer(k)), I32), I64);
  };
  const Val m_low = raw(x) & kLimb;
  const Val m_high = (raw(x) >> 32 & 0xFFFFF) | 0x100000;

  std::array<Val, kLimbs> limbs;
  Val carry = code.integer(0);
  for (int k = kLimbs - 1; k >= 0; --k) {
    const Val factor = unsigned_shift_right((word(k) << 32 | word(k + 1)) << (first_bit & 31), 32);
    const Val product = m_low * factor;
    const Val sum = carry + (product & kLimb);
    limbs[k] = cast(sum, I32);
    carry = (sum >> 32) + unsigned_shift_right(product, 32) + m_high * factor;
  }

  const Val quadrant = unsigned_shift_right(limbs[0] + (1 << 29), 30);
  Pair fraction = exactly(cast(limbs[0] - (quadrant << 30), F64) * 0x1p-30);
  for (int k = 1; k < kLimbs - 1; ++k) {
    fraction = fraction + exactly(unsigned_cast(limbs[k], F64) * std::ldexp(1, -30 - 32 * k));
  }
  return {quadrant, fraction * pair_like(x, kHalfPi)};
}

/// sin(|x| + quarters * pi/2).
Val shifted_sine(Val x, int quarters) {
  const Val size = magnitude(x);
  const Angle near = reduce_near(lesser(size, kLeastFarAngle));
  const Variable quadrant(near.quadrant);
  const Variable high(near.r.high);
  const Variable low(near.r.low);
  x.function->when(size > kLeastFarAngle, [&] {
    const Angle far = reduce_far(size);
    quadrant.set(far.quadrant);
    high.set(far.r.high);
    low.set(far.r.low);
  });

  const Pair r{high.get(), low.get()};
  const Pair square = r * r;
  const Val z = square.high;
  const Val odd = series(z, 1, 8, [](int k) { return alternating(k) / factorial(2 * k + 1); });
  const Val even = series(z, 2, 9, [](int k) { return alternating(k) / factorial(2 * k); });
  const Val sine = (r + r * square * exactly(odd)).rounded();
  const Val cosine = (Pair{like(x, 1), z * z * even} + scaled(square, -0.5)).rounded();
  const Val turned = quadrant.get() + quarters;
  const Val chosen = select(equal(turned & 1, 0), sine, cosine);
  return select(size < INFINITY, select(equal(turned & 2, 0), chosen, -chosen), NAN);
}

Val sine(Val x) { return shifted_sine(x, 0) * with_sign_of(x, like(x, 1)); }
Val cosine(Val x) { return shifted_sine(x, 1); }

void define(LLVMValueRef declaration, const std::string& name,
            const std::function<Val(Val, Val)>& body) {
  if (declaration == nullptr) return;
  // Under its C name, LLVM might take it for the C library's.
  const std::string own_name = "tb." + name;
  LLVMSetValueName2(declaration, own_name.data(), own_name.size());
  constexpr std::string_view kOpaque = "nobuiltin";  // It would hide the body from LLVM's analyses.
  LLVMRemoveEnumAttributeAtIndex(declaration, LLVMAttributeFunctionIndex,
                                 LLVMGetEnumAttributeKindForName(kOpaque.data(), kOpaque.size()));
  Function code(declaration);
  code.set_attribute("norecurse");
  code.set_attribute("noinline");
  const Val x = code.parameter(0);
  const Val y = code.parameter(static_cast<int>(LLVMCountParams(declaration)) - 1);
  code.leave(cast(body(cast(x, F64), cast(y, F64)), x.element()));
}

}  // namespace

void define_library(Module& module) {
  const auto define_both = [&](const std::string& name, const std::function<Val(Val, Val)>& body) {
    for (const std::string& each : {name, name + "f"}) {
      define(LLVMGetNamedFunction(module.handle(), each.c_str()), each, body);
    }
  };
  for (const auto& [name, unary] : {std::pair{"log", &natural_logarithm},
                                    {"log2", binary_logarithm},
                                    {"log1p", logarithm_of_one_plus},
                                    {"sin", sine},
                                    {"cos", cosine},
                                    {"tanh", hyperbolic_tangent},
                                    {"erf", error_function}}) {
    define_both(name, [body = unary](Val x, Val) { return body(x); });
  }
  define_both("pow", power);
}

}  // namespace tilebound::llvm
