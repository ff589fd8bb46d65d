// How to launch the kernels of a program: plain data, to be kept beside their code.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "backends/gpu/matrix_form.h"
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

/// Tells the copy engine about a whole tensor. A *box* is a part of it, whose elements outside the
/// tensor are read as zeros. In shared memory a box is dense, with axis 0 fastest, and `swizzled`
/// in rows along that axis, which take 32, 64 or 128 bytes.
struct TensorMap {
  struct Axis {
    Slot length;
    Slot stride;  ///< In elements. That of axis 0 is 1.
    int box = 1;
    int step = 1;  ///< From one position of a box to the next. That of axis 0 is 1.

    bool operator==(const Axis&) const = default;
  };

  int tensor = 0;
  int element_bytes = 1;
  std::vector<Axis> axes;  ///< At most 5.
  /// The elements are f32, and arrive rounded to the 10 bits of fraction that a product takes.
  bool rounds_to_tf32 = false;
  /// The tensor's elements are half bytes, and the engine moves whole ones. Boxes count bytes.
  bool is_packed = false;

  /// The tensor's address, a stride or the length of axis 0, as the engine counts it.
  int64_t in_engine_units(uint64_t value) const {
    return static_cast<int64_t>(value) >> (is_packed ? 1 : 0);
  }

  bool operator==(const TensorMap&) const = default;
};

/// The most that an axis's `box * step`, and its `step`, may be.
inline constexpr int64_t kMaxBoxSpan = 256;
inline constexpr int64_t kMaxBoxStep = 8;
/// A box starts no further from 0 than this, and no axis of a tensor map is longer.
inline constexpr int64_t kMaxMapPosition = int64_t{1} << 30;

/// Whether the copy engine can follow `map` in this launch. The stride of an axis of length 1 does
/// not count. `value_of(slot)` gives a slot's value.
template <typename ValueOf>
bool is_mappable(const TensorMap& map, const ValueOf& value_of) {
  const int64_t chunk = map.is_packed ? 2 * kChunkBytes : kChunkBytes;
  if (value_of(Slot{Slot::Kind::Address, map.tensor}) % chunk != 0) return false;
  if (map.in_engine_units(value_of(map.axes[0].length)) < 1) return false;
  return std::ranges::all_of(map.axes, [&](const TensorMap::Axis& axis) {
    const auto length = static_cast<int64_t>(value_of(axis.length));
    if (length < 1 || length > kMaxMapPosition) return false;
    if (length == 1 || &axis == map.axes.data()) return true;
    const int64_t step = static_cast<int64_t>(value_of(axis.stride)) * map.element_bytes;
    return step > 0 && step < int64_t{1} << 40 && step % chunk == 0;
  });
}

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
  /// The kernel loops over the blocks itself, and all counts are on axis 0. It is launched once,
  /// with as many hardware blocks as run at a time, or as the counts give if that is fewer.
  bool is_persistent = false;
  std::vector<TensorMap> tensor_maps;  ///< At most 16.
  /// A persistent kernel's hardware blocks run in clusters of this many neighbours.
  int cluster = 1;
  /// It may run beside all earlier block loops of its program.
  bool is_independent = false;

  bool operator==(const Recipe&) const = default;
};

/// The hardware blocks `origin <= id < origin + size`, along each axis.
struct GridPart {
  std::array<int64_t, 3> origin = {};
  std::array<int64_t, 3> size = {};
  int cluster = 1;  ///< Along axis 0.
};

/// Calls `launch(part)` until the grid is covered: never for an empty one, and once unless it is
/// past the hardware's limits. So no kernel pays for a loop that few grids need.
/// `value_of(slot)` gives a slot's value in this launch. A persistent kernel gets no more hardware
/// blocks than `resident`, or no more clusters than `resident_clusters`.
template <typename ValueOf, typename Launch>
void for_each_grid_part(const Recipe& recipe, const ValueOf& value_of, const Launch& launch,
                        int64_t resident = 1, int64_t resident_clusters = 0) {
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
  auto& [origin, size, cluster] = part;
  if (recipe.is_persistent) {
    if (recipe.cluster > 1 && resident_clusters > 0) {
      cluster = recipe.cluster;
      resident = resident_clusters * cluster;
    }
    const int64_t clusters = (std::min(whole[0], resident) + cluster - 1) / cluster;
    whole[0] = std::min(clusters, recipe.max_grid[0] / cluster) * cluster;
  }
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
