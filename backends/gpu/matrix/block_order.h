// The loop in which a persistent hardware block goes through its share of the blocks.
#pragma once

#include "backends/gpu/matrix/pipeline.h"
#include "backends/gpu/values.h"

namespace tilebound::gpu::matrix {

/// The most neighbours along the second fastest range that run together. Where each of the two
/// fastest ranges has an operand to itself, the blocks that run at one time should cover a square,
/// and so find their operands in the cache.
int choose_group(const Dataflow& dataflow, const ir::Op& block_loop, const Pipeline& pipeline);

/// The range in which one block mostly differs from the next.
inline int neighbours_range(const Pipeline& pipeline, int group) {
  return pipeline.schedule.order.at(group > 1 ? 1 : 0);
}

class BlockOrder {
 public:
  /// Computes what all rounds have in common, so it belongs ahead of the roles.
  BlockOrder(ThreadBuilder& builder, Values& values, const ir::Op& block_loop,
             const Pipeline& pipeline, int group);

  /// In the loop's body, defines the coordinates of the block, or leaves the loop. `round` is an
  /// i64 variable that starts as 0.
  Task enter_next(Register round) const;

 private:
  /// The blocks that differ in the neighbours' range alone, and one's place among them.
  struct Run {
    Register length;
    Register place;
  };

  Register deal(Register round) const;
  Register even_height() const;
  void set_edge_aside();
  Run define_coordinates(Register number, Register is_edge) const;
  Register is_abreast(Register number, Run run) const;

  ThreadBuilder& builder_;
  Values& values_;
  const ir::Op& block_loop_;
  const Pipeline& pipeline_;
  int group_;
  // All are u64.
  Registers counts_;      ///< From the fastest range on, without the edge.
  Register edge_blocks_;  ///< Those of its last trip, where each is a single part.
  Register height_;       ///< Of every group but the last.
  Register blocks_;
  Register whole_blocks_;  ///< The others are cut into parts.
};

}  // namespace tilebound::gpu::matrix
