// From hardware blocks and threads to the blocks of a block loop.
#pragma once

#include "backends/gpu/recipe.h"
#include "backends/gpu/schedule.h"
#include "backends/gpu/values.h"

namespace tilebound::gpu {

/// Numbers the thread in its block, ends it if it is past the grid, defines the block's
/// coordinates, and fills in the recipe's counts.
void enter_block(Block& block, Values& values, const ir::Op& block_loop, const Schedule& schedule,
                 int64_t shared_stride, Recipe& recipe);

/// The first lines of the schedule report. `hints` says why those of a pipeline go unused.
std::string describe_grid(const ir::Op& block_loop, const Schedule& schedule, const Recipe& recipe,
                          std::string_view hints);

}  // namespace tilebound::gpu
