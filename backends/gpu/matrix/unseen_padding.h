// Drops the padding of lanes that no store keeps.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::gpu::matrix {

/// Attention pads its absent queries in every trip, for folds whose results in those rows are never
/// stored. Going back from the stores finds, for each tile, the intervals outside which its lanes
/// reach no effect, and a `Pad` then need not test for those.
void drop_unseen_padding(ir::Program& program);

}  // namespace tilebound::gpu::matrix
