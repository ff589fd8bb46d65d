// Questions about the `@`s of a program.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::compile {

bool has_product(const ir::Region& region);

}  // namespace tilebound::compile
