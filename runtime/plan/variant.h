#pragma once

#include "runtime/plan/plan.h"

namespace tilebound::plan {

/// Decides every access and `Pad` from the stated and the observed facts, gives each its mask, and
/// drops the facts, which have then done their work. Adds what it decided to `report`.
ir::Program decide_variant(const Checked& checked, const Observed& observed, Reporting reporting,
                           Report& report);

}  // namespace tilebound::plan
