// A formula flattened into steps, for evaluating it in nanoseconds.
#pragma once

#include <array>

#include "runtime/prover/term.h"

namespace tilebound::prover {

class FlatFormula {
 public:
  static constexpr size_t kMaxRegisters = 2048;
  using Registers = std::array<Integer, kMaxRegisters>;

  FlatFormula() = default;
  /// `inputs` must include every variable of the formulas, and be no more than the registers.
  FlatFormula(std::span<const Term> inputs, std::span<const Formula> formulas);

  /// True only if every formula holds, with the inputs' values in the first registers, which it
  /// leaves as they are. It is also false where a number or the formulas outgrow the limits.
  bool holds(Registers& registers) const;

 private:
  enum class Operation : uint8_t {
    Constant,
    MultiplyAdd,
    Quotient,
    Remainder,
    Min,
    Max,
    Select,
    AtLeast,
    Equal,
    NotEqual,
  };
  using Register = uint32_t;
  struct Step {
    Operation operation;
    bool must_hold = false;
    Register a = 0;
    Register b = 0;
    Register c = 0;
    Integer constant = 0;
  };
  class Flattener;

  size_t input_count_ = 0;
  std::vector<Step> steps_;  ///< Each fills the next register.
  bool can_pass_ = true;
};

}  // namespace tilebound::prover
