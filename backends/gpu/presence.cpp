#include "backends/gpu/presence.h"

#include <algorithm>

namespace tilebound::gpu {

Register Presence::within(Coordinate lane, const MaskRegisters::Interval& interval) const {
  const Register starts = starts_from(builder_, lane, interval.first);
  return builder_.both(starts, ends_by(builder_, lane, 1, interval.end));
}

Register Presence::row_test(const Lane& lane) const {
  Register test = mask_.guard;
  for (int axis = 0; axis < lanes_.layout().rank(); ++axis) {
    if (axis != axis_) test = builder_.both(test, within(lane[axis], mask_.intervals[axis]));
  }
  return test;
}

Register Presence::of(size_t slot) const {
  const Lane lane = lanes_.lane(slot);
  Register test = row_test(lane);
  if (axis_ != ir::kNoAxis) test = builder_.both(test, within(lane[axis_], mask_.intervals[axis_]));
  return has_lanes() ? builder_.both(test, mask_.lanes[slot]) : test;
}

bool Presence::may_split(const Run& run) const {
  if (run.size() == 1) return false;
  const auto differs = [&](size_t slot) { return mask_.lanes[slot] != mask_.lanes[run[0]]; };
  return lanes_.layout().is_rotated || mask_.intervals[axis_].multiple % std::ssize(run) != 0 ||
         (has_lanes() && std::ranges::any_of(run, differs));
}

Register Presence::may_split_any(int64_t length) const {
  if (has_lanes() || lanes_.layout().is_rotated) return builder_.boolean(true);
  const Register sides =
      builder_.binary(ir::OpKind::Or, mask_.intervals[axis_].first, mask_.intervals[axis_].end);
  return builder_.binary(ir::OpKind::NotEqual, builder_.binary(ir::OpKind::Mod, sides, length), 0);
}

Register Presence::covers(const Run& run, Register before, Register after) const {
  const Lane lane = lanes_.unwrapped_lane(run[0]);
  const MaskRegisters::Interval& interval = mask_.intervals[axis_];
  const Register first = before ? builder_.add(interval.first, before) : interval.first;
  const Register end = after ? builder_.sub(interval.end, after) : interval.end;
  Register test = builder_.both(row_test(lane), starts_from(builder_, lane[axis_], first));
  test = builder_.both(test, ends_by(builder_, lane[axis_], std::ssize(run), end));
  if (has_lanes()) {
    for (const size_t slot : run) test = builder_.both(test, mask_.lanes[slot]);
  }
  return test;
}

Register Presence::may_touch(const Run& run) const {
  const Lane front = lanes_.unwrapped_lane(run.front());
  const MaskRegisters::Interval& interval = mask_.intervals[axis_];
  Register test = row_test(front);
  if (lanes_.may_wrap(run[0])) return test;
  test = builder_.both(test, ends_by(builder_, front[axis_], 1, interval.end));
  return builder_.both(test, starts_from(builder_, lanes_.lane(run.back())[axis_], interval.first));
}

int64_t Presence::run_to_test() const {
  constexpr int64_t kShortest = 4;
  constexpr int64_t kLongest = 16;
  const int64_t run = lanes_.layout().run(axis_);
  return run < kShortest || has_lanes() ? 1 : std::min(run, kLongest);
}

Registers Presence::with_filler(const Run& run, const Registers& slots, Register filler,
                                const std::function<Registers(const Registers&)>& use) const {
  const auto filled = [&] {
    const bool splits = may_split(run);
    Registers values;
    for (const size_t slot : run) {
      values.push_back(builder_.select(of(splits ? slot : run[0]), slots[slot], filler));
    }
    return use(values);
  };
  if (run.size() == 1) return filled();
  const Registers results = builder_.copy(use(pick(slots, run)));
  builder_.branch(builder_.negation(covers(run)), [&] { builder_.assign(results, filled()); });
  return results;
}

Tile pad(Block& block, const Tile& tile, MaskRegisters mask, Register filler) {
  const Lanes lanes(block, tile.layout);
  const int axis = tile.layout.fastest_axis();
  const Presence presence(block, lanes, std::move(mask), axis);
  Tile result = tile;
  for (const Run& run : lanes.slots().runs(axis, presence.run_to_test())) {
    const Registers values = presence.with_filler(run, tile.slots, filler, std::identity{});
    for (size_t k = 0; k < run.size(); ++k) result.slots[run[k]] = values[k];
  }
  return result;
}

}  // namespace tilebound::gpu
