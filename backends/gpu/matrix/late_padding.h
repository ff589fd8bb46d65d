// Moves the padding of whole rows from ahead of a fold along them to after it.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::gpu::matrix {

/// A row of identities folds to the identity, so an edge across the rows can be applied to the few
/// results and not to the many lanes. In a loop round a product that edge is the same in every
/// trip, and would keep the last block of rows from ever having an interior one.
void pad_after_folds(ir::Program& program);

}  // namespace tilebound::gpu::matrix
