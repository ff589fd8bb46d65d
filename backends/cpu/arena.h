// Lays out the memory in which one thread holds a block's buffered tiles.
#pragma once

#include <map>

#include "runtime/ir/types.h"

namespace tilebound::cpu {

/// A tile in the arena. A vector that starts inside it may be read, and written back unchanged,
/// past its end.
struct Buffer {
  int64_t allocation = 0;  ///< Where its memory starts, in bytes. A view shares its parent's.
  int64_t offset = 0;      ///< From there to lane 0, in elements.
  ir::Type type;
  std::vector<int64_t> strides;  ///< In elements.
};

std::vector<int64_t> dense_strides(const ir::Shape& shape);

/// The last axis that has more than one lane, or `kNoAxis`.
int innermost_axis(const ir::Shape& shape);

/// Reuses the memory of tiles that are dead, first fit, so a long kernel's arena stays in the
/// cache.
class Arena {
 public:
  static constexpr int64_t kLimit = int64_t{1} << 30;

  /// `room` has the extents to lay out, which may exceed the tile's.
  Buffer allocate(const ir::Type& type, const ir::Shape& room, int last_use);
  void keep_until(const Buffer& buffer, int last_use);
  void free_before(int step);

  int64_t size() const { return size_; }

 private:
  struct Allocation {
    int64_t bytes;
    int last_use;
  };

  std::map<int64_t, Allocation> live_;
  int64_t size_ = 0;
};

}  // namespace tilebound::cpu
