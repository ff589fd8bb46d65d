// Stores packed rows that may start at any half byte, in aligned vectors.
#pragma once

#include "backends/gpu/access.h"

namespace tilebound::gpu {

/// Where a row starts in the middle of a byte, each run that a thread holds shares its first and
/// last bytes with other threads. So the tile goes through shared memory, and is dealt out again by
/// address: a thread takes an aligned vector, or one byte at an end of a row. Only a byte that the
/// end of one row shares with the start of another has two writers, and they take turns.
///
/// For an access that `is_stored_by_address`. Returns what was done, for the schedule report.
std::string store_by_address(Block& block, const ir::Access& access, const Addressing& addressing,
                             const MaskRegisters& mask, Tile tile);

}  // namespace tilebound::gpu
