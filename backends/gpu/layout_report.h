// The stage "layouts": which thread holds each lane of each access, as JSON.
#pragma once

#include <map>
#include <string>

#include "backends/gpu/schedule.h"

namespace tilebound::gpu {

/// An access that another role makes for the threads.
struct Delegation {
  bool is_held = true;  ///< Otherwise no thread ever has its lanes.
  std::string note;
};

/// A line for each access of a tile in `body`, which starts with a comma.
std::string report_layouts(const Dataflow& dataflow, const ir::Region& body,
                           const Schedule& schedule,
                           const std::map<const ir::Op*, Delegation>& delegations = {});

/// Makes one array of such lines.
std::string join_layouts(const std::string& lines);

}  // namespace tilebound::gpu
