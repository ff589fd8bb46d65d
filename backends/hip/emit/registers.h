// The registers of the thread IR as LLVM values, arranged so that the hardware's suffice.
//
// LLVM schedules one basic block at a time, and each conditional access ends a block. Between
// blocks it moves code with no regard for registers, in two ways that make tiles spill:
//   - It sinks the whole computation of a lane to the branch that stores it, and meanwhile keeps
//     the inputs of all later lanes. So results are *pinned* ahead of such a branch.
//   - It computes each value once, outside loops if it can. So some values are *repeated*: they
//     are computed where they are read, and forgotten at each barrier, at each loop, and after a
//     few more have been computed.
//
// `Upkeep` says which. A wave has a hundred scalar registers, and a tile has dozens of values that
// take two: the tests of an edge, which compare one number with constants, and the offsets of rows,
// which multiply one stride by constants. At least such a *family* is repeated.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/gpu/thread_ir.h"
#include "backends/llvm/function.h"

namespace tilebound::hip {

enum class Upkeep : uint8_t {
  /// Large families are repeated, from a copy of their number that LLVM cannot see through.
  Generous,
  /// So is every parameter, and every short formula of integers whose inputs are constants, are
  /// repeated themselves, or have so many readers that they would be kept anyway. What stays in
  /// registers is then the tiles and those few inputs, however many addresses and tests a block
  /// has. LLVM must be kept from merging or hoisting the repetitions.
  Thrifty,
};

class Registers {
 public:
  /// Emits an instruction with one result and no effect, given its operands.
  using Evaluate = std::function<llvm::Val(const gpu::Instruction&, std::span<const llvm::Val>)>;

  Registers(const gpu::Kernel& kernel, Upkeep upkeep, Evaluate evaluate);

  /// Whether `instruction` is left for `read` to emit.
  bool is_repeated(const gpu::Instruction& instruction) const;

  llvm::Val read(gpu::Register source);
  void write(const gpu::Instruction& writer, size_t result, llvm::Val value);

  /// `emit` writes a nested list, whose values are not visible after it.
  void nest(const llvm::Function::Body& emit);
  void forget_repetitions();
  void pin_results();

 private:
  struct State {
    int writes = 0;
    int reads_left = 0;
    bool is_constant = false;
    bool is_of_arguments = false;  ///< An integer made of parameters and constants alone.
    int family_size = 0;
    int formula_length = 0;                      ///< The instructions that repeating it takes.
    const gpu::Instruction* repeated = nullptr;  ///< Its definition.
    llvm::Val value;                             ///< Of one that is written once.
    std::optional<llvm::Variable> variable;      ///< Of any other.
    llvm::Val recent;  ///< Its last repetition, or the last copy of a number.
    int recent_stretch = 0;
  };

  /// The number of the family that `instruction` belongs to, if any.
  gpu::Register number_of(const gpu::Instruction& instruction) const;
  bool is_of_arguments(const gpu::Instruction& instruction) const;
  bool is_fixed_formula(const gpu::Instruction& instruction) const;
  bool is_of_large_family(const gpu::Instruction& instruction) const;
  /// The instructions that repeating it would take, or 0 where keeping it is better.
  int formula_length(const gpu::Instruction& instruction) const;
  llvm::Val repeat(const gpu::Instruction& instruction);
  llvm::Val recent(gpu::Register source, const std::function<llvm::Val()>& make);

  const gpu::Kernel& kernel_;
  Upkeep upkeep_;
  Evaluate evaluate_;
  std::vector<State> states_;
  int stretch_ = 1;  ///< Counts the times that repetitions were forgotten.
  int repetitions_in_stretch_ = 0;
  // Of the list that is being written.
  std::vector<gpu::Register> recents_;
  std::vector<gpu::Register> unpinned_;
};

}  // namespace tilebound::hip
