// A product whose sums go round loops that do nothing else with them, as a matmul's do.
//
// Such sums stay in one set of registers from the first trip to the last. And a column of them
// depends on no other, so the block can be cut into *parts* of its columns, which different
// hardware blocks run. That is for the last round, in which most hardware blocks might otherwise be
// idle.
//
// A part fetches and multiplies only its own columns, in the first of the sums' registers. After
// the loops it repeats them across the tile, which makes the lanes of its columns right wherever
// those lie. The rest of the block runs as ever, and the storers leave the other columns out.
#pragma once

#include "backends/gpu/matrix/pipeline.h"
#include "backends/gpu/values.h"

namespace tilebound::gpu::matrix {

/// The longest row of a panel holds this many 16-bit lanes.
inline constexpr int64_t kPartColumns = 64;

/// One for each `Dot` of the block.
std::vector<Accumulation> find_accumulations(const Nesting& nesting);

/// Sets the pipeline's `accumulation`, `parts` and `has_edge_parts`, and the transfers'
/// `parted_axis`.
void plan_accumulation(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                       Pipeline& pipeline);

/// The sums, as the computing threads hold them.
class Accumulator {
 public:
  /// Ahead of the outermost loop.
  Accumulator(Block& block, Values& values, const Pipeline& pipeline, const Task& task);

  void add(const GroupProduct& product, const Operand& a, const PanelTile& b);
  /// After that loop, defines its result.
  void finish();

 private:
  /// The slot that has the lane of `slot` in a part.
  size_t in_part(size_t slot) const;

  Block& block_;
  Values& values_;
  const Accumulation& plan_;
  const ProductPlan& product_;
  Task task_;
  Registers sums_;
};

}  // namespace tilebound::gpu::matrix
