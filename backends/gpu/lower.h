// From a proved program to thread IR.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/recipe.h"
#include "backends/gpu/target.h"
#include "backends/gpu/thread_ir.h"

namespace tilebound::gpu {

struct Lowered {
  /// One of each for every block loop, in the order in which they run.
  std::vector<Kernel> kernels;
  std::vector<Recipe> recipes;
  std::string report;   ///< The schedule, in lines of text.
  std::string layouts;  ///< The text of the stage of that name.
};

/// Throws `limit` where a tile, the threads or the shared memory are past what `target` has.
Lowered lower(const ir::Program& program, const Target& target);

}  // namespace tilebound::gpu
