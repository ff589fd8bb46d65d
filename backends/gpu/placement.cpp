#include "backends/gpu/placement.h"

#include <algorithm>
#include <bit>

namespace tilebound::gpu {
namespace {

/// Reads the only candidate off the lanes that have one bit set, and then tries it on all.
std::optional<Layout> as_linear(const ir::Shape& shape, const std::vector<int64_t>& owners,
                                int threads) {
  Layout layout{shape, std::vector<LaneBit>(bits_for(threads))};
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (int axis = layout.rank() - 1; axis >= 0; stride *= shape[axis--]) {
    strides[axis] = stride;
    for (int bit = 0; bit < bits_for(shape[axis]); ++bit) {
      const auto owner = static_cast<uint64_t>(owners[stride << bit]);
      if (owner != 0) layout.threads[std::countr_zero(owner)] = {axis, bit};
    }
  }
  for (int64_t lane = 0; lane < std::ssize(owners); ++lane) {
    int64_t owner = 0;
    for (size_t k = 0; k < layout.threads.size(); ++k) {
      const auto [axis, bit] = layout.threads[k];
      if (axis != ir::kNoAxis) owner |= (lane / strides[axis] % shape[axis] >> bit & 1) << k;
    }
    if (owner != owners[lane]) return std::nullopt;
  }
  return layout;
}

Layout as_table(const ir::Shape& shape, const std::vector<int64_t>& owners, int threads,
                int64_t slots) {
  auto table = std::make_shared<LaneTable>(
      LaneTable{slots, std::vector(threads * slots, static_cast<int32_t>(owners.size()))});
  std::vector<int64_t> taken(threads);
  for (size_t lane = 0; lane < owners.size(); ++lane) {
    table->lanes[owners[lane] * slots + taken[owners[lane]]++] = static_cast<int32_t>(lane);
  }
  return {.shape = shape, .table = std::move(table)};
}

/// Deals the runs of each row out to the threads in turn.
std::vector<int64_t> owners_by_width(const ir::Shape& shape, int width, int threads) {
  const int64_t row = shape.back();
  const int64_t runs_in_row = (row - 1) / width + 1;
  std::vector<int64_t> owners(ir::lane_count(shape));
  for (int64_t lane = 0; lane < std::ssize(owners); ++lane) {
    owners[lane] = (lane / row * runs_in_row + lane % row / width) % threads;
  }
  return owners;
}

}  // namespace

std::optional<Layout> placed_layout(const ir::Access& access, int threads, int wave_size,
                                    int64_t most_slots) {
  const ir::Shape& shape = access.shape;
  const int width = access.placement.width;
  if (shape.empty() || (width == 0 && access.placement.threads.empty())) return std::nullopt;
  if (std::has_single_bit(static_cast<unsigned>(width)) && width <= most_slots) {
    return blocked_layout(shape, static_cast<int>(shape.size()) - 1, width, threads, wave_size);
  }
  const std::vector<int64_t> owners =
      width > 0 ? owners_by_width(shape, width, threads) : access.placement.threads;
  if (std::ranges::max(owners) >= threads) return std::nullopt;
  std::vector<int64_t> held(threads);
  for (const int64_t owner : owners) ++held[owner];
  const int64_t slots = std::ranges::max(held);
  if (slots > most_slots) return std::nullopt;
  std::optional<Layout> linear = as_linear(shape, owners, threads);
  return linear ? std::move(*linear) : as_table(shape, owners, threads, slots);
}

}  // namespace tilebound::gpu
