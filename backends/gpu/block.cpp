#include "backends/gpu/block.h"

#include <cstdlib>
#include <map>

namespace tilebound::gpu {
namespace {

using ir::OpKind;

/// A number past the last lane gives a lane past the end of the outermost axis.
Lane lane_numbered(ThreadBuilder& builder, const ir::Shape& shape, Register number) {
  Lane lane(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    lane[axis] = {axis == 0 ? number : builder.binary(OpKind::Mod, number, shape[axis])};
    number = builder.binary(OpKind::FloorDiv, number, shape[axis]);
  }
  return lane;
}

Register number_of(Block& block, const ir::Shape& shape, const Lane& lane) {
  ThreadBuilder& builder = block.builder;
  Register number = builder.i32(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    number =
        builder.add(builder.binary(OpKind::Mul, number, shape[axis]), block.value_of(lane[axis]));
  }
  return number;
}

/// Where a reshape only adds or drops axes of one lane, the others keep their coordinates.
std::optional<Lane> relabelled_lane(Coordinate zero, const ir::Shape& operand,
                                    const ir::Shape& result, const Lane& lane) {
  Lane source(operand.size(), zero);
  size_t from = 0;
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) continue;
    while (result[from] == 1) ++from;
    if (result[from] != operand[axis]) return std::nullopt;
    source[axis] = lane[from++];
  }
  return source;
}

}  // namespace

Register Block::value_of(Coordinate coordinate) {
  return builder.binary(OpKind::Add, coordinate.varying, coordinate.fixed);
}

Register Block::gather_thread_bits(const std::vector<std::pair<int, int>>& moves) {
  std::map<int, int64_t> masks;  // The bits that move equally far take one shift.
  for (const auto& [from, to] : moves) masks[to - from] |= int64_t{1} << to;
  Register gathered = builder.i32(0);
  for (const auto& [shift, mask] : masks) {
    const Register moved =
        builder.binary(shift < 0 ? OpKind::ShiftRight : OpKind::ShiftLeft, thread, std::abs(shift));
    gathered = builder.add(gathered, builder.binary(OpKind::And, moved, mask));
  }
  return gathered;
}

Register Block::is_first_among(int mask) {
  return builder.binary(OpKind::Equal, builder.binary(OpKind::And, thread, mask), 0);
}

Lanes::Lanes(Block& block, const Layout& layout) : block_(block), layout_(layout), slots_(layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    std::vector<std::pair<int, int>> moves;
    for (size_t bit = 0; bit < layout.threads.size(); ++bit) {
      if (layout.threads[bit].axis == axis) moves.emplace_back(bit, layout.threads[bit].bit);
    }
    const Register own = block.gather_thread_bits(moves);
    const bool rotates = layout.is_rotated && layout.shape[axis] > 1;
    varying_.push_back(rotates ? block.builder.sub(own, block.phase) : own);
  }
}

Lane Lanes::unwrapped_lane(size_t slot) const {
  if (const LaneTable* table = layout_.table.get()) {
    ThreadBuilder& builder = block_.builder;
    const Register row = builder.binary(OpKind::Mul, block_.thread, table->slots);
    const Register index = builder.binary(OpKind::Add, row, static_cast<int64_t>(slot));
    return lane_numbered(builder, layout_.shape, builder.lookup(table->lanes, index));
  }
  const Position position = slots_.position(slot);
  Lane lane;
  for (size_t axis = 0; axis < position.size(); ++axis) {
    lane.push_back({varying_[axis], position[axis]});
  }
  return lane;
}

bool Lanes::may_wrap(size_t slot) const {
  return layout_.is_rotated && slots_.position(slot)[layout_.fastest_axis()] < kMaxPhase;
}

Lane Lanes::lane(size_t slot) const {
  Lane lane = unwrapped_lane(slot);
  if (!may_wrap(slot)) return lane;
  ThreadBuilder& builder = block_.builder;
  const int axis = layout_.fastest_axis();
  const int64_t period = (slots_.along(axis).back() | layout_.thread_mask(axis)) + 1;
  const Register number = block_.value_of(lane[axis]);
  lane[axis] = {builder.bounded(builder.binary(OpKind::Mod, number, period), 0, period - 1)};
  return lane;
}

Register Lanes::exists(size_t slot) const {
  ThreadBuilder& builder = block_.builder;
  const Lane own = lane(slot);
  Register inside = builder.boolean(true);
  for (size_t axis = 0; axis < own.size(); ++axis) {
    inside = builder.both(inside, ends_by(builder, own[axis], 1, builder.i32(layout_.shape[axis])));
  }
  return inside;
}

Register ends_by(ThreadBuilder& builder, Coordinate lane, int64_t count, Register end) {
  return builder.binary(OpKind::LessEqual, builder.i32(lane.fixed + count),
                        builder.sub(end, lane.varying));
}

Register starts_from(ThreadBuilder& builder, Coordinate lane, Register first) {
  return builder.binary(OpKind::LessEqual, builder.sub(first, lane.varying), lane.fixed);
}

Register enter_part(ThreadBuilder& builder, Coordinate& lane, int64_t first, int64_t length) {
  const Register is_inside = builder.both(starts_from(builder, lane, builder.i32(first)),
                                          ends_by(builder, lane, 1, builder.i32(first + length)));
  lane = {builder.binary(OpKind::Mod, lane.varying, length), lane.fixed % length};
  return is_inside;
}

Lane source_lane(Block& block, const ir::Op& op, const ir::Shape& operand, const ir::Shape& result,
                 const Lane& lane) {
  const Coordinate zero{block.builder.i32(0)};
  if (op.kind == OpKind::Reshape) {
    std::optional<Lane> source = relabelled_lane(zero, operand, result, lane);
    return source ? std::move(*source)
                  : lane_numbered(block.builder, operand, number_of(block, result, lane));
  }
  Lane source(operand.size(), zero);
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (op.kind == OpKind::Permute) {
      source[op.as<ir::Permutation>().order[axis]] = lane[axis];
    } else if (op.kind == OpKind::Slice) {
      const auto& window = op.as<ir::Window>();
      const int64_t step = result[axis] > 1 ? window.steps[axis] : 0;
      source[axis] = {block.builder.binary(OpKind::Mul, lane[axis].varying, step),
                      window.starts[axis] + step * lane[axis].fixed};
    } else if (operand[axis] > 1) {
      source[axis] = lane[axis];
    }
  }
  return source;
}

Registers pick(const Registers& slots, const std::vector<size_t>& run) {
  Registers picked;
  for (const size_t slot : run) picked.push_back(slots[slot]);
  return picked;
}

}  // namespace tilebound::gpu
