// Plans what follows a block's last product, during which its tensor cores are idle.
#pragma once

#include "backends/gpu/matrix/pipeline.h"

namespace tilebound::gpu::matrix {

/// Sets the pipeline's `epilogues`, `refills` and `has_idle_barriers`, once it has its drains.
void plan_epilogues(const Dataflow& dataflow, const Nesting& nesting, const Target& target,
                    int64_t most_refills, Pipeline& pipeline);

}  // namespace tilebound::gpu::matrix
