// The ops that combine lanes along an axis.
#pragma once

#include "backends/gpu/presence.h"

namespace tilebound::gpu {

/// Folds the lanes of `mask`. The result has the layout `without_axis`, and all replicas have the
/// very same bits.
Tile reduce(Block& block, const Tile& tile, MaskRegisters mask, const ir::Fold& fold);

/// The tile must not be rotated. The result has its layout.
Tile scan(Block& block, const Tile& tile, const ir::Fold& fold);

/// `addend + a @ b` in the addend's layout, by multiply-adds on operands in shared memory.
Tile dot(Block& block, const Tile& a, const Tile& b, const Tile& addend);

}  // namespace tilebound::gpu
