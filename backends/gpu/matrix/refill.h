// A matrix that an epilogue loads, such as a residual, on its way through the stage of a drain.
//
// That stage is empty for most of a block. So the storers, having emptied it, copy the next block's
// matrix there, and the computing threads put each result where they found its lane.
//
// Only aligned chunks can be copied without passing through registers. So a row that starts
// anywhere lies rotated: from its first aligned lane on, with the lanes before that at its end.
#pragma once

#include "backends/gpu/matrix/ring.h"
#include "backends/gpu/matrix/rows.h"

namespace tilebound::gpu::matrix {

/// For the storers. Starts the copies that fill `stage`, which hand it over when they end.
void refill_stage(const Crew& crew, const Transfer& refill, const Stage& stage);

/// For the computing threads, who may then overwrite the stage.
Tile read_refill(const Crew& crew, const Transfer& refill, const Stage& stage,
                 const Layout& layout);

}  // namespace tilebound::gpu::matrix
