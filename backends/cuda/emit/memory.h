// Loads, stores, atomics and barriers, as PTX.
#pragma once

#include "backends/cuda/emit/asm.h"

namespace tilebound::cuda {

/// For a `Load`, a `Store` or an `Atomic` that the hardware has. Where the instruction has a
/// condition, the results must already be zeros.
std::string access_ptx(Binder& code, const gpu::Kernel& kernel, const Named& access);

std::string barrier_ptx(const gpu::Instruction& barrier);

}  // namespace tilebound::cuda
