#pragma once

#include "runtime/ir/program.h"

namespace tilebound::plan {

/// Moves the top level's tiles into the block loops, and turns each index tile that steps evenly
/// along one axis, such as `255 - arange(256)`, into the slice that it is.
ir::Program normalize(ir::Program program);

}  // namespace tilebound::plan
