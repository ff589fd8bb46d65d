#include "runtime/launch/overlap.h"

#include <algorithm>
#include <cstdlib>

namespace tilebound::launch {
namespace {

static_assert(BoundedSum::kMaxTerms >= 2 * ir::kMaxRank + 1);

/// The position that is `steps` from the end of `axis` with the lower address.
int64_t from_low_end(const View& view, int axis, int64_t steps) {
  return view.strides[axis] < 0 ? view.lengths[axis] - 1 - steps : steps;
}

/// Axes that have a second position, the longest step first.
struct SteppingAxes {
  explicit SteppingAxes(const View& view) {
    for (int axis = 0; axis < view.rank; ++axis) {
      if (view.lengths[axis] <= 1) continue;
      int place = count++;
      for (; place > 0 && std::abs(view.strides[axes[place - 1]]) < std::abs(view.strides[axis]);
           --place) {
        axes[place] = axes[place - 1];
      }
      axes[place] = axis;
    }
  }

  std::array<int, ir::kMaxRank> axes;
  int count = 0;
};

}  // namespace

// Two positions meet if their difference d is not zero and sum(d * stride) is. By symmetry the
// first axis where d is not zero has d >= 1. So each axis in turn takes that role, with 1 <= d <=
// length-1 there and |d| <= length-1 on the axes after it; each d is then shifted to start from 0.
Meeting find_self_overlap(const View& view) {
  Meeting meeting;
  if (view.is_empty) return meeting;
  const SteppingAxes order(view);
  int64_t later_reach = view.reach;
  for (int lead = 0; lead < order.count; ++lead) {
    const auto step = [&](int k) { return std::abs(view.strides[order.axes[k]]); };
    const auto last = [&](int k) { return view.lengths[order.axes[k]] - 1; };
    later_reach -= step(lead) * last(lead);
    if (step(lead) > later_reach) continue;

    BoundedSum sum;
    sum.add(step(lead), last(lead) - 1);
    for (int k = lead + 1; k < order.count; ++k) sum.add(step(k), 2 * last(k));
    BoundedSum::Solution shifted;
    const Search search = sum.solve(later_reach - step(lead), shifted);
    if (search != Search::Absent) meeting.search = search;
    if (search != Search::Found) continue;

    for (int k = lead; k < order.count; ++k) {
      int64_t d = k == lead ? shifted[0] + 1 : shifted[k - lead] - last(k);
      if (step(k) == 0 && k != lead) d = 0;
      if (view.strides[order.axes[k]] < 0) d = -d;
      meeting.first[order.axes[k]] = std::max<int64_t>(-d, 0);
      meeting.second[order.axes[k]] = std::max<int64_t>(d, 0);
    }
    break;
  }
  return meeting;
}

// A byte of `a`, counted up from its lowest, and a byte of `b`, counted down from its highest, are
// the same byte when the two counts add up to the distance between those ends.
Meeting find_overlap(const View& a, const View& b) {
  Meeting meeting;
  if (a.is_empty || b.is_empty || a.end <= b.begin || b.end <= a.begin) return meeting;
  BoundedSum sum;
  for (const View* view : {&a, &b}) {
    for (int axis = 0; axis < view->rank; ++axis) {
      sum.add(std::abs(view->strides[axis]) * view->element_size, view->lengths[axis] - 1);
    }
  }
  sum.add(1, a.element_size - 1 + b.element_size - 1);
  BoundedSum::Solution steps;
  meeting.search = sum.solve(static_cast<int64_t>(b.end - 1 - a.begin), steps);
  if (meeting.search != Search::Found) return meeting;

  for (int axis = 0; axis < a.rank; ++axis)
    meeting.first[axis] = from_low_end(a, axis, steps[axis]);
  for (int axis = 0; axis < b.rank; ++axis) {
    meeting.second[axis] = from_low_end(b, axis, b.lengths[axis] - 1 - steps[a.rank + axis]);
  }
  return meeting;
}

bool have_same_positions(const View& a, const View& b) {
  if (a.address != b.address || a.rank != b.rank || a.element_size != b.element_size) return false;
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.lengths[axis] != b.lengths[axis]) return false;
    if (a.lengths[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace tilebound::launch
