// A program, lowered with enough threads that its tiles stay in registers, and compiled.
#pragma once

#include "backends/hip/emit/emit.h"

namespace tilebound::hip {

struct Compilation {
  ir::Program program;  ///< With the `threads=` that it was lowered for.
  gpu::Lowered lowered;
  CodeObject code;
};

/// A thread has only so many registers, however few threads share the compute unit's. So block
/// loops that spill vector registers get twice the threads, if that ends the spilling.
Compilation compile_to_fit(ir::Program program, const Architecture& architecture);

}  // namespace tilebound::hip
