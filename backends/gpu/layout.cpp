#include "backends/gpu/layout.h"

#include <algorithm>
#include <bit>

namespace tilebound::gpu {
namespace {

int64_t lowest_bit(int64_t value) { return value & -value; }

std::vector<int> long_axes(const ir::Shape& shape) {
  std::vector<int> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.push_back(static_cast<int>(axis));
  }
  return axes;
}

template <typename Move>
Layout with_bits_moved(const Layout& layout, const ir::Shape& shape, const Move& move) {
  Layout moved{shape, layout.threads, layout.is_rotated && single_row_axis(shape) != ir::kNoAxis};
  for (LaneBit& lane_bit : moved.threads) {
    if (lane_bit.axis != ir::kNoAxis) lane_bit = move(lane_bit);
  }
  return moved;
}

/// The bits of a lane's row-major number, where each is a bit of one axis.
std::optional<std::vector<LaneBit>> row_major_bits(const ir::Shape& shape) {
  const std::vector<int> axes = long_axes(shape);
  std::vector<LaneBit> bits;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (*axis != axes.front() && lowest_bit(shape[*axis]) != shape[*axis]) return std::nullopt;
    for (int bit = 0; bit < bits_for(shape[*axis]); ++bit) bits.push_back({*axis, bit});
  }
  return bits;
}

std::optional<Layout> reshaped(const Layout& layout, const ir::Shape& shape) {
  const std::vector<int> from = long_axes(layout.shape);
  const std::vector<int> to = long_axes(shape);
  const auto same_extent = [&](int a, int b) { return layout.shape[a] == shape[b]; };
  if (std::ranges::equal(from, to, same_extent)) {
    return with_bits_moved(layout, shape, [&](LaneBit old) {
      return LaneBit{to[std::ranges::find(from, old.axis) - from.begin()], old.bit};
    });
  }
  const auto old_bits = row_major_bits(layout.shape);
  const auto new_bits = row_major_bits(shape);
  if (!old_bits || !new_bits || layout.is_rotated) return std::nullopt;
  return with_bits_moved(layout, shape, [&](LaneBit old) {
    return new_bits->at(std::ranges::find(*old_bits, old) - old_bits->begin());
  });
}

/// A slice only picks slots if it leaves alone the lane bits that threads give.
std::optional<Layout> sliced(const Layout& layout, const ir::Window& window,
                             const ir::Shape& shape) {
  if (layout.is_rotated) return std::nullopt;
  for (const auto [axis, bit] : layout.threads) {
    if (axis == ir::kNoAxis) continue;
    const bool keeps_bit =
        window.steps[axis] == 1 && window.starts[axis] % (int64_t{2} << bit) == 0;
    if (!keeps_bit || bit >= bits_for(shape[axis])) return std::nullopt;
  }
  return Layout{shape, layout.threads};
}

}  // namespace

int64_t Layout::thread_mask(int axis) const {
  int64_t mask = 0;
  for (const LaneBit& lane_bit : threads) {
    if (lane_bit.axis == axis) mask |= int64_t{1} << lane_bit.bit;
  }
  return mask;
}

int Layout::replica_mask() const {
  int mask = 0;
  for (size_t bit = 0; bit < threads.size(); ++bit) {
    if (threads[bit].axis == ir::kNoAxis) mask |= 1 << bit;
  }
  return mask;
}

int Layout::fastest_axis() const {
  for (const LaneBit& lane_bit : threads) {
    if (lane_bit.axis != ir::kNoAxis) return lane_bit.axis;
  }
  const std::vector<int> axes = long_axes(shape);
  return axes.empty() ? rank() - 1 : axes.back();
}

int64_t Layout::run(int axis) const {
  if (axis == ir::kNoAxis || table) return 1;
  const int64_t mask = thread_mask(axis);
  return lowest_bit(mask != 0 ? mask : shape[axis]);
}

Slots::Slots(const Layout& layout) : along_(layout.rank()), strides_(layout.rank()) {
  if (layout.table) {
    size_ = layout.table->slots;
    return;
  }
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    const int64_t mask = layout.thread_mask(axis);
    const int64_t run = layout.run(axis);
    // Setting the thread's bits first makes the carry skip them. The last run is kept whole.
    for (int64_t lane = 0; lane - lane % run < layout.shape[axis];
         lane = ((lane | mask) + 1) & ~mask) {
      along_[axis].push_back(lane);
    }
    strides_[axis] = size_;
    size_ *= along_[axis].size();
  }
}

Position Slots::position(size_t slot) const {
  Position position;
  for (size_t axis = 0; axis < along_.size(); ++axis) {
    position.push_back(along_[axis][slot / strides_[axis] % along_[axis].size()]);
  }
  return position;
}

std::optional<size_t> Slots::find(const Position& position) const {
  size_t slot = 0;
  for (size_t axis = 0; axis < along_.size(); ++axis) {
    const auto found = std::ranges::lower_bound(along_[axis], position[axis]);
    if (found == along_[axis].end() || *found != position[axis]) return std::nullopt;
    slot += (found - along_[axis].begin()) * strides_[axis];
  }
  return slot;
}

std::vector<std::vector<size_t>> Slots::runs(int axis, int64_t length) const {
  const size_t step = length == 1 ? 1 : stride(axis);
  std::vector<std::vector<size_t>> runs;
  for (size_t slot = 0; slot < size_; ++slot) {
    if (slot / step % length != 0) continue;
    std::vector<size_t>& run = runs.emplace_back();
    for (int64_t k = 0; k < length; ++k) run.push_back(slot + k * step);
  }
  return runs;
}

int bits_for(int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
}

int single_row_axis(const ir::Shape& shape) {
  const std::vector<int> axes = long_axes(shape);
  return axes.size() == 1 ? axes.front() : ir::kNoAxis;
}

Layout blocked_layout(const ir::Shape& shape, int axis, int64_t run, int threads, int wave_size) {
  Layout layout{shape};
  const auto deal = [&](int along, int first, int end) {
    for (int bit = first; bit < std::min(end, bits_for(shape[along])); ++bit) {
      layout.threads.push_back({along, bit});
    }
  };
  if (axis != ir::kNoAxis) {
    constexpr int kAll = 63;
    const int wave_end = bits_for(run) + bits_for(wave_size);
    deal(axis, bits_for(run), wave_end);
    for (int other = layout.rank() - 1; other >= 0; --other) {
      if (other != axis) deal(other, 0, kAll);
    }
    deal(axis, wave_end, kAll);
  }
  layout.threads.resize(bits_for(threads));
  return layout;
}

Layout without_axis(const Layout& layout, int axis) {
  ir::Shape shape = layout.shape;
  shape.erase(shape.begin() + axis);
  return with_bits_moved(layout, shape, [&](LaneBit old) {
    return old.axis == axis ? LaneBit{} : LaneBit{old.axis - (old.axis > axis ? 1 : 0), old.bit};
  });
}

std::optional<Layout> operand_layout(const ir::Op& op, const Layout& result,
                                     const ir::Shape& shape) {
  switch (op.kind) {
    case ir::OpKind::Broadcast:
      return with_bits_moved(result, shape, [&](LaneBit old) {
        return shape.empty() || shape[old.axis] == 1 ? LaneBit{} : old;
      });
    case ir::OpKind::Permute:
      return with_bits_moved(result, shape, [&](LaneBit old) {
        return LaneBit{static_cast<int>(op.as<ir::Permutation>().order[old.axis]), old.bit};
      });
    case ir::OpKind::Slice: return sliced(result, op.as<ir::Window>(), shape);
    default: return reshaped(result, shape);
  }
}

std::optional<Layout> result_layout(const ir::Op& op, const Layout& operand,
                                    const ir::Shape& shape) {
  switch (op.kind) {
    case ir::OpKind::Broadcast: return std::nullopt;  // Replicas would repeat the work after it.
    case ir::OpKind::Permute:
      return with_bits_moved(operand, shape, [&](LaneBit old) {
        const std::vector<int64_t>& order = op.as<ir::Permutation>().order;
        return LaneBit{static_cast<int>(std::ranges::find(order, old.axis) - order.begin()),
                       old.bit};
      });
    case ir::OpKind::Slice: return sliced(operand, op.as<ir::Window>(), shape);
    default: return reshaped(operand, shape);
  }
}

}  // namespace tilebound::gpu
