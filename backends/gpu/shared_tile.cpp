#include "backends/gpu/shared_tile.h"

#include <algorithm>

#include "backends/gpu/access.h"
#include "backends/gpu/schedule.h"

namespace tilebound::gpu {
namespace {

using ir::OpKind;

/// Packed elements take a byte each here, so that any thread may write any lane.
ir::DType stored_dtype(ir::DType dtype) { return ir::is_packed(dtype) ? ir::DType::U8 : dtype; }

Register to_stored(ThreadBuilder& builder, Register value) {
  if (!ir::is_packed(builder.dtype_of(value))) return value;
  return builder.cast(builder.compute(OpKind::Bitcast, ir::DType::U4, {value}), ir::DType::U8);
}

Register from_stored(ThreadBuilder& builder, Register value, ir::DType dtype) {
  if (!ir::is_packed(dtype)) return value;
  return builder.compute(OpKind::Bitcast, dtype, {builder.cast(value, ir::DType::U4)});
}

SharedTile shared_like(Block& block, const Tile& tile) {
  return {block, block.builder.dtype_of(tile.slots[0]), tile.layout.shape,
          tile.layout.fastest_axis()};
}

void fill(Block& block, SharedTile& shared, const Tile& tile) {
  shared.place(block.shared.reserve(shared.bytes()));
  shared.write(tile);
  block.shared.publish();
}

/// Each slot of `layout` reads the lane that `source` gives for its number and its own lane.
template <typename Source>
Tile read_each(Block& block, SharedTile& shared, const Layout& layout, const Source& source) {
  const Lanes lanes(block, layout);
  Tile result{layout};
  for (size_t slot = 0; slot < lanes.slots().size(); ++slot) {
    result.slots.push_back(shared.read(source(slot, lanes.lane(slot)), 1, lanes.exists(slot))[0]);
  }
  return result;
}

}  // namespace

SharedTile::SharedTile(Block& block, ir::DType dtype, ir::Shape shape, int inner_axis)
    : block_(block),
      dtype_(dtype),
      shape_(std::move(shape)),
      inner_axis_(inner_axis),
      longest_run_(kVectorBytes / ir::bytes_of(dtype)) {
  if (inner_axis != ir::kNoAxis) row_length_ = shape_[inner_axis];
  while (row_length_ % longest_run_ != 0) longest_run_ /= 2;
}

void SharedTile::swizzle_for(const Layout& reader, int64_t run) {
  const int bytes = ir::bytes_of(dtype_);
  longest_run_ = std::min(run, longest_run_);
  const int end = std::min(bits_for(row_length_), bits_for(kBankPeriod / bytes));
  const auto wave =
      std::vector(reader.threads.begin(),
                  reader.threads.begin() + bits_for(std::min(block_.threads, block_.wave_size)));
  // Each bit that takes a wave to another row flips a bank bit that the wave leaves alone.
  int to = bits_for(std::max<int64_t>(longest_run_, kBankBytes / bytes));
  for (const LaneBit& from : wave) {
    if (from.axis == ir::kNoAxis || from.axis == inner_axis_) continue;
    while (std::ranges::count(wave, LaneBit{inner_axis_, to}) != 0) ++to;
    if (to < end) flips_.push_back({from, to++});
  }
  if (flips_.empty()) return;
  const int64_t span = int64_t{2} << flips_.back().to;
  row_length_ = (row_length_ + span - 1) / span * span;
}

int64_t SharedTile::bytes() const {
  const int64_t rows = shape_.empty() ? 1 : ir::lane_count(shape_) / shape_[inner_axis_];
  return rows * row_length_ * ir::bytes_of(dtype_);
}

int64_t SharedTile::run_in(const Layout& layout) const {
  int64_t run = layout.is_rotated ? 1 : std::min(longest_run_, layout.run(inner_axis_));
  while (run > 1 && layout.shape[inner_axis_] % run != 0) run /= 2;
  return run;
}

Instruction SharedTile::access_at(const Lane& lane, Register when) {
  ThreadBuilder& builder = block_.builder;
  Coordinate place = shape_.empty() ? Coordinate{builder.i32(0)} : lane[inner_axis_];
  if (!flips_.empty()) {
    const int64_t span = int64_t{2} << flips_.back().to;
    int64_t fixed_flips = place.fixed % span;
    place.fixed -= fixed_flips;
    for (const auto& [from, to] : flips_) {
      const Register shifted =
          builder.binary(OpKind::ShiftRight, lane[from.axis].varying, from.bit);
      const Register flip =
          builder.binary(OpKind::ShiftLeft, builder.binary(OpKind::And, shifted, 1), to);
      place.varying = builder.binary(OpKind::Xor, place.varying, flip);
      fixed_flips ^= (lane[from.axis].fixed >> from.bit & 1) << to;
    }
    place.varying = builder.binary(OpKind::Xor, place.varying, fixed_flips);
  }
  int64_t stride = row_length_;
  for (int axis = static_cast<int>(shape_.size()) - 1; axis >= 0; --axis) {
    if (axis == inner_axis_) continue;
    place.varying =
        builder.add(place.varying, builder.binary(OpKind::Mul, lane[axis].varying, stride));
    place.fixed += lane[axis].fixed * stride;
    stride *= shape_[axis];
  }
  const int bytes = ir::bytes_of(dtype_);
  return {.operands = {builder.add(block_.shared_base,
                                   builder.binary(OpKind::Mul, place.varying, bytes))},
          .when = when,
          .immediate = offset_ + place.fixed * bytes,
          .space = Space::Shared};
}

void SharedTile::write(const Tile& tile, int axis, int64_t shift) {
  ThreadBuilder& builder = block_.builder;
  const Lanes lanes(block_, tile.layout);
  const Register is_writer = block_.is_first_among(tile.layout.replica_mask());
  int64_t length = run_in(tile.layout);
  if (axis == inner_axis_ && shift % length != 0) length = 1;
  for (const std::vector<size_t>& run : lanes.slots().runs(inner_axis_, length)) {
    Lane lane = lanes.lane(run[0]);
    Register when = builder.both(is_writer, lanes.exists(run[0]));
    if (!shape_.empty() && tile.layout.shape[axis] > shape_[axis]) {
      if (!tile.layout.is_linear()) lane[axis] = {block_.value_of(lane[axis])};
      when = builder.both(when, enter_part(builder, lane[axis], -shift, shape_[axis]));
    } else if (shift != 0) {
      lane[axis].fixed += shift;
    }
    Instruction store = access_at(lane, when);
    store.code = Code::Store;
    Registers values = pick(tile.slots, run);
    for (Register& value : values) value = to_stored(builder, value);
    for (const Register word : builder.pack(values)) store.operands.push_back(word);
    builder.emit(std::move(store));
  }
}

Registers SharedTile::read(const Lane& first, size_t count, Register when) {
  ThreadBuilder& builder = block_.builder;
  const ir::DType stored = stored_dtype(dtype_);
  Registers values = builder.unpack(builder.load(access_at(first, when), stored, count), stored);
  for (Register& value : values) value = from_stored(builder, value, dtype_);
  return values;
}

// A rotated run lies across two vectors, at a place that is the same in every thread.
void SharedTile::read_rotated_runs(const Lanes& lanes, Tile& tile) {
  ThreadBuilder& builder = block_.builder;
  const int bytes = ir::bytes_of(dtype_);
  const int64_t length = kVectorBytes / bytes;
  if (ir::is_packed(dtype_) || bytes > kBankBytes || longest_run_ != length ||
      tile.layout.run(inner_axis_) < length)
    return;
  for (const std::vector<size_t>& run : lanes.slots().runs(inner_axis_, length)) {
    if (lanes.may_wrap(run[0])) continue;
    Lane lane = lanes.lane(run[0]);
    Coordinate& first = lane[inner_axis_];
    const Register skew = builder.binary(OpKind::Mod, first.varying, length);
    first.varying = builder.sub(first.varying, skew);
    Registers words;
    for (int vector = 0; vector < 2; ++vector, first.fixed += length) {
      const Register exists = ends_by(builder, first, 1, builder.i32(row_length_));
      for (const Register word :
           builder.load(access_at(lane, exists), ir::DType::U32, kVectorBytes / kBankBytes)) {
        words.push_back(word);
      }
    }
    words = drop_bytes(builder, std::move(words), builder.binary(OpKind::Mul, skew, bytes), bytes);
    for (Register& word : words)
      word = bytes == kBankBytes ? builder.compute(OpKind::Bitcast, dtype_, {word}) : word;
    const Registers values = builder.unpack(words, dtype_);
    for (size_t k = 0; k < run.size(); ++k) tile.slots[run[k]] = values[k];
  }
}

Tile SharedTile::read(const Layout& layout) {
  const Lanes lanes(block_, layout);
  Tile tile{layout, Registers(lanes.slots().size())};
  if (layout.is_rotated && inner_axis_ == layout.fastest_axis()) read_rotated_runs(lanes, tile);
  for (const std::vector<size_t>& run : lanes.slots().runs(inner_axis_, run_in(layout))) {
    if (tile.slots[run[0]]) continue;
    const Registers values = read(lanes.lane(run[0]), run.size(), lanes.exists(run[0]));
    for (size_t k = 0; k < run.size(); ++k) tile.slots[run[k]] = values[k];
  }
  return tile;
}

SharedTile share(Block& block, const Tile& tile) {
  SharedTile shared = shared_like(block, tile);
  fill(block, shared, tile);
  return shared;
}

Tile redistribute(Block& block, const Tile& tile, const Layout& layout) {
  SharedTile shared = shared_like(block, tile);
  if (tile.layout.is_linear() && layout.is_linear()) {
    shared.swizzle_for(layout, shared.run_in(tile.layout));
  }
  fill(block, shared, tile);
  return shared.read(layout);
}

Tile sum_over_teams(Block& block, Tile tile, int teams, const Layout& layout) {
  const auto with_team_axis = [&](Layout stacked) {
    stacked.shape.insert(stacked.shape.begin(), teams);
    for (LaneBit& each : stacked.threads) each.axis += each.axis == ir::kNoAxis ? 0 : 1;
    return stacked;
  };
  tile.layout = with_team_axis(tile.layout);
  const int team_bits = bits_for(teams);
  for (int bit = 0; bit < team_bits; ++bit) tile.layout.threads.end()[bit - team_bits] = {0, bit};
  const Layout reader = with_team_axis(layout);
  SharedTile shared(block, block.builder.dtype_of(tile.slots[0]), reader.shape,
                    reader.fastest_axis());
  shared.swizzle_for(tile.layout, kRunOfTeamSums);
  fill(block, shared, tile);

  const Registers parts = shared.read(reader).slots;
  Tile total{layout, {parts.begin(), parts.begin() + std::ssize(parts) / teams}};
  for (size_t k = total.slots.size(); k < parts.size(); ++k) {
    Register& sum = total.slots[k % total.slots.size()];
    sum = block.builder.add(sum, parts[k]);
  }
  return total;
}

Tile take(Block& block, const Tile& tile, const Tile& lanes, int axis) {
  SharedTile shared = share(block, tile);
  return read_each(block, shared, lanes.layout, [&](size_t slot, Lane lane) {
    lane[axis] = {block.builder.cast(lanes.slots[slot], ir::DType::I32)};
    return lane;
  });
}

Tile concatenate(Block& block, const Tile& first, const Tile& second, int axis,
                 const Layout& result) {
  SharedTile shared(block, block.builder.dtype_of(first.slots[0]), result.shape,
                    result.fastest_axis());
  shared.place(block.shared.reserve(shared.bytes()));
  shared.write(first);
  shared.write(second, axis, first.layout.shape[axis]);
  block.shared.publish();
  return shared.read(result);
}

Tile move_lanes(Block& block, const ir::Op& op, const Tile& operand, const Layout& result) {
  const auto source = [&](size_t /*slot*/, const Lane& lane) {
    return source_lane(block, op, operand.layout.shape, result.shape, lane);
  };
  const std::optional<Layout> local = operand_layout(op, result, operand.layout.shape);
  if (const Layout upright{result.shape, result.threads};
      !local && result.is_rotated && operand_layout(op, upright, operand.layout.shape)) {
    return redistribute(block, move_lanes(block, op, operand, upright), result);
  }
  if (!local) {
    SharedTile shared = share(block, operand);
    return read_each(block, shared, result, source);
  }

  // Every thread then picks the same slots as thread 0, whose lanes are constants.
  const Tile held = *local == operand.layout ? operand : redistribute(block, operand, *local);
  const Slots from(*local);
  const Slots to(result);
  Tile moved{result};
  for (size_t slot = 0; slot < to.size(); ++slot) {
    Lane lane;
    for (const int64_t number : to.position(slot)) lane.push_back({block.builder.i32(0), number});
    Position position;
    for (const Coordinate coordinate : source(slot, lane)) {
      position.push_back(static_cast<int64_t>(*block.builder.constant_of(coordinate.varying)) +
                         coordinate.fixed);
    }
    moved.slots.push_back(held.slots[from.find(position).value_or(0)]);  // None for a surplus slot.
  }
  return moved;
}

}  // namespace tilebound::gpu
