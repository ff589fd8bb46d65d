// From a proved program to an LLVM module.
#pragma once

#include <string>

#include "backends/cpu/isa.h"
#include "runtime/ir/program.h"

namespace tilebound::cpu {

/// Writes and optimises the functions that linkage.h describes. Returns the schedule report.
std::string generate(const ir::Program& program, const Isa& isa, llvm::Module& module);

}  // namespace tilebound::cpu
