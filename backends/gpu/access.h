// Loads, stores and atomics on tensors.
#pragma once

#include <string>

#include "backends/gpu/presence.h"

namespace tilebound::gpu {

/// A lane's address is `base + sum(lane[axis] * steps[axis]) + offsets[slot]`. All are i64 bytes.
struct Addressing {
  Register base;
  Registers steps;
  Registers offsets;  ///< From index tiles; empty where there are none.
};

/// The first half of `words`, after dropping `skew` bytes, a multiple of `element_bytes`, from the
/// front.
Registers drop_bytes(ThreadBuilder& builder, Registers words, Register skew, int element_bytes);

/// Moves a thread's lanes in the widest runs that are aligned, and never a byte outside the mask.
///
/// A run is moved at once where all of it is present, and lane by lane in a branch where an edge
/// cuts it. Where the alignment of a long row is unknown, its *skew* is found at run time: the
/// bytes by which the runs lie past an aligned address. A rotated layout makes that 0 for the row
/// that it was rotated for, and for those that lie like it. Any other row is loaded as two aligned
/// vectors that are shifted together, or stored lane by lane.
class AccessLowering {
 public:
  AccessLowering(Block& block, const ir::Op& op, ir::DType dtype, const Layout& layout,
                 Addressing addressing, MaskRegisters mask);

  Tile load(bool is_read_only);
  void store(const Tile& tile);
  /// Only the first replica of each lane gets the old value.
  Tile atomic(const std::vector<Tile>& operands);

  /// What was done and why, for the schedule report.
  std::string describe() const;

 private:
  Instruction access_at(size_t slot, const Lane& lane, Register when);
  Instruction access_to_lane(const Run& run, size_t k, Register when);
  Instruction access_to_run(const Run& run, Register when);
  Register skew();
  Register is_whole(const Run& run);
  void on_edge(const Run& run, Register is_whole, const ThreadBuilder::Body& body);
  void write(Instruction access, const Registers& values);
  void shift_into_place(const std::vector<Registers>& loaded, const Registers& are_whole);

  Block& block_;
  ThreadBuilder& builder_;
  const ir::Op& op_;
  const ir::Access& access_;
  ir::DType dtype_;
  Addressing addressing_;
  Lanes lanes_;
  Presence presence_;
  bool is_read_only_ = false;
  bool finds_skew_ = false;
  int64_t run_bytes_;
  std::vector<Run> runs_;
};

}  // namespace tilebound::gpu
