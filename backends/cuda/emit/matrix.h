// Signals, asynchronous copies and matrix products, as inline PTX.
#pragma once

#include "backends/cuda/emit/expressions.h"

namespace tilebound::cuda {

inline bool is_matrix_code(gpu::Code code) { return code >= gpu::Code::InitSignal; }

/// One statement. The results must be declared, and `when` is empty for always.
std::string matrix_statement(const gpu::Instruction& instruction,
                             const std::vector<Operand>& results,
                             const std::vector<Operand>& operands, const std::string& when,
                             int architecture);

}  // namespace tilebound::cuda
