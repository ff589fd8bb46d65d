// Lowers the ops of one block loop.
#pragma once

#include <string>

#include "backends/gpu/values.h"

namespace tilebound::gpu {

/// The part that some of a block's threads play in it. This one plays it all, in the plain way.
class Role {
 public:
  virtual ~Role() = default;

  /// Returns true if it has dealt with `op`, and may then add to the schedule report in `note`.
  virtual bool lower(const ir::Op& /*op*/, std::string& /*note*/) { return false; }
  /// Follows each op, whoever lowered it.
  virtual void finish(const ir::Op& /*op*/) {}
  /// Comes ahead of a counted loop, and gives the register that its trips are counted against.
  virtual Register trip_count(Register count) { return count; }
  /// `trip` lowers the region of `loop`, whose arguments are defined, and may be called again.
  virtual void lower_trip(const ir::Op& /*loop*/, const ThreadBuilder::Body& trip) { trip(); }
};

/// The block's coordinates must be defined. Returns the lines for the schedule report.
std::string lower_body(Block& block, Values& values, const Dataflow& dataflow,
                       const Schedule& schedule, const ir::Region& body, Role&& role = {});

}  // namespace tilebound::gpu
