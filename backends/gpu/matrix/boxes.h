// Filling a stage through the copy engine.
//
// The engine gives zeros for what lies outside the tensor, but more slowly than it moves data, so a
// block that hangs far over an edge would hold up its round. Where the edge is the same in every
// trip, those zeros are still in a stage when it comes round again, and are not fetched twice.
#pragma once

#include "backends/gpu/matrix/movers.h"
#include "backends/gpu/recipe.h"

namespace tilebound::gpu::matrix {

/// Sets the feeds' `map` and `sliver`, and gives the maps. Unrolled loads
/// share one.
std::vector<TensorMap> plan_boxes(const Dataflow& dataflow, const Nesting& nesting,
                                  const Values& values, std::vector<Transfer>& feeds);

/// Whether the copy engine fetches every tile of the feed, where the launch has its tensor map.
bool is_always_boxed(const Dataflow& dataflow, const Transfer& feed);
/// Whether the copy engine fetches this tile of the feed: the launch has its tensor map, and the
/// mask leaves out only what lies outside the tensor. Any role can tell.
Register uses_engine(Block& block, Values& values, const Dataflow& dataflow, const Transfer& feed);

/// As `fill_stage`, where the feed `uses_engine`.
void copy_boxes(const Crew& crew, const Transfer& feed, const Stage& stage, Register fills);

}  // namespace tilebound::gpu::matrix
