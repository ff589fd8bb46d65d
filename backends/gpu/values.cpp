#include "backends/gpu/values.h"

#include <algorithm>
#include <numeric>

#include "backends/gpu/shared_tile.h"

namespace tilebound::gpu {

using ir::DType;
using ir::OpKind;
using ir::Value;

namespace {

Rounding rounding_of(const Dataflow& dataflow, const ir::Op& op) {
  const Value result = op.result();
  if (dataflow.dtype_of(result) != DType::F32) return Rounding::MayFuse;
  if (op.kind == OpKind::Erf || op.kind == OpKind::Tanh)
    return dataflow.is_only_incremented(result) ? Rounding::Activation : Rounding::MayFuse;
  if (op.kind != OpKind::Div || !dataflow.is_only_narrowed(result)) return Rounding::MayFuse;
  const ir::Op* divisor = dataflow.definition(op.operands[1]);
  const Value term = divisor != nullptr ? dataflow.incremented_by(*divisor) : Value{};
  const ir::Op* source = term ? dataflow.definition(term) : nullptr;
  const bool is_power =
      source != nullptr && (source->kind == OpKind::Exp || source->kind == OpKind::Exp2);
  return is_power ? Rounding::Activation : Rounding::Approximate;
}

}  // namespace

Values::Values(Block& block, const Dataflow& dataflow, const Schedule& schedule)
    : block_(block), builder_(block.builder), dataflow_(dataflow), schedule_(schedule) {
  const auto parameter = [&](Slot::Kind kind, size_t number, DType dtype) {
    slots_.push_back({kind, static_cast<int64_t>(number)});
    return builder_.pure(Code::Parameter, dtype, std::ssize(slots_) - 1);
  };
  const ir::Program& program = dataflow.program();
  for (size_t k = 0; k < program.tensors.size(); ++k) {
    const bool is_shared = program.tensors[k].kind == ir::Tensor::Kind::Shared;
    addresses_.push_back(is_shared ? builder_.i64(0)
                                   : parameter(Slot::Kind::Address, k, DType::I64));
  }
  for (size_t k = 0; k < program.body.arguments.size(); ++k) {
    const Value argument = program.body.arguments[k];
    define(argument, parameter(Slot::Kind::Argument, k, dataflow.dtype_of(argument)));
  }
  for (const ir::Op& op : program.body.ops) {
    if (op.kind != OpKind::Constant) continue;
    define(op.result(),
           builder_.constant(dataflow.dtype_of(op.result()), op.as<ir::Literal>().bits));
  }
}

Slot Values::slot_of(Value value) const {
  if (const auto constant = builder_.constant_of(scalar(value))) {
    return {Slot::Kind::Constant, static_cast<int64_t>(*constant)};
  }
  const std::vector<Value>& arguments = dataflow_.program().body.arguments;
  return {Slot::Kind::Argument, std::ranges::find(arguments, value) - arguments.begin()};
}

Layout Values::layout_of(Value value) const {
  if (dataflow_.is_held(value)) return schedule_.layouts.at(value);
  const ir::Shape& shape = dataflow_.shape_of(value);
  return blocked_layout(shape, Layout{shape}.fastest_axis(), 1, block_.threads, block_.wave_size);
}

Tile Values::convert(const Tile& tile, const Layout& layout) {
  return tile.layout == layout ? tile : redistribute(block_, tile, layout);
}

void Values::define(Value value, const Tile& tile) {
  registers_[value] = convert(tile, layout_of(value)).slots;
}

Tile Values::tile(Value value, const Layout& layout) {
  if (!dataflow_.is_formula(value))
    return convert({layout_of(value), registers_.at(value)}, layout);
  const Lanes lanes(block_, layout);
  Tile tile{layout};
  for (size_t slot = 0; slot < lanes.slots().size(); ++slot) {
    tile.slots.push_back(evaluate(value, lanes.lane(slot)));
  }
  return tile;
}

Register Values::evaluate(Value formula, const Lane& lane) {
  if (!dataflow_.is_formula(formula)) return scalar(formula);
  const ir::Op& op = *dataflow_.definition(formula);
  if (op.kind == OpKind::Arange) return builder_.cast(block_.value_of(lane[0]), DType::I64);
  if (moves_lanes(op.kind)) {
    const Value operand = op.operands[0];
    return evaluate(operand, source_lane(block_, op, dataflow_.shape_of(operand),
                                         dataflow_.shape_of(formula), lane));
  }
  if ((op.kind == OpKind::Less || op.kind == OpKind::LessEqual) && lane.size() > 1 &&
      dataflow_.is_index(op.operands[0]) && dataflow_.is_index(op.operands[1])) {
    return compare_indices(op, lane);
  }
  Registers operands;
  for (const Value operand : op.operands) operands.push_back(evaluate(operand, lane));
  return compute(op, std::move(operands));
}

Coordinate Values::evaluate_sum(Value formula, const Lane& lane) {
  if (!dataflow_.is_formula(formula)) return {scalar(formula)};
  const ir::Op& op = *dataflow_.definition(formula);
  if (op.kind == OpKind::Arange) return {builder_.cast(lane[0].varying, DType::I64), lane[0].fixed};
  if (moves_lanes(op.kind)) {
    const Value operand = op.operands[0];
    return evaluate_sum(operand, source_lane(block_, op, dataflow_.shape_of(operand),
                                             dataflow_.shape_of(formula), lane));
  }
  if (op.kind != OpKind::Add && op.kind != OpKind::Sub) return {evaluate(formula, lane)};
  const Coordinate a = evaluate_sum(op.operands[0], lane);
  const Coordinate b = evaluate_sum(op.operands[1], lane);
  return {builder_.binary(op.kind, a.varying, b.varying),
          op.kind == OpKind::Add ? a.fixed + b.fixed : a.fixed - b.fixed};
}

// A matrix's mask would take two 64-bit sums and a comparison in every slot. The constants are lane
// numbers, so the slots can share the gap between the other parts, cut off far beyond those.
Register Values::compare_indices(const ir::Op& comparison, const Lane& lane) {
  constexpr int64_t kWidestGap = int64_t{1} << 30;
  const auto [low, low_fixed] = evaluate_sum(comparison.operands[0], lane);
  const auto [high, high_fixed] = evaluate_sum(comparison.operands[1], lane);
  const Register falls = builder_.binary(OpKind::Less, high, low);
  const Register distance = builder_.cast(
      builder_.select(falls, builder_.sub(low, high), builder_.sub(high, low)), DType::U64);
  const Register size =
      builder_.cast(builder_.binary(OpKind::Min, distance, kWidestGap), DType::I32);
  const Register gap = builder_.select(falls, builder_.sub(builder_.i32(0), size), size);
  return builder_.binary(comparison.kind, builder_.i32(low_fixed - high_fixed), gap);
}

Register Values::compute(const ir::Op& op, Registers operands) {
  return builder_.compute(op.kind, dataflow_.dtype_of(op.result()), std::move(operands),
                          rounding_of(dataflow_, op));
}

MaskRegisters Values::mask(const ir::Mask& mask, const Layout& layout) {
  MaskRegisters result{mask.guard ? scalar(mask.guard) : builder_.boolean(true)};
  for (const int64_t extent : layout.shape) {
    result.intervals.push_back({builder_.i32(0), builder_.i32(extent), extent});
  }
  for (const ir::Interval& interval : mask.intervals) {
    const int64_t extent = layout.shape[interval.axis];
    const auto side = [&](Value value) {
      return builder_.bounded(builder_.cast(scalar(value), DType::I32), 0, extent);
    };
    MaskRegisters::Interval& own = result.intervals[interval.axis];
    if (interval.first) own.first = side(interval.first);
    if (interval.end) own.end = side(interval.end);
    own.multiple = interval.end ? interval.multiple : std::gcd(interval.multiple, extent);
  }
  if (mask.lanes) result.lanes = tile(mask.lanes, layout).slots;
  return result;
}

Register Values::first_offset(const ir::Access& access,
                              const std::function<Register(Value)>& scalar) {
  Register offset = access.offset ? scalar(access.offset) : builder_.i64(0);
  for (const ir::AccessAxis& axis : access.axes) {
    if (!dataflow_.shape_of(axis.bound.start).empty()) continue;
    const Register start = scalar(axis.bound.start);
    offset = builder_.add(offset, builder_.binary(OpKind::Mul, start, scalar(axis.stride)));
  }
  return offset;
}

Addressing Values::addressing(const ir::Access& access, const Layout& layout) {
  const int bytes = ir::bytes_of(dataflow_.program().tensors[access.tensor].dtype);
  Addressing result{.steps = Registers(layout.shape.size(), builder_.i64(0))};
  for (const ir::AccessAxis& axis : access.axes) {
    const ir::Bound& bound = axis.bound;
    const Register stride = builder_.binary(OpKind::Mul, scalar(axis.stride), bytes);
    if (bound.lane_axis != ir::kNoAxis) {
      Register& step = result.steps[bound.lane_axis];
      step = builder_.add(step, builder_.binary(OpKind::Mul, stride, bound.step));
    }
    if (dataflow_.shape_of(bound.start).empty()) continue;
    const Registers indices = tile(bound.start, layout).slots;
    result.offsets.resize(indices.size(), builder_.i64(0));
    for (size_t slot = 0; slot < indices.size(); ++slot) {
      result.offsets[slot] =
          builder_.add(result.offsets[slot], builder_.binary(OpKind::Mul, indices[slot], stride));
    }
  }

  Register offset = first_offset(access, [&](Value value) { return scalar(value); });
  // The proof covers the lanes of the mask, so lane 0 must be there whenever another is.
  const auto cuts_front = [](const ir::Interval& interval) { return bool(interval.first); };
  if (access.index_bits == 32 && result.offsets.empty() && !access.mask.lanes &&
      std::ranges::none_of(access.mask.intervals, cuts_front)) {
    offset = builder_.cast(builder_.cast(offset, DType::I32), DType::I64);
  }
  result.base =
      builder_.add(addresses_[access.tensor], builder_.binary(OpKind::Mul, offset, bytes));
  return result;
}

/// A loop's coordinate counts as its first, and what was loaded or carried as 0.
Register Values::foresee(Value value, int& fuel) {
  if (registers_.contains(value)) return scalar(value);
  const ir::Op& op = *dataflow_.definition(value);
  const DType dtype = dataflow_.dtype_of(value);
  if (op.kind == OpKind::Constant) return builder_.constant(dtype, op.as<ir::Literal>().bits);
  if (--fuel < 0) return builder_.constant(dtype, 0);
  if (op.kind == OpKind::For && value == op.regions[0].arguments[0]) {
    return foresee(op.as<ir::Range>().start, fuel);
  }
  if (!ir::is_elementwise(op.kind)) return builder_.constant(dtype, 0);
  Registers operands;
  for (const Value operand : op.operands) operands.push_back(foresee(operand, fuel));
  return compute(op, std::move(operands));
}

Register Values::foresee_phase(const ir::Access& access) {
  const int bytes = ir::bytes_of(dataflow_.program().tensors[access.tensor].dtype);
  int fuel = 200;
  const Register offset = first_offset(access, [&](Value value) { return foresee(value, fuel); });
  const Register origin = builder_.binary(OpKind::FloorDiv, addresses_[access.tensor], bytes);
  const Register element = builder_.cast(builder_.add(origin, offset), DType::I32);
  return builder_.binary(OpKind::Mod, element, kMaxPhase / bytes);
}

}  // namespace tilebound::gpu
