// Cuts a long kernel into functions of bounded length, which it calls in turn.
//
// Several of LLVM's passes do work for each branch that grows with the whole function, and the
// AMDGPU target cannot do without some of them: StructurizeCFG, LiveVariables, the coalescer. Its
// schedulers do the same for each instruction of a basic block. With every function bounded, the
// time is proportional to their number.
#pragma once

#include <span>
#include <vector>

#include "backends/gpu/thread_ir.h"
#include "backends/llvm/function.h"

namespace tilebound::hip {

/// Whether compiling it whole would take much longer than in parts.
bool is_long(const gpu::Kernel& kernel);

class Parts {
 public:
  using Emit = std::function<void(std::span<const gpu::Instruction>)>;

  /// Calls `emit` for consecutive pieces of a long `list`, and notes the code of each as a part.
  /// An instruction that is too long for a part stands alone: its own lists are for `emit` to cut.
  /// `at_border` is called before and after each piece.
  void divide(llvm::Function& code, std::span<const gpu::Instruction> list, const Emit& emit,
              const llvm::Function::Body& at_border);

  /// Moves the parts out of `function`, which is finished. No part may hold a `ret`.
  void outline(LLVMValueRef function) const;

 private:
  /// The basic blocks from `first` up to `end`, in the function's order.
  struct Part {
    LLVMBasicBlockRef first;
    LLVMBasicBlockRef end;
  };

  std::vector<Part> parts_;
  bool is_in_part_ = false;
};

}  // namespace tilebound::hip
