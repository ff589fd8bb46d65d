// Lowers a block loop whose products run on the tensor cores.
#pragma once

#include <string>

#include "backends/gpu/dataflow.h"
#include "backends/gpu/recipe.h"
#include "backends/gpu/target.h"
#include "backends/gpu/thread_ir.h"

namespace tilebound::gpu::matrix {

struct Verdict {
  bool uses_tensor_cores = false;
  std::string report;  ///< A line for each `Dot` that does not use them, with the reason.
};

Verdict examine(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target);

struct LoweredLoop {
  Kernel kernel;
  Recipe recipe;  ///< Its slots are all that a `Parameter` may name, and `uses_faults` is unset.
  std::string report;
  std::string layouts;  ///< From `report_layouts`.
};

/// For a block loop that `uses_tensor_cores`. Throws `limit` where even one stage is too much.
LoweredLoop lower_loop(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target,
                       bool follows_fault_site);

}  // namespace tilebound::gpu::matrix
