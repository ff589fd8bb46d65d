// The elementwise operations and the atomics of the IR, as LLVM instructions.
#pragma once

#include <span>

#include "backends/llvm/conversion.h"
#include "runtime/ir/program.h"

namespace tilebound::llvm {

/// As `ir::apply`. Operands are scalars, or vectors of one width.
Val apply(ir::OpKind kind, ir::DType operand, ir::DType result, std::span<const Val> operands,
          const Hardware& hardware);

/// An operation of two operands and a result, all of `dtype`.
Val combine(ir::OpKind kind, ir::DType dtype, Val a, Val b);

/// Roughly how many instructions `apply` takes for one vector.
int cost_of(ir::OpKind kind, ir::DType operand, ir::DType result);

/// As `ir::apply_atomic`, on one element of memory. Gives the old value.
Val apply_atomic(ir::AtomicKind kind, ir::DType dtype, Val pointer, std::span<const Val> operands);

}  // namespace tilebound::llvm
