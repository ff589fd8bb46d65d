#pragma once

#include <cstdint>
#include <string>

#include "runtime/ir/program.h"

namespace tilebound::launch {

/// A tensor of one launch. It has no constructor, so that an array of them costs nothing.
/// Places count half bytes, so that one arithmetic serves the packed dtypes and all others.
struct View {
  uint64_t origin;  ///< The place of the element at position (0, ..., 0).
  const int64_t* lengths;
  int64_t* strides;  ///< In elements.
  int rank;
  int width;  ///< Of an element.
  bool is_written;

  // What `measure` finds.
  bool is_empty;
  /// Each axis steps past all that the later ones reach, so no two positions meet.
  bool is_nested;
  int64_t reach;  ///< The elements from the lowest to the highest.
  uint64_t low;   ///< It lies within the places from `low` up to `high`.
  uint64_t high;

  bool is_packed() const { return width == 1; }
  /// As a launch input and as a slot.
  uint64_t address() const { return is_packed() ? origin : origin / 2; }
  /// From its origin to the element at `position`, in arithmetic that wraps.
  uint64_t distance_to(const int64_t* position) const {
    uint64_t elements = 0;
    for (int axis = 0; axis < rank; ++axis) {
      elements += static_cast<uint64_t>(position[axis]) * strides[axis];
    }
    return elements * width;
  }
  uint64_t first_byte() const { return low / 2; }
  uint64_t end_byte() const { return (high + 1) / 2; }
};

inline int width_of(ir::DType dtype) { return ir::bits_of(dtype) / 4; }

/// Fills in the rest of `view`. Fails if a length is negative, or a length, a stride or the reach
/// is past `ir::kSizeLimit`.
inline bool measure(View& view) {
  bool is_empty = false;
  bool is_nested = true;
  uint64_t reach = 0;
  uint64_t below = 0;
  // The limit is a power of two, so all sizes are below it if their union of bits is.
  uint64_t size_bits = 0;
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    const auto length = static_cast<uint64_t>(view.lengths[axis]);
    const int64_t stride = view.strides[axis];
    const uint64_t step = stride < 0 ? -static_cast<uint64_t>(stride) : stride;
    size_bits |= length | step;
    is_empty |= length == 0;
    if (length <= 1) continue;
    uint64_t span = 0;
    if (__builtin_mul_overflow(length - 1, step, &span)) return false;
    size_bits |= span;
    is_nested &= step > reach;
    reach += span;
    below += stride < 0 ? span : 0;
  }
  view.is_empty = is_empty;
  view.is_nested = is_nested;
  view.reach = static_cast<int64_t>(reach);
  view.low = view.origin - below * view.width;
  view.high = view.low + (is_empty ? 0 : (reach + 1) * view.width);
  return (size_bits | reach) < ir::kSizeLimit;
}

/// As Python writes it, such as "(3, 4)" or "(3,)".
inline std::string to_tuple(const int64_t* values, int count) {
  std::string text = "(";
  for (int k = 0; k < count; ++k) text += (k > 0 ? ", " : "") + std::to_string(values[k]);
  return text + (count == 1 ? ",)" : ")");
}

}  // namespace tilebound::launch
