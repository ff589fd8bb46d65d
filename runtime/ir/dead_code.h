#pragma once

#include "runtime/ir/program.h"

namespace tilebound::ir {

/// Removes the ops, carried values and results that no effect depends on. Loads are no effect.
/// The top level's arguments and yields stay, as do the tensors' lengths and strides.
void remove_dead_code(Program& program);

}  // namespace tilebound::ir
