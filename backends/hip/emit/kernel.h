#pragma once

#include <string>

#include "backends/gpu/recipe.h"
#include "backends/gpu/target.h"
#include "backends/gpu/thread_ir.h"
#include "backends/hip/emit/registers.h"
#include "backends/llvm/module.h"

namespace tilebound::hip {

bool prints(const gpu::Kernel& kernel);

/// Adds the kernel to `module`, with the arguments that `Entry` describes. One that `is_long`
/// is cut into parts, and must be `Thrifty`.
void add_kernel(llvm::Module& module, const std::string& name, const gpu::Kernel& kernel,
                const gpu::Recipe& recipe, const gpu::Target& target, Upkeep upkeep);

}  // namespace tilebound::hip
