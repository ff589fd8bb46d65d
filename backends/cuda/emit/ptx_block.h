// Prints loops that only count, move data and start products as a single `asm` statement.
//
// NVRTC's optimiser takes nearly as long as its assembler, and finds little in such code that the
// lowering or the assembler does not. The loaders and storers are of this kind, and so is all of a
// plain matmul. Arithmetic on floats stays C++, which has the math library and does gain.
#pragma once

#include <set>

#include "backends/cuda/emit/asm.h"

namespace tilebound::cuda {

/// Whether `list` has a loop, no `Break` that leads out of it, and only instructions of that kind.
bool suits_ptx_block(const gpu::Kernel& kernel, std::span<const gpu::Instruction> list);

struct Surroundings {
  const gpu::Kernel& kernel;
  int architecture;
  const std::vector<std::string>& names;           ///< Of the registers that the C++ has declared.
  const std::set<const gpu::Instruction*>& waits;  ///< See `places_to_wait`.
  size_t depth;                                    ///< Of the indentation.
};

/// What `list` defines is not visible afterwards. What it assigns to the C++'s variables is.
std::string ptx_block(const Surroundings& surroundings, std::span<const gpu::Instruction> list);

}  // namespace tilebound::cuda
