// The ops that speak to the host: faults and prints.
#pragma once

#include "backends/cpu/block.h"

namespace tilebound::cpu {

/// A `Check` or a `Report`, in the block that has these coordinates.
void emit_fault(Block& block, const ir::Op& op, Val run, const std::vector<ir::Value>& coordinates);

void emit_print(Block& block, const ir::Op& op);

}  // namespace tilebound::cpu
