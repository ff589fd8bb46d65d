// Signals, asynchronous copies and matrix products, as inline PTX.
#pragma once

#include "backends/cuda/emit/asm.h"

namespace tilebound::cuda {

inline bool is_matrix_code(gpu::Code code) { return code >= gpu::Code::InitSignal; }

/// Whether it starts group products or waits for them.
inline bool is_batch_code(gpu::Code code) {
  return code >= gpu::Code::FenceProducts && code <= gpu::Code::AwaitProducts;
}

inline constexpr std::string_view kResidentPrefix = "sum_";

/// The instruction, without its condition.
std::string matrix_ptx(Binder& code, const Named& named, int architecture);

/// One statement for neighbours that are all `is_batch_code`. The compiler's time grows with the
/// registers that statements name, and these name the same hundred or so. The `resident`
/// ones are in PTX registers, which have their names with `kResidentPrefix` in front.
std::string batch_statement(const std::vector<Named>& batch, const std::vector<Operand>& resident,
                            int architecture);

/// Moves sums into those PTX registers, or back.
std::string move_statement(const std::vector<Operand>& sums, bool is_inward);

}  // namespace tilebound::cuda
