// A proved program as C.
#pragma once

#include "plugins/abi/tilebound_plugin.h"
#include "runtime/ir/program.h"

namespace example {

/// Runs the block loops, and stops at the end of the first block that faults.
using Entry = void(const uint64_t* slots, void* workspace, tb_plugin_fault* fault);
inline constexpr const char* kEntryName = "launch";
/// A `size_t`.
inline constexpr const char* kWorkspaceSizeName = "workspace_size";

/// Throws `target` for what this backend lacks.
std::string print_c(const tilebound::ir::Program& program);

}  // namespace example
