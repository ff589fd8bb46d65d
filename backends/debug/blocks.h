#pragma once

#include <array>

#include "backends/debug/values.h"

namespace tilebound::debug {

/// The blocks of one block loop, numbered in row-major order.
class Blocks {
 public:
  Blocks(const ir::Grid& grid, Values& values);

  /// Saturates.
  int64_t count() const { return ir::lane_count(counts_); }
  /// The first `grid.ranges.size()` entries count.
  std::array<int64_t, ir::kMaxGridRank> coordinates_of(uint64_t block) const;
  /// Such as "block i=0, j=64".
  std::string describe(uint64_t block) const;

 private:
  const ir::Grid& grid_;
  Values& values_;
  std::vector<int64_t> counts_;
};

}  // namespace tilebound::debug
