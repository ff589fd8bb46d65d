// Starts the loads of an epilogue's vectors ahead of the product's loop.
#pragma once

#include "backends/gpu/target.h"
#include "runtime/ir/program.h"

namespace tilebound::gpu::matrix {

/// Nothing else runs while the threads wait for a bias, and a loop round a `GroupProduct` of two
/// loads has registers to spare for it. An epilogue with a transcendental function needs those
/// itself.
void load_vectors_early(ir::Program& program, const Target& target);

}  // namespace tilebound::gpu::matrix
