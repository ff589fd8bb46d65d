#pragma once

#include "backends/debug/values.h"

namespace tilebound::debug {

/// Computes the result of an op for which `ir::is_pure` holds, one lane at a time.
void evaluate_pure(const ir::Op& op, Values& values);

}  // namespace tilebound::debug
