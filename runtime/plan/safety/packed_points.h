// Lets neighbouring points store to the two halves of a byte.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::plan {

/// Whether `stage_packed_points` takes over the loop's stores to this storage, so that its points
/// may share bytes. `accesses` are all of the loop's to that storage.
bool is_staged(const ir::Program& program, const ir::Op& loop,
               const std::vector<const ir::Op*>& accesses);

/// For a checked program that is free of races on elements, before its barriers are placed.
ir::Program stage_packed_points(ir::Program program);

}  // namespace tilebound::plan
