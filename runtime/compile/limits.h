// What bounds the arrays that a launch keeps on the stack.
#pragma once

#include "runtime/ir/scalar_program.h"
#include "runtime/language/limits.h"

namespace tilebound::compile {

using language::kMaxParameters;
inline constexpr size_t kMaxScratchTensors = 32;
inline constexpr size_t kMaxTensors = kMaxParameters + kMaxScratchTensors;
/// A tensor gives its address, lengths and strides.
inline constexpr size_t kMaxInputs = kMaxParameters * (1 + 2 * ir::kMaxRank);
/// Scalars that the host computes for one launch.
inline constexpr size_t kMaxHostValues = ir::ScalarProgram::kMaxRegisters;

/// Block loops with a product past this many keep their tiles.
inline constexpr size_t kMaxRetiledLoops = 4;

/// Past this many variants of one specialisation, launches share the more general ones.
inline constexpr size_t kMaxVariants = 32;

}  // namespace tilebound::compile
