#pragma once

#include <map>

#include "runtime/ir/program.h"

namespace tilebound::ir {

/// How often `region`, and the regions in it, use each value: as an operand, a yield or a `leave`.
std::map<Value, int> count_uses(const Region& region);

}  // namespace tilebound::ir
