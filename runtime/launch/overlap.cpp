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

// A place of `a`, counted up from its lowest, and one of `b`, counted down from its highest, are
// the same when the two counts add up to the distance between those ends.
Meeting find_shared_place(const View& a, const View& b) {
  Meeting meeting;
  if (a.is_empty || b.is_empty || a.high <= b.low || b.high <= a.low) return meeting;
  BoundedSum sum;
  for (const View* view : {&a, &b}) {
    for (int axis = 0; axis < view->rank; ++axis) {
      sum.add(std::abs(view->strides[axis]) * view->width, view->lengths[axis] - 1);
    }
  }
  sum.add(1, a.width - 1 + b.width - 1);
  BoundedSum::Solution steps;
  meeting.search = sum.solve(static_cast<int64_t>(b.high - 1 - a.low), steps);
  if (meeting.search != Search::Found) return meeting;

  for (int axis = 0; axis < a.rank; ++axis)
    meeting.first[axis] = from_low_end(a, axis, steps[axis]);
  for (int axis = 0; axis < b.rank; ++axis) {
    meeting.second[axis] = from_low_end(b, axis, b.lengths[axis] - 1 - steps[a.rank + axis]);
  }
  return meeting;
}

/// Compares `b` with the bytes of a part of the packed view `a`: every other position along each of
/// `odd_axes`, from 1 where `parities` has the axis and from 0 where not.
Meeting find_in_part(const View& a, unsigned odd_axes, unsigned parities, const View& b) {
  const auto step = [&](int axis) { return 1 + static_cast<int64_t>(odd_axes >> axis & 1U); };
  const auto start = [&](int axis) { return static_cast<int64_t>(parities >> axis & 1U); };
  std::array<int64_t, ir::kMaxRank> lengths;
  std::array<int64_t, ir::kMaxRank> strides;
  uint64_t origin = a.origin;
  for (int axis = 0; axis < a.rank; ++axis) {
    origin += start(axis) * a.strides[axis];
    lengths[axis] = (a.lengths[axis] - 1 - start(axis)) / step(axis) + 1;
    strides[axis] = a.strides[axis] * step(axis) / 2;
  }
  View bytes = {origin - origin % 2, lengths.data(), strides.data(), a.rank, 2};
  measure(bytes);
  Meeting meeting = find_shared_place(bytes, b);
  for (int axis = 0; axis < a.rank; ++axis) {
    meeting.first[axis] = start(axis) + step(axis) * meeting.first[axis];
  }
  return meeting;
}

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

// An element that is not packed covers whole bytes, so it shares a byte with another just when it
// shares a place. Of two packed views, one is split by the parity of each position along the axes
// of odd stride. All of one part's elements lie in the same half of their bytes, so it can stand
// for a view of those whole bytes.
Meeting find_overlap(const View& a, const View& b) {
  if (!a.is_packed() || !b.is_packed()) return find_shared_place(a, b);
  if (a.is_empty) return {};
  unsigned odd_axes = 0;
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.lengths[axis] > 1 && a.strides[axis] % 2 != 0) odd_axes |= 1U << axis;
  }
  for (unsigned parities = odd_axes;; parities = (parities - 1) & odd_axes) {
    Meeting meeting = find_in_part(a, odd_axes, parities, b);
    if (meeting.search != Search::Absent || parities == 0) return meeting;
  }
}

bool have_same_positions(const View& a, const View& b) {
  if (a.origin != b.origin || a.rank != b.rank || a.width != b.width) return false;
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.lengths[axis] != b.lengths[axis]) return false;
    if (a.lengths[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace tilebound::launch
