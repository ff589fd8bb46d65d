// Whether views meet themselves or each other. The answers are exact, for any strides.
#pragma once

#include <array>

#include "runtime/launch/bounded_sum.h"
#include "runtime/launch/view.h"

namespace tilebound::launch {

struct Meeting {
  Search search = Search::Absent;
  /// Where one was found, the two positions.
  std::array<int64_t, ir::kMaxRank> first{};
  std::array<int64_t, ir::kMaxRank> second{};
};

/// Two positions of `view` that are one element.
Meeting find_self_overlap(const View& view);

/// A position of `a` and one of `b` whose elements share a byte.
Meeting find_overlap(const View& a, const View& b);

/// Whether each position of `a` is at the same address as that position of `b`.
bool have_same_positions(const View& a, const View& b);

}  // namespace tilebound::launch
