// Lets the hardware blocks of a cluster fetch a tile once for all of them.
//
// A cluster takes neighbours in the order of the blocks. Mostly they differ in one coordinate only,
// and are then *abreast*: a feed that does not depend on that coordinate is the same tile for all,
// so each fetches a part and multicasts it. Such a stage is free only when the readers of every
// block have given it back. The blocks therefore go round that ring in step, abreast or not, and
// whether and how often the feed happens may depend on no coordinate at all.
#pragma once

#include "backends/gpu/matrix/pipeline.h"

namespace tilebound::gpu::matrix {

/// Sets `cluster` and the feeds' `sharers`, where neighbours differ in `range`. Returns why the
/// blocks run singly, if `cluster=` asked for more.
std::string plan_cluster(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                         const Target& target, int range, Pipeline& pipeline);

/// Both are i32.
Register cluster_size(ThreadBuilder& builder);
Register cluster_rank(ThreadBuilder& builder);

}  // namespace tilebound::gpu::matrix
