// The obligations of a checked program other than its bounds.
#pragma once

#include <memory>

#include "runtime/plan/safety/launch_checks.h"

namespace tilebound::plan {

/// Proves that no `Index` is wrong, that each `Require` inside a block holds and that nothing
/// races, and returns what has to wait for the sizes. Throws where no launch could be safe, or
/// where safety depends on the tensors' contents.
std::shared_ptr<const LaunchChecks> prove_safety(const ir::Program& program);

/// Adds a `Barrier` between any two accesses of a block that may conflict.
void place_barriers(ir::Program& program);

}  // namespace tilebound::plan
