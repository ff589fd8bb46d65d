// Lowering a kernel for a batch of launches at once.
//
// The author's code is evaluated once, for one *member*, and never sees the batch: its views leave
// out each tensor's leading axes. Each block loop gains a range for each batch axis, each access a
// position on those axes, and each scratch tensor a copy for each member. Members have the same
// sizes, so the top level is the same for all. The result is an ordinary lowered program, and
// nothing about it is taken on trust: that members stay apart is proved like any other race.
#pragma once

#include <span>

#include "runtime/ir/program.h"

namespace tilebound::language {

class Emitter;

/// With no axes, which is the default, it changes nothing.
class Batch {
 public:
  /// Notes that the leading axes of the newest tensor, a parameter, are these axes of the batch.
  void add_parameter(Emitter& emitter, std::vector<int> axes);
  /// Puts the batch's axes in front of those of the newest tensor, which is dense scratch.
  void widen_scratch(Emitter& emitter);
  /// How many leading axes of a tensor belong to the batch.
  int rank_of(int tensor) const { return static_cast<int>(axes_of(tensor).size()); }
  /// Whether the members of a parameter lie multiples of `bytes` apart.
  ir::Value keeps_alignment(Emitter& emitter, int tensor, int64_t bytes) const;

  /// Opens the region of a block loop, whose `grid` gains the batch's ranges. Those that a grid has
  /// no room for become loops inside the block. Returns the author's coordinates.
  std::vector<ir::Value> enter_block(Emitter& emitter, ir::Grid& grid);
  ir::Region leave_block(Emitter& emitter);
  /// Makes an access of the open block reach its own member.
  void place(Emitter& emitter, ir::Access& access) const;

 private:
  struct Axis {
    ir::Value length;
    ir::Range range;
    ir::Value coordinate;  ///< In the open block.
  };

  std::span<const int> axes_of(int tensor) const;

  std::vector<Axis> axes_;
  std::vector<std::vector<int>> axes_by_tensor_;
  size_t axes_in_grid_ = 0;
};

}  // namespace tilebound::language
