#include "backends/cpu/arena.h"

#include <algorithm>

#include "backends/cpu/linkage.h"
#include "runtime/ir/program.h"

namespace tilebound::cpu {
namespace {

/// The most that a vector can reach past a buffer's end.
constexpr int64_t kOverhang = 512;

}  // namespace

std::vector<int64_t> dense_strides(const ir::Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

int innermost_axis(const ir::Shape& shape) {
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) return axis;
  }
  return ir::kNoAxis;
}

Buffer Arena::allocate(const ir::Type& type, const ir::Shape& room, int last_use) {
  const int64_t exact =
      std::clamp<int64_t>(ir::lane_count(room), 1, kLimit) * ir::bytes_of(type.dtype);
  const int64_t bytes = (exact + kArenaAlignment - 1) / kArenaAlignment * kArenaAlignment;
  int64_t start = 0;
  for (const auto& [taken, allocation] : live_) {
    if (start + bytes <= taken) break;
    start = taken + allocation.bytes;
  }
  live_[start] = {bytes, last_use};
  size_ = std::max(size_, start + bytes + kOverhang);
  if (size_ > kLimit) {
    throw Error(ErrorCode::Limit, "a block holds {} bytes of tiles at once, and `cpu` allows {}",
                size_, kLimit)
        .with_fix("use smaller tiles, in a loop");
  }
  return {.allocation = start, .type = type, .strides = dense_strides(room)};
}

void Arena::keep_until(const Buffer& buffer, int last_use) {
  int& held = live_.at(buffer.allocation).last_use;
  held = std::max(held, last_use);
}

void Arena::free_before(int step) {
  std::erase_if(live_, [&](const auto& entry) { return entry.second.last_use < step; });
}

}  // namespace tilebound::cpu
