// Loads, stores and atomics on tensors.
#pragma once

#include <string>

#include "backends/gpu/presence.h"
#include "backends/gpu/shared_tensors.h"

namespace tilebound::gpu {

/// A lane's address is `base + sum(lane[axis] * steps[axis]) + offsets[slot]`. All are i64, and
/// count bytes, or half bytes where the elements are packed.
struct Addressing {
  Register base;
  Registers steps;
  Registers offsets;                  ///< From index tiles; empty where there are none.
  std::optional<SharedPlace> shared;  ///< For a shared tensor, whose addresses count from 0.
};

/// All but the last of `words`, after dropping `bits`, an i32 below 32, from the front.
Registers drop_bits(ThreadBuilder& builder, Registers words, Register bits);
/// The first half of `words`, after dropping `skew` bytes, a multiple of `element_bytes`, from the
/// front. Where that is 0, the elements and the skew are half bytes.
Registers drop_bytes(ThreadBuilder& builder, Registers words, Register skew, int element_bytes);

/// Moves a thread's lanes in the widest runs that are aligned, and never a byte outside the mask.
///
/// A run is moved at once where all of it is present, and lane by lane in a branch where an edge
/// cuts it. Where the alignment of a long row is unknown, its *skew* is found at run time: the
/// bytes, or half bytes, by which the runs lie past an aligned address. A rotated layout makes that
/// 0 for the row that it was rotated for, and for those that lie like it. Any other row is loaded
/// as two aligned vectors that are shifted together, or stored lane by lane.
///
/// Half a byte is stored by reading the byte and writing it back, so each byte must have one writer
/// at a time. Where runs are whole bytes, a thread owns those that it writes. Otherwise the block
/// stores all the low halves, and after a barrier all the high ones.
class AccessLowering {
 public:
  AccessLowering(Block& block, const ir::Op& op, const ir::Tensor& tensor, const Layout& layout,
                 Addressing addressing, MaskRegisters mask);

  Tile load(bool is_read_only);
  void store(const Tile& tile);
  /// Only the first replica of each lane gets the old value.
  Tile atomic(const std::vector<Tile>& operands);

  /// What was done and why, for the schedule report.
  std::string describe() const;

 private:
  struct Place {
    Register address;
    int64_t immediate = 0;
  };

  Place place_of(size_t slot, const Lane& lane);
  Instruction access_at(Place place, Register when);
  /// The u32 bits by which a packed element lies above the bottom of its byte.
  Register shift_in_byte(size_t slot);
  Register load_lane(size_t slot, Register when);
  void store_lane(size_t slot, Register value, Register when);
  void store_halves_in_turn(const Tile& tile, Register is_writer);
  Instruction access_to_run(const Run& run, Register when);
  Register skew();
  Register is_whole(const Run& run);
  /// One test that spares most blocks a branch for each of many runs.
  Register may_cut_runs();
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
  int64_t run_bytes_;  ///< 0 for single packed elements.
  std::vector<Run> runs_;
};

}  // namespace tilebound::gpu
