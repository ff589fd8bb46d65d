// LLVM values with operators, so that an emitter reads like the code that it emits.
#pragma once

#include <llvm-c/Types.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

namespace tilebound::llvm {

class Function;

/// What one lane holds.
enum class Element : uint8_t { I1, I8, I16, I32, I64, BF16, F16, F32, F64, Pointer };

int bits_of(Element element);
/// The narrowest that has so many bits.
Element integer_of(int bits);
inline bool is_float(Element element) {
  return element >= Element::BF16 && element <= Element::F64;
}

/// A scalar, whose width is 1, or a vector. The default is no value.
struct Val {
  Function* function = nullptr;
  LLVMValueRef handle = nullptr;

  explicit operator bool() const { return handle != nullptr; }
  Element element() const;
  int width() const;
  /// The value of a scalar integer constant. True is -1.
  std::optional<int64_t> constant() const;
  bool is(int64_t number) const { return constant() == number; }
};

/// A value, or a number that takes the type of the value beside it.
class Operand {
 public:
  Operand(Val value) : value_(value) {}
  Operand(double number) : real_(number) {}
  template <std::integral T>
  Operand(T number) : integer_(static_cast<int64_t>(number)), real_(static_cast<double>(number)) {}

  Val beside(Val other) const;

 private:
  Val value_;
  int64_t integer_ = 0;
  double real_ = 0;
};

// Each of these appends an instruction where its operands' function is being written. A scalar
// beside a vector is repeated in each lane. Integers are signed unless the name says otherwise, and
// wrap. Floats follow IEEE 754 to the letter, so a value that is computed twice is the same twice.

Val operator+(Val a, Operand b);
Val operator-(Val a, Operand b);
Val operator*(Val a, Operand b);
Val operator/(Val a, Operand b);  ///< Integers round towards zero.
Val operator%(Val a, Operand b);
Val operator&(Val a, Operand b);
Val operator|(Val a, Operand b);
Val operator^(Val a, Operand b);
Val operator<<(Val a, Operand b);
Val operator>>(Val a, Operand b);
Val operator-(Val a);
Val operator~(Val a);
Val unsigned_quotient(Val a, Operand b);
Val unsigned_remainder(Val a, Operand b);
Val unsigned_shift_right(Val a, Operand b);

Val operator<(Val a, Operand b);
Val operator<=(Val a, Operand b);
Val operator>(Val a, Operand b);
Val operator>=(Val a, Operand b);
Val equal(Val a, Operand b);
Val not_equal(Val a, Operand b);
Val unsigned_less(Val a, Operand b);
Val is_nan(Val a);

Val select(Val condition, Val if_true, Operand if_false);
/// `a` where it is less than `b`, and otherwise `b`: of floats, `b` where either is NaN.
Val lesser(Val a, Operand b);
Val greater(Val a, Operand b);
/// `a * b + c`, rounded once if the machine can do so quickly.
Val multiply_add(Val a, Operand b, Operand c);
/// Calls an intrinsic, such as "llvm.sqrt", whose operands and result have one type.
Val intrinsic(const char* name, std::vector<Val> operands);

/// A constant of the element type of `other`.
Val like(Val other, Operand number);
/// Rounds floats, truncates integers or extends them by their sign. A float must fit an integer.
Val cast(Val a, Element element);
Val unsigned_cast(Val a, Element element);
/// The same bits, as however many lanes of `element` they make.
Val bitcast(Val a, Element element);
/// The integer that has the bits of the float `a`.
Val raw(Val a);

/// Repeats a scalar. A vector of that width stays as it is.
Val splat(Val a, int width);
Val extract(Val vector, Operand lane);
Val insert(Val vector, int lane, Val scalar);
/// Picks lanes of `a` and `b`, which are numbered as if they were joined.
Val pick_lanes(Val a, Val b, const std::vector<int>& lanes);
Val slice(Val vector, int first, int width);
/// An i64 whose bit `k` is lane `k` of a vector of bools.
Val lane_bits(Val mask);

}  // namespace tilebound::llvm
