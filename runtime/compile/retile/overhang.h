// With another step, a loop's last tile ends elsewhere. The lanes that it gains or loses there are
// its overhang, and they must have no effect.
#pragma once

#include "runtime/compile/retile/lane_flow.h"

namespace tilebound::compile::retile {

/// Whether cutting slices short can keep the overhang out of the sums of a `For`.
bool can_cut_overhang(const LaneFlow& flow);

/// The slices to cut short where the author's last tile ended. There are none if the stated facts
/// put every lane from the range's stop on outside its tensor, as they mostly do.
/// Throws if another step might change which lanes are absent.
std::set<LaneFlow::Slice> slices_to_cut(const LaneFlow& flow);

}  // namespace tilebound::compile::retile
