// Finds the sums that can stay in registers of the PTX's own while a loop runs.
#pragma once

#include "backends/gpu/thread_ir.h"

namespace tilebound::cuda {

/// The registers that `loop` adds products to, and uses for nothing else. As variables of the C++
/// they would be a hundred phi nodes, which cost NVRTC a third of its front end's time.
std::vector<gpu::Register> sums_only_added_to(const gpu::Instruction& loop);

}  // namespace tilebound::cuda
