// The registers of the thread IR as LLVM values, arranged so that the hardware's suffice.
//
// LLVM schedules one basic block at a time, and each conditional access ends a block. Between
// blocks it moves code with no regard for registers, in two ways that make tiles spill:
//   - It sinks the whole computation of a lane to the branch that stores it, and meanwhile keeps
//   the
//     inputs of all later lanes. So results are *pinned* ahead of such a branch.
//   - It computes each test once, outside loops if it can. A test takes one or two of a wave's
//     hundred scalar registers, and the edge of a tile has dozens, which all compare one number
//     with constants. So those are *repeated* after each barrier and in each loop, from a copy of
//     the number that LLVM cannot see through.
#pragma once

#include <optional>
#include <vector>

#include "backends/gpu/thread_ir.h"
#include "backends/llvm/function.h"

namespace tilebound::hip {

class Registers {
 public:
  explicit Registers(const gpu::Kernel& kernel);

  /// Whether `instruction` is left for `read` to emit.
  bool is_repeated(const gpu::Instruction& instruction) const;

  llvm::Val read(gpu::Register source);
  void write(const gpu::Instruction& writer, size_t result, llvm::Val value);

  /// `emit` writes a nested list, whose values are not visible after it.
  void nest(const llvm::Function::Body& emit);
  void forget_tests();
  void pin_results();

 private:
  struct State {
    int writes = 0;
    int reads_left = 0;
    bool is_constant = false;
    int comparisons = 0;                         ///< With constants.
    const gpu::Instruction* repeated = nullptr;  ///< Its definition.
    llvm::Val value;                             ///< Of one that is written once.
    std::optional<llvm::Variable> variable;      ///< Of any other.
    llvm::Val recent;  ///< The last repetition of a test, or the last copy of a number.
    int recent_stretch = 0;
  };

  /// The i32 that `instruction` compares with a constant, if it does.
  gpu::Register compared_number(const gpu::Instruction& instruction) const;
  bool should_repeat(const gpu::Instruction& instruction) const;
  llvm::Val repeat(const gpu::Instruction& test);
  llvm::Val recent(gpu::Register source, const std::function<llvm::Val()>& make);

  const gpu::Kernel& kernel_;
  std::vector<State> states_;
  int stretch_ = 1;  ///< Counts the times that tests were forgotten.
  int tests_in_stretch_ = 0;
  // Of the list that is being written.
  std::vector<gpu::Register> recents_;
  std::vector<gpu::Register> unpinned_;
};

}  // namespace tilebound::hip
