// A tile in shared memory: how lanes get from one thread to another.
#pragma once

#include "backends/gpu/block.h"

namespace tilebound::gpu {

class SharedTile {
 public:
  /// Its rows lie along `inner_axis`.
  SharedTile(Block& block, ir::DType dtype, ir::Shape shape, int inner_axis);

  /// Permutes each row, by a map that is linear over GF(2), so that a wave that reads across the
  /// rows in `reader` meets different banks. Runs of `run` lanes stay whole. It then takes only
  /// lanes of linear layouts, whose two parts share no bit.
  void swizzle_for(const Layout& reader, int64_t run);

  int64_t bytes() const;
  /// Puts it at an offset that `SharedMemory::reserve` gave.
  void place(int64_t offset) { offset_ = offset; }
  /// The most lanes of `layout` that one access moves.
  int64_t run_in(const Layout& layout) const;

  /// The first replica of each lane writes it, `shift` lanes further along `axis`. A tile that is
  /// longer than this one along an outer `axis` gives only the part that then lies inside.
  void write(const Tile& tile, int axis = 0, int64_t shift = 0);
  /// Gives 0 unless `when`.
  Registers read(const Lane& first, size_t count, Register when);
  Tile read(const Layout& layout);

 private:
  /// Where a lane has the bit `from`, its place in the row flips bit `to`.
  struct Flip {
    LaneBit from;
    int to = 0;
  };

  Instruction access_at(const Lane& lane, Register when);
  /// Fills the slots of the runs that can be read in vectors.
  void read_rotated_runs(const Lanes& lanes, Tile& tile);

  Block& block_;
  ir::DType dtype_;
  ir::Shape shape_;
  int inner_axis_;
  int64_t row_length_ = 1;
  int64_t longest_run_;
  std::vector<Flip> flips_;
  int64_t offset_ = 0;
};

/// Writes `tile` to shared memory of its own, and waits until every thread may read it.
SharedTile share(Block& block, const Tile& tile);

/// Goes through shared memory even if the layouts are equal, which gives every replica the value
/// of the first.
Tile redistribute(Block& block, const Tile& tile, const Layout& layout);

/// The lanes that `sum_over_teams` can read at once.
inline constexpr int kRunOfTeamSums = 4;
/// Adds up what the `teams` hold as `tile`, in their order. `layout` is linear.
Tile sum_over_teams(Block& block, Tile tile, int teams, const Layout& layout);

/// The lowering of `Take`, `Concat`, and of each op that `moves_lanes` of a held tile.
Tile take(Block& block, const Tile& tile, const Tile& lanes, int axis);
Tile concatenate(Block& block, const Tile& first, const Tile& second, int axis,
                 const Layout& result);
Tile move_lanes(Block& block, const ir::Op& op, const Tile& operand, const Layout& result);

}  // namespace tilebound::gpu
