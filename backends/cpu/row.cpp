#include "backends/cpu/row.h"

#include <algorithm>

#include "backends/cpu/lookahead.h"

namespace tilebound::cpu {
namespace {

using enum ir::OpKind;

constexpr int kStridedCost = 16;

int moving_axis(const Place& place) {
  const auto moving =
      std::ranges::find_if(place, [](const Index& index) { return index.step != 0; });
  return moving == place.end() ? ir::kNoAxis : static_cast<int>(moving - place.begin());
}

/// Sums, differences and multiples of ramps are ramps.
void follow_ramps(ir::OpKind kind, const Lanes& a, const Lanes& b, Lanes& result) {
  if (!(a.uniform || a.ramp_start) || !(b.uniform || b.ramp_start)) return;
  const auto start = [](const Lanes& x) { return x.uniform ? x.uniform : x.ramp_start; };
  const auto step = [](const Lanes& x) { return x.uniform ? like(x.uniform, 0) : x.ramp_step; };
  if (kind == Add || kind == Sub) {
    result.ramp_start = kind == Add ? start(a) + start(b) : start(a) - start(b);
    result.ramp_step = kind == Add ? step(a) + step(b) : step(a) - step(b);
  } else if (kind == Mul && (a.uniform || b.uniform)) {
    result.ramp_start = start(a) * start(b);
    result.ramp_step = a.uniform ? a.uniform * step(b) : step(a) * b.uniform;
  }
}

}  // namespace

Chunk single_lane(llvm::Function& code) { return {.position = code.integer(0)}; }

Val positions(const Chunk& chunk) {
  return chunk.position.function->ramp(Element::I32, chunk.width) +
         cast(chunk.position, Element::I32);
}

Val Lanes::at(Chunk& chunk) const {
  if (uniform) return uniform;
  Val& value = chunk.computed[this];
  if (!value) value = compute(chunk);
  return value;
}

Addresses Path::at(Chunk& chunk) const {
  Addresses lanes{elements_after(start, element, chunk.position * stride), stride};
  for (const auto& [indices, axis_stride] : gathered) {
    const Val offsets = indices->vector_at(chunk) * axis_stride;
    lanes.offsets = lanes.offsets ? lanes.offsets + offsets : offsets;
  }
  if (ahead && chunk.is_interior) {
    prefetch_lines(elements_after(lanes.start, element, ahead), element, chunk.width);
  }
  return lanes;
}

Val Test::at(Chunk& chunk) const {
  Val mask = lanes != nullptr ? lanes->at(chunk) : Val{};
  if (!chunk.is_interior || chunk.width == 1) mask = both(mask, uniform);
  if (!chunk.is_interior && first) mask = both(mask, positions(chunk) >= cast(first, Element::I32));
  if (!chunk.is_interior && end) mask = both(mask, positions(chunk) < cast(end, Element::I32));
  return mask ? splat(mask, chunk.width) : mask;
}

const Lanes& Row::keep(const Place& place, std::function<Val(Chunk&)> compute) {
  if (moving_axis(place) != ir::kNoAxis) return keep({.compute = std::move(compute)});
  Chunk lane = single_lane(block_.code);
  return keep({.uniform = compute(lane)});
}

const Lanes& Row::open(ir::Value value, const Place& place) {
  if (block_.type_of(value).is_scalar()) return keep({.uniform = block_.scalar(value)});
  std::vector<int64_t> key = {value.id};
  for (const Index& index : place) {
    key.insert(key.end(), {reinterpret_cast<intptr_t>(index.base.handle), index.step});
  }
  const Lanes*& lanes = opened_[key];
  if (lanes != nullptr) return *lanes;
  const auto turned = block_.turned.find({value, moving_axis(place)});
  const Buffer* buffer = turned != block_.turned.end() ? &turned->second : block_.buffer_of(value);
  lanes = buffer != nullptr ? &open(*buffer, place) : &open_lazy(*block_.definition(value), place);
  return *lanes;
}

Path Row::path(const Buffer& buffer, const Place& place) {
  Val index = block_.code.integer(0);
  int64_t stride = 0;
  for (size_t axis = 0; axis < place.size(); ++axis) {
    index = index + place[axis].base * buffer.strides[axis];
    stride += place[axis].step * buffer.strides[axis];
  }
  if (stride != 0) cost_ += std::abs(stride) == 1 ? 1 : kStridedCost;
  return {llvm::stored_element_of(buffer.type.dtype), block_.address(buffer, index),
          block_.code.integer(stride)};
}

const Lanes& Row::open(const Buffer& buffer, const Place& place) {
  return keep(place, [this, path = path(buffer, place), dtype = buffer.type.dtype](Chunk& chunk) {
    const Val mask = path.stride.is(1) ? Val{} : chunk.active;
    return from_stored(dtype,
                       load_lanes(block_.isa, path.at(chunk), path.element, chunk.width, mask));
  });
}

void Row::write(const Path& buffer, Val stored, Chunk& chunk) {
  const Addresses to = buffer.at(chunk);
  stored = splat(stored, chunk.width);
  if (!chunk.active || !to.is_contiguous())
    return store_lanes(block_.isa, to, stored, chunk.active);
  // No other thread has the arena, so the spare lanes can be written back as they were.
  const Val before = block_.code.load(to.start, buffer.element, chunk.width);
  block_.code.store(to.start, select(chunk.active, stored, before));
}

Path Row::open(const ir::Access& access, const Place& place) {
  llvm::Function& code = block_.code;
  Path path{
      .element = llvm::stored_element_of(block_.schedule.program.tensors[access.tensor].dtype),
      .stride = code.integer(0)};
  Val offset = access.offset ? block_.scalar(access.offset) : code.integer(0);
  for (const ir::AccessAxis& axis : access.axes) {
    const Val stride = block_.scalar(axis.stride);
    const Lanes& start = open(axis.bound.start, place);
    if (start.uniform) {
      offset = offset + start.uniform * stride;
    } else if (start.ramp_start) {
      offset = offset + start.ramp_start * stride;
      path.stride = path.stride + start.ramp_step * stride;
    } else {
      path.gathered.emplace_back(&start, stride);
    }
    if (axis.bound.lane_axis == ir::kNoAxis) continue;
    const Index& lane = place[axis.bound.lane_axis];
    offset = offset + lane.base * axis.bound.step * stride;
    path.stride = path.stride + stride * (lane.step * axis.bound.step);
  }
  path.start = elements_after(block_.tensor_address(access.tensor), path.element, offset);

  if (const int axis = moving_axis(place); axis != ir::kNoAxis) {
    if (axis == access.vector_axis && path.gathered.empty()) path.stride = code.integer(1);
    const bool is_contiguous = path.gathered.empty() && path.stride.is(1);
    cost_ += is_contiguous ? 1 : kStridedCost;
    if (!is_contiguous || !has_masked_move(block_.isa, {path.start, path.stride}, path.element))
      moves_edges_by_lane_ = true;
  }
  return path;
}

Test Row::open(const ir::Mask& mask, const Place& place) {
  Test test;
  if (mask.guard) test.uniform = block_.scalar(mask.guard);
  for (const auto& [axis, first, end, multiple] : mask.intervals) {
    const auto& [base, step] = place[axis];
    if (step != 0) {
      if (first) test.first = block_.scalar(first) - base;
      if (end) test.end = block_.scalar(end) - base;
    } else {
      if (first) test.uniform = both(test.uniform, base >= block_.scalar(first));
      if (end) test.uniform = both(test.uniform, base < block_.scalar(end));
    }
  }
  if (mask.lanes) {
    test.lanes = &open(mask.lanes, place);
    if (test.lanes->uniform)
      test.uniform = both(test.uniform, std::exchange(test.lanes, nullptr)->uniform);
  }
  if (moving_axis(place) == ir::kNoAxis) return test;

  const auto narrow = [](Val& side, Val bound, auto innermost) {
    if (bound) side = side ? innermost(side, bound) : bound;
  };
  narrow(interior_.first, test.first, llvm::greater);
  narrow(interior_.end, test.end, llvm::lesser);
  if (test.uniform) {
    narrow(interior_.end, select(test.uniform, block_.code.integer(INT32_MAX), 0), llvm::lesser);
  }
  return test;
}

const Lanes& Row::open_lazy(const ir::Op& op, const Place& place) {
  if (ir::is_elementwise(op.kind)) return open_elementwise(op, place);
  switch (op.kind) {
    case Arange: return open_arange(place[0]);
    case Take: return open_take(op, place);
    case Pad: return open_pad(op, place);
    case Load: return open_load(op, place);
    default: return open_moved(op, place);
  }
}

const Lanes& Row::open_arange(const Index& index) {
  if (index.step == 0) return keep({.uniform = index.base});
  // Counting in i32 lets LLVM narrow the comparisons and conversions that follow.
  const auto compute = [base = index.base](Chunk& chunk) {
    return cast(positions(chunk) + cast(base, Element::I32), Element::I64);
  };
  return keep({.compute = compute, .ramp_start = index.base, .ramp_step = block_.code.integer(1)});
}

const Lanes& Row::open_elementwise(const ir::Op& op, const Place& place) {
  std::vector<const Lanes*> operands;
  for (const ir::Value operand : op.operands) operands.push_back(&open(operand, place));
  Lanes result{.compute = [this, &op, operands](Chunk& chunk) {
    std::vector<Val> values;
    for (const Lanes* operand : operands) values.push_back(operand->at(chunk));
    return block_.apply(op, values);
  }};
  if (std::ranges::all_of(operands, [](const Lanes* operand) { return bool(operand->uniform); })) {
    return keep({}, result.compute);
  }
  cost_ += cost_of(block_.schedule.program, op);
  if (operands.size() == 2) follow_ramps(op.kind, *operands[0], *operands[1], result);
  return keep(std::move(result));
}

const Lanes& Row::open_moved(const ir::Op& op, const Place& place) {
  const std::vector<int> axes = operand_axes(block_.schedule.program, op);
  Place moved(block_.type_of(op.operands[0]).rank(), {block_.code.integer(0)});
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] != ir::kNoAxis) moved[axes[axis]] = place[axis];
    if (op.kind != Slice) continue;
    const int64_t start = op.as<ir::Window>().starts[axis];
    const int64_t step = op.as<ir::Window>().steps[axis];
    moved[axis] = {place[axis].base * step + start, place[axis].step * step};
  }
  return open(op.operands[0], moved);
}

const Lanes& Row::open_take(const ir::Op& op, const Place& place) {
  const Buffer& buffer = *block_.buffer_of(op.operands[0]);
  const int axis = op.as<ir::Along>().axis;
  Place across = place;
  across[axis] = {block_.code.integer(0)};
  // Lanes that do not matter may hold any index.
  const Lanes& inside = keep(place, [&lanes = open(op.operands[1], place),
                                     extent = buffer.type.shape[axis]](Chunk& chunk) {
    return select(unsigned_less(lanes.at(chunk), extent), lanes.at(chunk), 0);
  });
  Path from = path(buffer, across);
  from.gathered.emplace_back(&inside, block_.code.integer(buffer.strides[axis]));
  cost_ += kStridedCost;
  return keep(place, [this, from, dtype = buffer.type.dtype](Chunk& chunk) {
    return from_stored(
        dtype, load_lanes(block_.isa, from.at(chunk), from.element, chunk.width, chunk.active));
  });
}

const Lanes& Row::open_pad(const ir::Op& op, const Place& place) {
  const Lanes& tile = open(op.operands[0], place);
  const Test test = open(op.as<ir::Padding>().mask, place);
  return keep(place, [&tile, test, fill = block_.scalar(op.operands[1])](Chunk& chunk) {
    const Val mask = test.at(chunk);
    return mask ? select(mask, tile.at(chunk), fill) : tile.at(chunk);
  });
}

const Lanes& Row::open_load(const ir::Op& op, const Place& place) {
  const auto& access = op.as<ir::Access>();
  const ir::Value tile = op.result();
  Path from = open(access, place);
  const Test test = open(access.mask, place);
  if (should_look_ahead(block_, tile) && from.stride.is(1)) {
    from.ahead = distance_to_next_trip(block_, tile);
  }
  return keep(place, [this, from, test, dtype = block_.type_of(tile).dtype](Chunk& chunk) {
    const Val mask = both(test.at(chunk), chunk.active);
    return from_stored(dtype,
                       load_lanes(block_.isa, from.at(chunk), from.element, chunk.width, mask));
  });
}

}  // namespace tilebound::cpu
