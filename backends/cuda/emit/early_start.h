// Where a kernel that starts beside an earlier launch must wait for it.
#pragma once

#include <set>
#include <string_view>

#include "backends/gpu/thread_ir.h"

namespace tilebound::cuda {

inline constexpr std::string_view kAwaitEarlierLaunch =
    "griddepcontrol.wait; griddepcontrol.launch_dependents;";

/// With a wait ahead of each of these and one at the end, no thread reaches global memory or ends
/// before it has waited. They come as late as they can without lying in a block's own loops, so
/// that finding the first block overlaps the earlier launch too.
std::set<const gpu::Instruction*> places_to_wait(const gpu::Kernel& kernel);

}  // namespace tilebound::cuda
