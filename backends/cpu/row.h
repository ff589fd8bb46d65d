// Evaluates lazy tiles along one row of a loop nest.
//
// A row is written in two phases. *Opening* a tile emits, ahead of the innermost loop, whatever is
// the same in all of the row's lanes, and narrows the row's *interior* to the lanes that pass the
// intervals of every mask in the expression. Then `at` emits the rest, once for each kind of chunk:
// in the interior with no tests, and elsewhere with all of them.
#pragma once

#include <deque>
#include <optional>

#include "backends/cpu/moves.h"

namespace tilebound::cpu {

/// At position `p` of the row, the lane along one axis is `base + step * p`.
struct Index {
  Val base;
  int64_t step = 0;
};
/// One index for each axis of a tile. At most one has a step.
using Place = std::vector<Index>;

/// Consecutive positions of a row, computed as one vector.
struct Chunk {
  Val position;
  int width = 1;
  bool is_interior = true;
  Val active;  ///< The lanes before the row's end. Absent in the interior.
  std::map<const void*, Val> computed;
};

/// One tile's lanes along the row.
struct Lanes {
  Val uniform;  ///< Their value, where all have the same.
  std::function<Val(Chunk&)> compute;
  /// Where they are the i64 values `ramp_start + ramp_step * p`, which as indices need no gather.
  Val ramp_start;
  Val ramp_step;

  /// A vector of the chunk's width, or a scalar where they are uniform.
  Val at(Chunk& chunk) const;
  Val vector_at(Chunk& chunk) const { return splat(at(chunk), chunk.width); }
};

/// Where an access or a buffer has the row's lanes.
struct Path {
  Element element;
  Val start;
  Val stride;
  std::vector<std::pair<const Lanes*, Val>> gathered;  ///< Index tiles, each with its stride.
  Val ahead;  ///< Where present, the interior prefetches the lanes this many elements further on.

  Addresses at(Chunk& chunk) const;
};

/// A mask along the row. Any part may be absent.
struct Test {
  Val uniform;
  Val first;
  Val end;
  const Lanes* lanes = nullptr;

  /// Absent where every lane passes.
  Val at(Chunk& chunk) const;
};

class Row {
 public:
  explicit Row(Block& block) : block_(block) {}

  const Lanes& open(ir::Value value, const Place& place);
  const Lanes& open(const Buffer& buffer, const Place& place);
  Path open(const ir::Access& access, const Place& place);
  Test open(const ir::Mask& mask, const Place& place);
  Path path(const Buffer& buffer, const Place& place);
  /// Computes the result of `op` from its operands.
  const Lanes& open_lazy(const ir::Op& op, const Place& place);

  /// Writes the chunk's active lanes.
  void write(const Path& buffer, Val stored, Chunk& chunk);

  /// A side that no mask narrows is absent.
  const Span& interior() const { return interior_; }
  /// Of one vector of everything that was opened.
  int cost() const { return cost_; }
  /// Whether some access has no masked instruction.
  bool moves_edges_by_lane() const { return moves_edges_by_lane_; }

 private:
  const Lanes& keep(Lanes lanes) { return kept_.emplace_back(std::move(lanes)); }
  const Lanes& keep(const Place& place, std::function<Val(Chunk&)> compute);

  const Lanes& open_arange(const Index& index);
  const Lanes& open_elementwise(const ir::Op& op, const Place& place);
  const Lanes& open_moved(const ir::Op& op, const Place& place);
  const Lanes& open_take(const ir::Op& op, const Place& place);
  const Lanes& open_pad(const ir::Op& op, const Place& place);
  const Lanes& open_load(const ir::Op& op, const Place& place);

  Block& block_;
  std::deque<Lanes> kept_;
  std::map<std::vector<int64_t>, const Lanes*> opened_;
  Span interior_;
  int cost_ = 0;
  bool moves_edges_by_lane_ = false;
};

/// The only chunk of a row in which no index has a step.
Chunk single_lane(llvm::Function& code);

/// The chunk's positions. Tiles are small enough for i32.
Val positions(const Chunk& chunk);

}  // namespace tilebound::cpu
