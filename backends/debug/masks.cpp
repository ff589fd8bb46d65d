#include "backends/debug/masks.h"

#include <algorithm>

namespace tilebound::debug {
namespace {

/// An edge may lack either side.
bool is_between(ir::Value lower, int64_t position, ir::Value upper, Values& values) {
  return (!lower || values.integer(lower) <= position) &&
         (!upper || position < values.integer(upper));
}

}  // namespace

int64_t position_of(const ir::Bound& bound, const Lane& lane, Values& values) {
  ir::Bits position = values.lane(bound.start, lane.number());
  if (bound.lane_axis != ir::kNoAxis) {
    position += static_cast<ir::Bits>(bound.step) * static_cast<ir::Bits>(lane[bound.lane_axis]);
  }
  return static_cast<int64_t>(position);
}

bool is_inside(const ir::Bound& bound, const Lane& lane, Values& values) {
  return is_between(bound.lower, position_of(bound, lane, values), bound.upper, values);
}

bool is_inside(const std::vector<ir::Bound>& bounds, const Lane& lane, Values& values) {
  return std::ranges::all_of(bounds,
                             [&](const ir::Bound& each) { return is_inside(each, lane, values); });
}

bool passes_unproven_sides(const ir::Access& access, const Lane& lane, Values& values) {
  const auto passes = [&](const ir::Bound& bound) {
    return is_between(bound.low == ir::Check::Proven ? ir::Value{} : bound.lower,
                      position_of(bound, lane, values),
                      bound.high == ir::Check::Proven ? ir::Value{} : bound.upper, values);
  };
  return std::ranges::all_of(access.inherited, passes) &&
         std::ranges::all_of(access.axes, passes, &ir::AccessAxis::bound);
}

bool passes_conditions(const ir::Mask& mask, const Lane& lane, Values& values) {
  return (!mask.guard || values.scalar(mask.guard) != 0) &&
         (!mask.lanes || values.lane(mask.lanes, lane.number()) != 0);
}

bool takes_part(const ir::Mask& mask, const Lane& lane, Values& values) {
  for (const ir::Interval& interval : mask.intervals) {
    if (!is_between(interval.first, lane[interval.axis], interval.end, values)) return false;
  }
  return passes_conditions(mask, lane, values);
}

void verify_intervals(const ir::Op& op, const ir::Mask& mask, const ir::Shape& shape,
                      Values& values) {
  for (const ir::Interval& interval : mask.intervals) {
    for (const ir::Value side : {interval.first, interval.end}) {
      if (!side) continue;
      const int64_t lane = values.integer(side);
      if (lane < 0 || lane > shape[interval.axis] || lane % interval.multiple != 0) {
        throw Error(ErrorCode::Internal,
                    "an interval of axis {} ends at {}, which is not a multiple of {} in 0..{}",
                    interval.axis, lane, interval.multiple, shape[interval.axis])
            .at(op.location);
      }
    }
  }
}

}  // namespace tilebound::debug
