// A 4-bit code that is laid over the low fraction bits of a float whose last place is 1 adds itself
// to that float. So one instruction turns two codes into floats, and one more takes the float off
// again, along with any whole number that the author subtracts.
//
// The author's arithmetic is in f32 or in integers, and may be done in 16 bits only where that
// gives the same result. It does for whole numbers that are small enough to be exact. It also does
// for one last sum or product of exact values: f32 has at least twice the digits and two more, and
// then rounding twice is rounding once.
#include "backends/gpu/pairs.h"

#include <cmath>

#include "runtime/ir/arithmetic.h"

namespace tilebound::gpu {
namespace {

using ir::DType;
using ir::OpKind;

/// How many instructions deep a value's origin is followed.
constexpr int kMaxDepth = 10;
/// bf16 holds every whole number up to this.
constexpr double kMaxWhole = 256;
constexpr int64_t kBothHalves = 0x00010001;

struct Span {
  double lowest = 0;
  double highest = 0;
};

bool is_compute(const Origin& origin, OpKind operation) {
  return origin.code == Code::Compute && origin.operation == operation;
}

bool comes_from_code(const ThreadBuilder& builder, Register value, int depth) {
  if (ir::is_packed(builder.dtype_of(value))) return true;
  const Origin origin = builder.origin_of(value);
  return depth > 0 && origin.code == Code::Compute &&
         (comes_from_code(builder, origin.first, depth - 1) ||
          (origin.second && comes_from_code(builder, origin.second, depth - 1)));
}

std::optional<double> number_in(const ThreadBuilder& builder, Register value) {
  const std::optional<ir::Bits> bits = builder.constant_of(value);
  if (!bits) return std::nullopt;
  return ir::to_double(DType::F64, ir::convert(builder.dtype_of(value), DType::F64, *bits));
}

Span span_of_dtype(DType dtype) {
  if (ir::is_float(dtype)) return ir::bits_of(dtype) < 16 ? Span{} : Span{-kMaxWhole, kMaxWhole};
  return {std::max(-kMaxWhole, static_cast<double>(ir::lowest_of(dtype))),
          std::min(kMaxWhole, static_cast<double>(ir::highest_of(dtype)))};
}

/// The range of a small whole number that no step on the way to it has rounded or wrapped.
std::optional<Span> whole_span(const ThreadBuilder& builder, Register value, int depth) {
  const DType dtype = builder.dtype_of(value);
  const Origin origin = builder.origin_of(value);
  if (dtype == DType::I4 || dtype == DType::U4) return span_of_dtype(dtype);
  if (dtype == DType::Bool || depth == 0) return std::nullopt;
  std::optional<Span> span;
  if (const std::optional<double> number = number_in(builder, value)) {
    const bool is_negative_zero = *number == 0 && std::signbit(*number);
    if (*number == std::floor(*number) && !is_negative_zero) span = {*number, *number};
  } else if (is_compute(origin, OpKind::Cast)) {
    span = whole_span(builder, origin.first, depth - 1);
  } else if (is_compute(origin, OpKind::Add) || is_compute(origin, OpKind::Sub)) {
    const std::optional<Span> a = whole_span(builder, origin.first, depth - 1);
    const std::optional<Span> b = whole_span(builder, origin.second, depth - 1);
    if (!a || !b) return std::nullopt;
    span = origin.operation == OpKind::Add ? Span{a->lowest + b->lowest, a->highest + b->highest}
                                           : Span{a->lowest - b->highest, a->highest - b->lowest};
  }
  const Span limits = span_of_dtype(dtype);
  if (span && (span->lowest < limits.lowest || span->highest > limits.highest)) return std::nullopt;
  return span;
}

class Pairing {
 public:
  Pairing(ThreadBuilder& builder, DType element) : builder_(builder), element_(element) {}

  /// Two values of any dtype, each rounded to the element.
  Register rounded(Register low, Register high, int depth) {
    if (const Register word = settled(exact(low, high, depth))) return word;
    return builder_.dtype_of(low) == DType::F32 ? arithmetic(low, high, depth) : Register{};
  }

 private:
  /// The halves of `word`, plus a whole number that is yet to be added to each.
  struct Pair {
    Register word;
    double offset = 0;
    /// Where it takes fewer instructions: the same codes as subnormals, `(word - kOrigin) * kTiny`.
    Register tiny;
  };
  static constexpr double kOrigin = 128;
  static constexpr double kTiny = 0x1p-129;

  int fraction_bits() const { return element_ == DType::F16 ? 10 : 7; }
  Register word(int64_t half) { return builder_.constant(DType::U32, half * kBothHalves); }

  /// None unless the element holds `number` exactly.
  Register twice(double number) {
    const ir::Bits bits = ir::from_double(element_, number);
    return ir::to_double(element_, bits) == number ? word(static_cast<int64_t>(bits)) : Register{};
  }

  Register fma(Register a, Register b, Register c) {
    if (!a || !b || !c) return {};
    return builder_.pure(Code::FmaPairs, DType::U32, 0, {a, b, c}, element_);
  }

  Register settled(Pair pair) {
    return pair.offset == 0 ? pair.word : fma(pair.word, twice(1), twice(pair.offset));
  }

  /// Folds the offset into the product, if that is exact.
  Register scaled(Pair pair, double factor) {
    if (pair.offset == 0) return {};
    const Register word =
        fma(pair.tiny, twice(factor / kTiny), twice((kOrigin + pair.offset) * factor));
    return word ? word : fma(pair.word, twice(factor), twice(pair.offset * factor));
  }

  /// Two values that the element holds exactly; no word if that is not known.
  Pair exact(Register low, Register high, int depth) {
    const DType dtype = builder_.dtype_of(low);
    if (dtype != builder_.dtype_of(high) || depth == 0) return {};
    if (const std::optional<double> number = number_in(builder_, low)) {
      return {low == high ? twice(*number) : Register{}};
    }
    if (ir::is_packed(dtype)) return decoded(low, high);

    const Origin a = builder_.origin_of(low);
    const Origin b = builder_.origin_of(high);
    const bool are_whole = whole_span(builder_, low, depth) && whole_span(builder_, high, depth);
    if (is_compute(a, OpKind::Cast) && is_compute(b, OpKind::Cast)) {
      if (are_whole || dtype == DType::F32) return exact(a.first, b.first, depth - 1);
      const Register word = dtype == element_ ? rounded(a.first, b.first, depth - 1) : Register{};
      if (word) return {word};
    } else if (are_whole) {
      const std::optional<double> number = number_in(builder_, a.second);
      if (!number || a.second != b.second || a.operation != b.operation) {
        return {arithmetic(low, high, depth)};
      }
      Pair pair = exact(a.first, b.first, depth - 1);
      pair.offset += a.operation == OpKind::Add ? *number : -*number;
      return pair;
    }
    if (dtype != element_) return {};
    return {builder_.pure(Code::Pack, DType::U32, 0, {low, high}, element_)};
  }

  /// A sum, difference or product of exact values, rounded once.
  Register arithmetic(Register low, Register high, int depth) {
    const Origin a = builder_.origin_of(low);
    const Origin b = builder_.origin_of(high);
    const OpKind operation = a.operation;
    if (!is_compute(a, operation) || !is_compute(b, operation) || !a.second) return {};
    const Pair first = exact(a.first, b.first, depth - 1);
    const std::optional<double> factor = number_in(builder_, a.second);
    if (operation == OpKind::Mul && factor > 0 && a.second == b.second) {
      if (const Register word = scaled(first, *factor)) return word;
    }
    const Register left = settled(first);
    const Register right = settled(exact(a.second, b.second, depth - 1));
    switch (operation) {
      case OpKind::Add: return fma(right, twice(1), left);
      case OpKind::Sub: return fma(right, twice(-1), left);
      case OpKind::Mul: return fma(left, right, twice(-0.0));
      default: return {};
    }
  }

  /// Two codes of one dtype, if they were unpacked from words.
  Pair decoded(Register low, Register high) {
    const Origin a = builder_.origin_of(low);
    const Origin b = builder_.origin_of(high);
    if (a.code != Code::Unpack || b.code != Code::Unpack) return {};
    Register halves = a.first;
    auto place = static_cast<int>(4 * a.immediate);  // Of each code in its half.
    if (a.first != b.first || b.immediate != a.immediate + kPairedCodeDistance) {
      const auto at_byte = [&](const Origin& code) {
        return builder_.binary(OpKind::ShiftRight, code.first, code.immediate % 2 * 4);
      };
      const int64_t picks = a.immediate / 2 * 0x0011 + (4 + b.immediate / 2) * 0x1100;
      halves = builder_.pure(Code::PickBytes, DType::U32, picks, {at_byte(a), at_byte(b)});
      place = 0;
    }
    const DType dtype = builder_.dtype_of(low);
    return dtype == DType::F4E2M1 ? Pair{decoded_floats(halves, place)}
                                  : decoded_integers(halves, place, dtype == DType::I4 ? 8 : 0);
  }

  /// Flipping the sign bit of an i4 adds `bias`, which is 8, to it. An f16 has room for a code in
  /// either half of its low byte, which saves a shift. A bf16 has it only with no exponent.
  Pair decoded_integers(Register halves, int place, int64_t bias) {
    const int kept = element_ == DType::F16 ? place % 8 : 0;
    const double origin = std::ldexp(1, fraction_bits() - kept);
    const auto bits = static_cast<int64_t>(ir::from_double(element_, origin));
    const auto laid_over = [&](int64_t base, int bit) {
      return and_xor(builder_.binary(OpKind::ShiftRight, halves, place - bit), word(15 << bit),
                     word(base | bias << bit));
    };
    return {laid_over(bits, kept), -origin - static_cast<double>(bias),
            kept != place % 8 ? laid_over(0, 4) : Register{}};
  }

  /// With its exponent at the bottom of the element's, a code is too small by a power of two.
  Register decoded_floats(Register halves, int place) {
    const auto moved_to = [&](int bit) {
      return builder_.binary(bit > place ? OpKind::ShiftLeft : OpKind::ShiftRight, halves,
                             std::abs(bit - place));
    };
    const int lowest = fraction_bits() - 1;
    const Register signs = builder_.binary(OpKind::And, moved_to(12), word(0x8000));
    const int exponent_bias = (1 << (14 - fraction_bits())) - 1;
    return fma(and_xor(moved_to(lowest), word(7 << lowest), signs),
               twice(std::ldexp(1, exponent_bias - 1)), twice(-0.0));
  }

  Register and_xor(Register a, Register b, Register c) {
    return builder_.pure(Code::AndXor, DType::U32, 0, {a, b, c});
  }

  ThreadBuilder& builder_;
  DType element_;
};

}  // namespace

Register compute_as_pair(ThreadBuilder& builder, Register low, Register high) {
  const Origin a = builder.origin_of(low);
  const Origin b = builder.origin_of(high);
  if (a.code == Code::Unpack && b.code == Code::Unpack) {
    const int64_t picks = 0x5410 + a.immediate * 0x0022 + b.immediate * 0x2200;
    return builder.pure(Code::PickBytes, DType::U32, picks, {a.first, b.first});
  }
  if (!is_compute(a, OpKind::Cast) || !is_compute(b, OpKind::Cast) ||
      !comes_from_code(builder, low, kMaxDepth)) {
    return {};
  }
  return Pairing(builder, builder.dtype_of(low)).rounded(a.first, b.first, kMaxDepth);
}

}  // namespace tilebound::gpu
