#pragma once

#include "runtime/ir/program.h"

namespace tilebound::plan {

/// A scalar read from outside its tensor is 0. This adds the `Check` that makes it a fault where it
/// reaches a subscript or a slice's bound. The accesses' sides must be decided.
ir::Program check_stray_scalars(ir::Program program);

}  // namespace tilebound::plan
