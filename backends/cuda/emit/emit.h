// Prints thread IR as CUDA C++ that includes no header.
#pragma once

#include <string>

#include "backends/gpu/lower.h"

namespace tilebound::cuda {

/// The limits of an architecture, given by its number. It `is_specific` with the suffix of sm_90a.
gpu::Target target_for(int architecture, bool is_specific = false);

/// Whether every kernel of a program but the first waits by itself for those before it, so that it
/// may be started while they still run.
inline bool starts_early(int architecture) { return architecture >= 90; }
/// Whether the only kernel of a program also does so beside whatever precedes its launch, and sets
/// up its signals meanwhile. Smaller blocks would crowd onto the first multiprocessors to be free.
inline bool overlaps_earlier_launch(const gpu::Recipe& recipe) {
  return recipe.is_persistent && recipe.threads == 3 * gpu::kWaveGroupThreads;
}

/// Compile it with `--std=c++17`. Shared memory is dynamic, and hardware blocks have one axis.
/// The parameters of a kernel take 8 bytes each:
///   - the recipe's `slots`;
///   - the three origins of the `gpu::GridPart`;
///   - where the recipe `uses_faults`: the address of the fault record, in host-visible memory; the
///     address of a u32 in device memory, which is 0 until a fault claims the record and which the
///     host clears when it collects one; and a tag that is copied into the record;
///   - where it has `tensor_maps`: a mask, whose bit `k` says that map `k` `is_mappable`.
/// The maps come ahead of all these, as the driver encodes them: 128 bytes each, aligned to 64.
std::string emit_source(const ir::Program& program, const gpu::Lowered& lowered, int architecture);

}  // namespace tilebound::cuda
