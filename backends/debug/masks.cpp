#include "backends/debug/masks.h"

#include <algorithm>

namespace tilebound::debug {

int64_t position_of(const ir::Bound& bound, const Lane& lane, Values& values) {
  ir::Bits position = values.lane(bound.start, lane.number());
  if (bound.lane_axis != ir::kNoAxis) {
    position += static_cast<ir::Bits>(bound.step) * static_cast<ir::Bits>(lane[bound.lane_axis]);
  }
  return static_cast<int64_t>(position);
}

bool is_inside(const ir::Bound& bound, const Lane& lane, Values& values) {
  const int64_t position = position_of(bound, lane, values);
  return values.integer(bound.lower) <= position && position < values.integer(bound.upper);
}

bool is_inside(const std::vector<ir::Bound>& bounds, const Lane& lane, Values& values) {
  return std::ranges::all_of(bounds,
                             [&](const ir::Bound& each) { return is_inside(each, lane, values); });
}

bool passes_conditions(const ir::Mask& mask, const Lane& lane, Values& values) {
  return (!mask.guard || values.scalar(mask.guard) != 0) &&
         (!mask.lanes || values.lane(mask.lanes, lane.number()) != 0);
}

bool takes_part(const ir::Mask& mask, const Lane& lane, Values& values) {
  for (const ir::Interval& interval : mask.intervals) {
    if (interval.first && lane[interval.axis] < values.integer(interval.first)) return false;
    if (interval.end && lane[interval.axis] >= values.integer(interval.end)) return false;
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
