#include "backends/llvm/arithmetic.h"

#include <bit>

#include "backends/llvm/function.h"
#include "backends/llvm/math.h"

namespace tilebound::llvm {
namespace {

using ir::DType;
using ir::OpKind;
using enum ir::OpKind;

bool is_transcendental(OpKind kind) {
  return kind == Pow || (kind >= Exp && kind <= Erf && kind != Sqrt && kind != Rsqrt);
}

Val is_less(DType dtype, Val a, Val b) {
  return ir::is_signed_integer(dtype) ? a < b : unsigned_less(a, b);
}

/// `chosen` is `b` where either is NaN, which leaves a NaN in `a` to be put back: a word of ones is
/// a NaN. This takes three instructions, and `llvm.maximum`, which also orders zeros, twice as
/// many.
Val keeping_nan(Val a, Val chosen) {
  const Val bits = raw(chosen);
  return bitcast(bits | cast(is_nan(a), bits.element()), a.element());
}

Val divide_signed(OpKind kind, Val a, Val b) {
  if (const auto known = b.constant(); known > 0 && std::has_single_bit<uint64_t>(*known)) {
    return kind == Mod ? a & (*known - 1) : a >> std::countr_zero<uint64_t>(*known);
  }
  // Dividing by 0 traps, and by -1 may. Both quotients are `a * b`, and both remainders 0.
  const Val is_special = unsigned_less(b + 1, 2);
  const Val divisor = select(~is_special, b, 1);
  const Val quotient = a / divisor;
  const Val remainder = a - quotient * divisor;
  const Val rounded_up = not_equal(remainder, 0) & ((remainder ^ b) < 0);
  if (kind == Mod) return select(rounded_up, remainder + b, remainder);
  return select(is_special, a * b, quotient - unsigned_cast(rounded_up, a.element()));
}

Val divide_unsigned(OpKind kind, Val a, Val b) {
  const Val is_valid = not_equal(b, 0);
  const Val divisor = select(is_valid, b, 1);
  return select(is_valid, (kind == Mod ? unsigned_remainder : unsigned_quotient)(a, divisor), 0);
}

Val shift(OpKind kind, DType dtype, Val a, Val count) {
  const int bits = ir::bits_of(dtype);
  const Val is_inside = unsigned_less(count, bits);
  if (kind == ShiftLeft) return select(is_inside, a << count, 0);
  if (ir::is_signed_integer(dtype)) return a >> select(is_inside, count, bits - 1);
  return select(is_inside, unsigned_shift_right(a, count), 0);
}

Val next_power_of_two(Val a) {
  Val below = lesser(greater(a, 1), int64_t{1} << 62) - 1;
  for (int distance = 1; distance < 64; distance *= 2) below = below | (below >> distance);
  return below + 1;
}

Val apply_unary(OpKind kind, DType dtype, Val a) {
  switch (kind) {
    case Negate: return -a;
    case Abs:
      if (ir::is_float(dtype)) return intrinsic("llvm.fabs", {a});
      return ir::is_signed_integer(dtype) ? greater(a, -a) : a;
    case Not: return ~a;
    case NextPow2: return next_power_of_two(a);
    case Floor: return intrinsic("llvm.floor", {a});
    case Ceil: return intrinsic("llvm.ceil", {a});
    case Round: return intrinsic("llvm.nearbyint", {a});
    case Sqrt: return intrinsic("llvm.sqrt", {a});
    case Rsqrt: return like(a, 1) / intrinsic("llvm.sqrt", {a});
    default: fail_internally("not a unary operation");
  }
}

/// Retries a compare-exchange until no other thread came between.
Val update_float(OpKind kind, DType dtype, Val pointer, Val operand) {
  Function& code = *pointer.function;
  const Variable seen(code.atomic_load(pointer, raw(operand).element()));
  code.loop_until([&] {
    const Val expected = seen.get();
    const Val next = combine(kind, dtype, bitcast(expected, operand.element()), operand);
    seen.set(code.atomic_compare_exchange(pointer, expected, raw(next)));
    return equal(seen.get(), expected);
  });
  return bitcast(seen.get(), operand.element());
}

}  // namespace

Val combine(OpKind kind, DType dtype, Val a, Val b) {
  const bool is_float = ir::is_float(dtype);
  switch (kind) {
    case Add: return dtype == DType::Bool ? a | b : a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case FloorDiv:
    case Mod: return (ir::is_signed_integer(dtype) ? divide_signed : divide_unsigned)(kind, a, b);
    case Min: return is_float ? keeping_nan(b, lesser(b, a)) : select(is_less(dtype, a, b), a, b);
    case Max: return is_float ? keeping_nan(b, greater(b, a)) : select(is_less(dtype, a, b), b, a);
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft:
    case ShiftRight: return shift(kind, dtype, a, b);
    case Equal: return equal(a, b);
    case NotEqual: return not_equal(a, b);
    case Less: return is_less(dtype, a, b);
    case LessEqual: return is_float ? a <= b : ~is_less(dtype, b, a);
    default: fail_internally("not a binary operation");
  }
}

Val apply(OpKind kind, DType operand, DType result, std::span<const Val> operands,
          const Hardware& hardware) {
  const Val a = operands[0];
  if (kind == Cast) return convert(operand, result, a, hardware);
  if (kind == Bitcast) {
    return from_stored(result, bitcast(to_stored(operand, a), stored_element_of(result)));
  }
  if (kind == Select) return select(a, operands[1], operands[2]);
  if (kind == Fma) {
    return ir::is_float(operand) ? intrinsic("llvm.fma", {a, operands[1], operands[2]})
                                 : a * operands[1] + operands[2];
  }
  if (is_transcendental(kind)) return transcendental(kind, operands);
  return operands.size() == 1 ? apply_unary(kind, operand, a)
                              : combine(kind, operand, a, operands[1]);
}

int cost_of(OpKind kind, DType operand, DType result) {
  constexpr int kLaneByLane = 100;
  if (is_transcendental(kind))
    return calls_library(kind, element_of(operand)) ? 4 * kLaneByLane : 20;
  switch (kind) {
    case FloorDiv:
    case Mod: return kLaneByLane;
    case Div:
    case Sqrt:
    case Rsqrt:
    case NextPow2: return 10;
    case Cast:
      if (ir::is_float(operand) != ir::is_float(result)) return 6;
      if (!ir::is_float(operand)) return 1;
      if (ir::bits_of(operand) <= 8 || ir::bits_of(result) <= 8) return 12;
      return ir::bits_of(result) == 16 ? 6 : 1;
    default: return 1;
  }
}

Val apply_atomic(ir::AtomicKind kind, DType dtype, Val pointer, std::span<const Val> operands) {
  using Kind = ir::AtomicKind;
  Function& code = *pointer.function;
  const Val operand = operands[0];
  const bool is_signed = ir::is_signed_integer(dtype);
  const auto update = [&](Rmw rmw) {
    return bitcast(code.atomic_update(rmw, pointer, raw(operand)), operand.element());
  };
  const auto arithmetic = [&](OpKind of_floats, Rmw of_integers) {
    return ir::is_float(dtype) ? update_float(of_floats, dtype, pointer, operand)
                               : update(of_integers);
  };
  switch (kind) {
    case Kind::Add: return arithmetic(Add, Rmw::Add);
    case Kind::Max: return arithmetic(Max, is_signed ? Rmw::Max : Rmw::UnsignedMax);
    case Kind::Min: return arithmetic(Min, is_signed ? Rmw::Min : Rmw::UnsignedMin);
    case Kind::And: return update(Rmw::And);
    case Kind::Or: return update(Rmw::Or);
    case Kind::Xor: return update(Rmw::Xor);
    case Kind::Exchange: return update(Rmw::Exchange);
    case Kind::CompareExchange: break;
  }
  return bitcast(code.atomic_compare_exchange(pointer, raw(operand), raw(operands[1])),
                 operand.element());
}

}  // namespace tilebound::llvm
