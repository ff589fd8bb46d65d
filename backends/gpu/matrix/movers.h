// The code of the roles that only move data: loaders and storers.
#pragma once

#include "backends/gpu/matrix/ring.h"
#include "backends/gpu/matrix/rows.h"

namespace tilebound::gpu::matrix {

/// Of f32 values, for a product that will read only their top bits from shared memory.
Registers with_quiet_nans(ThreadBuilder& builder, Registers values);

/// Starts the copies that fill `stage`, which hand it over when they end: boxes for
/// the copy engine where it `uses_engine`, and else a chunk at a time. `fills` is an i32 that
/// counts those of this feed in this block so far, at least up to its stages.
void fill_stage(const Crew& crew, const Transfer& feed, const Stage& stage, Register fills);

/// Stores the tile in `stage`. Every row moves in vectors that are aligned in the tensor, wherever
/// it starts, and only what is left at its two ends moves lane by lane.
void empty_stage(const Crew& crew, const Transfer& drain, const Stage& stage);

}  // namespace tilebound::gpu::matrix
