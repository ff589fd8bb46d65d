#pragma once

#include "runtime/plan/bounds.h"

namespace tilebound::plan {

/// Sets the index width, vector axis, alignment and vector width of `access`, the site's own, from
/// the facts alone. `reach_fits_32_bits` is the observed fact of that name.
void decide_addressing(Site& site, ir::Access& access, bool reach_fits_32_bits);

}  // namespace tilebound::plan
