// No block writes a byte that another reaches, no store reaches one from two lanes or splits a byte
// between threads, and no tensor that is used in place is read after its twin was written.
#pragma once

#include "runtime/plan/safety/ledger.h"

namespace tilebound::plan {

void check_races(Symbolic& symbolic, Ledger& ledger);

}  // namespace tilebound::plan
