// The top level of a program, flattened so that a launch can evaluate it in nanoseconds.
#pragma once

#include <span>

#include "runtime/ir/program.h"

namespace tilebound::ir {

/// Computes some scalars of the top level from its arguments, with no allocation and no lock.
class ScalarProgram {
 public:
  /// The most constants and intermediate values, which `run` keeps on the stack.
  static constexpr size_t kMaxRegisters = 2048;

  ScalarProgram() = default;
  /// Keeps only the ops that `outputs` need. Throws `limit` past `kMaxRegisters`.
  ScalarProgram(const Program& program, const std::vector<Value>& outputs);

  size_t output_count() const { return outputs_.size(); }

  /// `inputs` has one entry for each argument of the top level.
  void run(std::span<const Bits> inputs, std::span<Bits> outputs) const;

 private:
  struct Step {
    OpKind kind;
    DType operand;
    DType result;
    bool is_i64;
    uint16_t a;
    uint16_t b;
    uint16_t c;
  };

  // The registers hold the inputs, then the constants, then the result of each step.
  size_t input_count_ = 0;
  std::vector<Bits> constants_;
  std::vector<Step> steps_;
  std::vector<uint16_t> outputs_;
};

}  // namespace tilebound::ir
