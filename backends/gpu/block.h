// One block as one of its threads sees it: the state that every part of the lowering works on.
#pragma once

#include "backends/gpu/layout.h"
#include "backends/gpu/shared_memory.h"

namespace tilebound::gpu {

/// A lane's number along one axis: `varying + fixed`. The slots of a thread have the first in
/// common, so what is computed from it is computed once, and the second becomes an immediate.
struct Coordinate {
  Register varying;  ///< An i32.
  int64_t fixed = 0;
};
using Lane = std::vector<Coordinate>;

/// A value as a thread holds it. A scalar has one slot, and every thread is a replica.
struct Tile {
  Layout layout;
  Registers slots;
};

struct Block {
  Block(int threads, int wave_size)
      : threads(threads), wave_size(wave_size), shared(builder, threads, wave_size) {}

  Register value_of(Coordinate coordinate);
  /// Moves each bit `first` of the thread's number to bit `second`, and drops the others.
  Register gather_thread_bits(const std::vector<std::pair<int, int>>& moves);
  /// Whether this thread has none of the bits of `mask`: of a lane's replicas, the one that stores.
  Register is_first_among(int mask);
  Layout scalar_layout() const { return {{}, std::vector<LaneBit>(bits_for(threads))}; }

  int threads;
  int wave_size;
  ThreadBuilder builder;
  SharedMemory shared;
  Register thread;       ///< Its number in the block.
  Register shared_base;  ///< Where this block's shared memory starts.
  /// Where its threads form `Schedule::teams`, the number of this thread's, as an i32.
  Register team;
  /// Lanes crossed between threads in a trip that only one team runs, so the code is of no use.
  bool has_crossed_in_team = false;
  Register phase;  ///< Of the rotated layouts: below `kMaxPhase`.
};

inline constexpr int kMaxPhase = 32;

/// The lanes that the running thread holds in a layout.
class Lanes {
 public:
  Lanes(Block& block, const Layout& layout);

  const Layout& layout() const { return layout_; }
  const Slots& slots() const { return slots_; }
  Lane lane(size_t slot) const;
  /// The same, but before the front of a rotated row come negative lanes, and not the row's last.
  Lane unwrapped_lane(size_t slot) const;
  /// Whether the two can differ.
  bool may_wrap(size_t slot) const;
  /// False where the slot is surplus.
  Register exists(size_t slot) const;

 private:
  Block& block_;
  Layout layout_;
  Slots slots_;
  Registers varying_;
};

/// Whether `lane + count <= end`. Slots share the subtraction, and each takes one comparison.
Register ends_by(ThreadBuilder& builder, Coordinate lane, int64_t count, Register end);
/// Whether `first <= lane`, likewise.
Register starts_from(ThreadBuilder& builder, Coordinate lane, Register first);

/// Whether `first <= lane < first + length`, where `length` is a power of two that divides `first`.
/// The lane, whose two parts share no bit, then counts from `first`.
Register enter_part(ThreadBuilder& builder, Coordinate& lane, int64_t first, int64_t length);

/// The lane of the operand that `op`, which `moves_lanes`, puts at `lane` of its result.
Lane source_lane(Block& block, const ir::Op& op, const ir::Shape& operand, const ir::Shape& result,
                 const Lane& lane);

Registers pick(const Registers& slots, const std::vector<size_t>& run);

}  // namespace tilebound::gpu
