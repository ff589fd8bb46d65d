// Lets the hardware blocks of a cluster fetch a tile once for all of them.
//
// A cluster takes neighbours in the order of the blocks. Mostly they differ in one coordinate only,
// and are then *abreast*: a feed that does not depend on that coordinate is the same tile for all,
// so each fetches a part and multicasts it. Such a stage is free only when the readers of every
// block have given it back. The blocks therefore go round that ring in step, abreast or not, and
// whether and how often the feed happens may depend on no coordinate at all. Only pairs can have
// an odd number of blocks; the last one's readers then give its stages back in the name of both.
#pragma once

#include "backends/gpu/matrix/pipeline.h"

namespace tilebound::gpu::matrix {

/// Sets `cluster` and the feeds' `sharers`. Where blocks run in groups, it may swap the two fastest
/// ranges, so that neighbours share the larger tile. Returns why the blocks run singly, if the
/// block loop asked for more.
std::string plan_cluster(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                         const Target& target, int group, Pipeline& pipeline);

/// What the block loop asks for, by `cluster` or by `shares_tiles`.
inline int wanted_cluster(const ir::Grid& grid) { return grid.shares_tiles ? 2 : grid.cluster; }

/// Both are i32. The size is the planned one, or 1 where the device takes no cluster; the rank then
/// means nothing.
Register cluster_size(ThreadBuilder& builder);
Register cluster_rank(ThreadBuilder& builder, int planned_size);

}  // namespace tilebound::gpu::matrix
