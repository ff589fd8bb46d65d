// An `Index` is never wrong: it fits 64 bits and the dtype that it is cast to, and is never a
// divisor or a step of 0.
#pragma once

#include "runtime/plan/safety/ledger.h"

namespace tilebound::plan {

void check_indices(Symbolic& symbolic, Ledger& ledger);

}  // namespace tilebound::plan
