// The loop in which a persistent hardware block goes through its share of the blocks.
#pragma once

#include "backends/gpu/matrix/pipeline.h"
#include "backends/gpu/values.h"

namespace tilebound::gpu::matrix {

/// How many neighbours along the second fastest range run together. Where each of the two fastest
/// ranges has an operand to itself, the blocks that run at one time should cover a square, and so
/// find their operands in the cache.
int choose_group(const Dataflow& dataflow, const ir::Op& block_loop, const Pipeline& pipeline);

/// The range in which one block mostly differs from the next.
inline int neighbours_range(const Pipeline& pipeline, int group) {
  return pipeline.schedule.order.at(group > 1 ? 1 : 0);
}

/// In the loop's body, defines the coordinates of the block, or leaves the loop. `round` is an i64
/// variable that starts as 0. Returns whether the blocks of the cluster differ in that range alone.
Register enter_next_block(ThreadBuilder& builder, Values& values, const ir::Op& block_loop,
                          const Pipeline& pipeline, int group, Register round);

}  // namespace tilebound::gpu::matrix
