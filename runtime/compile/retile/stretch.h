#pragma once

#include "runtime/compile/retile/lane_flow.h"

namespace tilebound::compile::retile {

/// The program of `flow`, which has no obstacle, with `step` as the step of its range. It is again
/// lowered and normalised, and has the same loops in the same order, but that each uneven one may
/// become up to three.
ir::Program stretch(const LaneFlow& flow, int64_t step);

}  // namespace tilebound::compile::retile
