// The reference for every other backend: it runs a proved program one block, one op and one lane at
// a time, and believes nothing that the plan claims.
#pragma once

#include "plugins/sdk/backend.h"
#include "runtime/ir/program.h"

namespace tilebound::debug {

/// Returns the first fault, or one whose site is 0; no block starts after it.
/// Throws `fault` where two blocks or lanes meet, and `internal` where the plan is wrong.
sdk::Fault interpret(const ir::Program& program, const sdk::Launch& launch);

}  // namespace tilebound::debug
