// Walks a block's body in order, and emits its control flow.
#pragma once

#include "backends/cpu/block.h"

namespace tilebound::cpu {

/// Emits one block of `block_loop`, whose coordinates are defined and whose step is the current
/// one.
void emit_body(Block& block, const ir::Op& block_loop, Val run);

}  // namespace tilebound::cpu
