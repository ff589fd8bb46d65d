// Questions about the `@`s of a program.
#pragma once

#include "runtime/plan/structure.h"

namespace tilebound::compile {

bool has_product(const ir::Region& region);

/// The load whose lanes `operand` is, or null.
const ir::Op* load_behind(const plan::Structure& structure, ir::Value operand);

}  // namespace tilebound::compile
