// Arithmetic on bools and on integers of 32 and 64 bits, as PTX. Bools are predicates.
#pragma once

#include "backends/cuda/emit/asm.h"

namespace tilebound::cuda {

/// `operand` is the dtype of the last operand. A `Select` may have any.
bool has_integer_ptx(ir::OpKind operation, ir::DType operand, ir::DType result);

/// For such a `Compute`. The result must be a register that is none of the operands.
std::string integer_ptx(const Named& named);

}  // namespace tilebound::cuda
