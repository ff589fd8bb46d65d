// Arithmetic on one thread's registers.
#pragma once

#include <span>

#include "backends/gpu/thread_ir.h"
#include "backends/llvm/val.h"

namespace tilebound::hip {

/// A `Compute`, whose last operand has the dtype `operand`.
llvm::Val compute(const gpu::Instruction& instruction, ir::DType operand, ir::DType result,
                  std::span<const llvm::Val> operands);

/// Casts `values` from `from` to `element`, and joins them in an i32, the first in the low bits.
llvm::Val pack(ir::DType from, ir::DType element, std::span<const llvm::Val> values);
llvm::Val unpack(ir::DType element, llvm::Val word, int index);

}  // namespace tilebound::hip
