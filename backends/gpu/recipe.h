// How to launch the kernels of a program: plain data, to be kept beside their code.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "runtime/ir/program.h"

namespace tilebound::gpu {

/// A 64-bit value of a launch.
struct Slot {
  enum class Kind : uint8_t {
    Constant,  ///< `value` itself.
    Argument,  ///< The `ir::Bits` of argument `value` of the proved program.
    Address,   ///< Of tensor `value`.
  };

  Kind kind = Kind::Constant;
  int64_t value = 0;

  bool operator==(const Slot&) const = default;
};

/// For one block loop.
struct Recipe {
  int threads = 1;  ///< Of a hardware block; a multiple of the wave size.
  int shared_bytes = 0;
  std::vector<Slot> slots;  ///< What the kernel reads. None is a constant.
  /// Each hardware axis covers the product of these counts; 1 where there are none.
  std::array<std::vector<Slot>, 3> counts;
  /// How many of those one hardware block takes along axis 0.
  int blocks_per_group = 1;
  std::array<int64_t, 3> max_grid = {};
  bool uses_faults = false;  ///< It has a `Fault` or a `HasFaulted`.

  bool operator==(const Recipe&) const = default;
};

/// The hardware blocks `origin <= id < origin + size`, along each axis.
struct GridPart {
  std::array<int64_t, 3> origin = {};
  std::array<int64_t, 3> size = {};
};

/// Calls `launch(part)` until the grid is covered: never for an empty one, and once unless it is
/// past the hardware's limits. So no kernel pays for a loop that few grids need.
/// `value_of(slot)` gives a slot's value in this launch.
template <typename ValueOf, typename Launch>
void for_each_grid_part(const Recipe& recipe, const ValueOf& value_of, const Launch& launch) {
  std::array<int64_t, 3> whole = {1, 1, 1};
  bool overflows = false;
  for (size_t axis = 0; axis < 3; ++axis) {
    for (const Slot& slot : recipe.counts[axis]) {
      const auto count = static_cast<int64_t>(value_of(slot));
      if (count == 0) return;
      overflows |= __builtin_mul_overflow(whole[axis], count, &whole[axis]);
    }
  }
  if (overflows) throw Error(ErrorCode::Limit, "the grid has more than 2^63 blocks");
  if (recipe.blocks_per_group > 1) whole[0] = (whole[0] - 1) / recipe.blocks_per_group + 1;

  GridPart part;
  auto& [origin, size] = part;
  for (origin[2] = 0; origin[2] < whole[2]; origin[2] += size[2]) {
    for (origin[1] = 0; origin[1] < whole[1]; origin[1] += size[1]) {
      for (origin[0] = 0; origin[0] < whole[0]; origin[0] += size[0]) {
        for (size_t axis = 0; axis < 3; ++axis) {
          size[axis] = std::min(whole[axis] - origin[axis], recipe.max_grid[axis]);
        }
        launch(part);
      }
    }
  }
}

}  // namespace tilebound::gpu
