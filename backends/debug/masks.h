// Which lanes take part, by two accounts that must agree: the bounds, which say what the source
// means, and the mask, which is all that other backends obey.
#pragma once

#include "backends/debug/values.h"

namespace tilebound::debug {

int64_t position_of(const ir::Bound& bound, const Lane& lane, Values& values);

/// Tests both sides, proven or not.
bool is_inside(const ir::Bound& bound, const Lane& lane, Values& values);
bool is_inside(const std::vector<ir::Bound>& bounds, const Lane& lane, Values& values);
/// Whether the lane passes every side that the plan would have other backends test.
bool passes_unproven_sides(const ir::Access& access, const Lane& lane, Values& values);

/// The guard and the lane tile alone: the parts of a mask that may hold the author's `where`.
bool passes_conditions(const ir::Mask& mask, const Lane& lane, Values& values);
bool takes_part(const ir::Mask& mask, const Lane& lane, Values& values);

/// Throws unless each interval's ends lie within the tile and are the multiples they claim to be.
void verify_intervals(const ir::Op& op, const ir::Mask& mask, const ir::Shape& shape,
                      Values& values);

}  // namespace tilebound::debug
