// Lowers the ops of one block loop.
#pragma once

#include <string>

#include "backends/gpu/values.h"

namespace tilebound::gpu {

/// The block's coordinates must be defined. Returns the lines for the schedule report.
std::string lower_body(Block& block, Values& values, const Dataflow& dataflow,
                       const Schedule& schedule, const ir::Region& body);

}  // namespace tilebound::gpu
