#include "backends/debug/blocks.h"

namespace tilebound::debug {

Blocks::Blocks(const ir::Grid& grid, Values& values) : grid_(grid), values_(values) {
  for (const ir::Range& range : grid.ranges) counts_.push_back(values.integer(range.count));
}

std::array<int64_t, ir::kMaxGridRank> Blocks::coordinates_of(uint64_t block) const {
  std::array<int64_t, ir::kMaxGridRank> coordinates{};
  for (size_t axis = counts_.size(); axis-- > 0;) {
    const ir::Range& range = grid_.ranges[axis];
    coordinates[axis] = static_cast<int64_t>(values_.scalar(range.start) +
                                             values_.scalar(range.step) * (block % counts_[axis]));
    block /= counts_[axis];
  }
  return coordinates;
}

std::string Blocks::describe(uint64_t block) const {
  const auto coordinates = coordinates_of(block);
  std::string text = "block";
  for (size_t axis = 0; axis < counts_.size(); ++axis) {
    text += fmt::format("{} {}={}", axis ? "," : "", grid_.ranges[axis].name, coordinates[axis]);
  }
  return text;
}

}  // namespace tilebound::debug
