// A mask, as tests on the slots of one thread.
#pragma once

#include "backends/gpu/block.h"

namespace tilebound::gpu {

/// An `ir::Mask` whose values are in registers.
struct MaskRegisters {
  struct Interval {
    Register first;  ///< Both are i32.
    Register end;
    int64_t multiple = 1;
  };

  Register guard;
  /// One for each axis. Where the mask has none it is the whole extent, which leaves out surplus.
  std::vector<Interval> intervals;
  Registers lanes;  ///< By slot; empty if the mask has no such tile.
};

using Run = std::vector<size_t>;

/// Tests runs of slots along one axis, so that only a run on an edge is tested lane by lane.
class Presence {
 public:
  Presence(Block& block, const Lanes& lanes, MaskRegisters mask, int axis)
      : builder_(block.builder), lanes_(lanes), mask_(std::move(mask)), axis_(axis) {}

  Register of(size_t slot) const;
  /// Whether some of its lanes could be present while others are not.
  bool may_split(const Run& run) const;
  /// False if, in this very block, the mask splits no aligned run of `length` lanes.
  Register may_split_any(int64_t length) const;
  /// True only if its lanes are consecutive and present, and so are `before` lanes before it and
  /// `after` lanes after it. Those are i32, or none for 0; with them the mask may have no `lanes`.
  Register covers(const Run& run, Register before = {}, Register after = {}) const;
  /// False only if none of its lanes is present.
  Register may_touch(const Run& run) const;
  bool has_lanes() const { return !mask_.lanes.empty(); }

  /// The length of the runs that `with_filler` is best given.
  int64_t run_to_test() const;
  /// Gives `use` of the run's `slots`, with `filler` in those that are not present.
  Registers with_filler(const Run& run, const Registers& slots, Register filler,
                        const std::function<Registers(const Registers&)>& use) const;

 private:
  /// The guard, and the intervals of every axis but the run's.
  Register row_test(const Lane& lane) const;
  Register within(Coordinate lane, const MaskRegisters::Interval& interval) const;

  ThreadBuilder& builder_;
  const Lanes& lanes_;
  MaskRegisters mask_;
  int axis_;
};

/// The lowering of `Pad`.
Tile pad(Block& block, const Tile& tile, MaskRegisters mask, Register filler);

}  // namespace tilebound::gpu
