#include "runtime/plan/expansions.h"

#include <bit>
#include <map>

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using ir::Builder;
using ir::Value;

Value take(Builder& builder, Value tile, Value lanes, int axis) {
  return builder.pure(Take, {tile, lanes}, builder.type_of(tile), ir::Along{axis});
}

/// `count` lanes of `axis`, from lane `first`.
Value lanes_from(Builder& builder, Value tile, int axis, int64_t first, int64_t count) {
  ir::Type type = builder.type_of(tile);
  ir::Window window{ir::Shape(type.shape.size(), 0), ir::Shape(type.shape.size(), 1)};
  window.starts[axis] = first;
  type.shape[axis] = count;
  return builder.pure(Slice, {tile}, type, window);
}

/// The reduction, spread back over the lanes that it came from.
Value reduce_in_place(Builder& builder, Value tile, int axis, ir::OpKind combiner) {
  const ir::Shape shape = builder.type_of(tile).shape;
  const Value reduced = reduce(builder, tile, axis, combiner);
  if (builder.type_of(reduced).is_scalar()) return reduced;
  ir::Shape kept = shape;
  kept[axis] = 1;
  return builder.broadcast(builder.reshape(reduced, kept), shape);
}

Value is_nan(Builder& builder, Value tile) {
  return ir::is_float(builder.dtype_of(tile)) ? builder.binary(NotEqual, tile, tile)
                                              : builder.boolean(false);
}

/// The same values in a computing dtype, where they can be compared.
Value comparable(Builder& builder, Value tile) {
  const ir::DType dtype = builder.dtype_of(tile);
  if (ir::bits_of(dtype) == 64) return tile;
  return builder.cast(tile, ir::is_float(dtype) ? ir::DType::F32 : ir::DType::I64);
}

using Carried = std::vector<Value>;

/// A loop from `start` to `stop` by `step`, so that the code does not grow with the tile.
Carried repeat(Builder& builder, Value start, int64_t stop, int64_t step, const Carried& initial,
               const std::function<Carried(Value trip, const Carried&)>& body) {
  const ir::Range range = builder.range("", start, builder.integer(stop), builder.integer(step));
  std::vector<ir::Type> types = {ir::Type{}};
  for (const Value value : initial) types.push_back(builder.type_of(value));
  const std::vector<Value> arguments = builder.open(types);
  ir::Region region = builder.close(body(arguments[0], {arguments.begin() + 1, arguments.end()}));
  return builder.add(For, initial, {types.begin() + 1, types.end()}, range, {std::move(region)});
}

int64_t doublings_to_reach(int64_t extent) {
  return std::bit_width(static_cast<uint64_t>(extent - 1));
}

/// One lane of a sort: ordered by group, then value, then the lane that it came from.
struct Key {
  Value value;
  Value tag;  ///< The group in the bits from `kGroupShift` up, and the lane below them.
};
constexpr int64_t kGroupShift = 24;

Value precedes(Builder& builder, const Key& a, const Key& b, bool descending) {
  const Value first = comparable(builder, descending ? b.value : a.value);
  const Value second = comparable(builder, descending ? a.value : b.value);
  const auto is_below = [&](Value x, Value y) {
    const Value only_y_is_nan =
        builder.binary(And, is_nan(builder, y), builder.unary(Not, is_nan(builder, x)));
    return builder.binary(Or, builder.binary(Less, x, y), only_y_is_nan);
  };
  const auto group = [&](const Key& key) {
    return builder.binary(ShiftRight, key.tag, builder.integer(kGroupShift));
  };
  const Value same_group = builder.binary(Equal, group(a), group(b));
  const Value differ = builder.binary(Or, is_below(first, second), is_below(second, first));
  return builder.select(builder.binary(And, same_group, differ), is_below(first, second),
                        builder.binary(Less, a.tag, b.tag));
}

}  // namespace

Value reduce(Builder& builder, Value tile, int axis, ir::OpKind combiner) {
  ir::Type type = builder.type_of(tile);
  if (axis == ir::kAllAxes) {
    for (int last = type.rank() - 1; last >= 0; --last)
      tile = reduce(builder, tile, last, combiner);
    return tile;
  }
  type.shape.erase(type.shape.begin() + axis);
  return builder.pure(Reduce, {tile}, type, ir::Fold{axis, combiner});
}

// The extreme is NaN if any lane is, and then no lane equals it: so the lanes that hold the extreme
// or a NaN are exactly the candidates, and the least of their numbers is the answer.
Value first_extreme(Builder& builder, PartialTile tile, int axis, ir::OpKind combiner) {
  const ir::Shape shape = builder.type_of(tile.values).shape;
  if (shape.empty()) return builder.integer(0);
  const Value values = comparable(builder, tile.values);
  const Value extreme = reduce_in_place(builder, values, axis, combiner);
  const Value is_extreme =
      builder.binary(Or, builder.binary(Equal, values, extreme), is_nan(builder, values));
  const int64_t count = axis == ir::kAllAxes ? ir::lane_count(shape) : shape[axis];
  const Value numbers = axis == ir::kAllAxes
                            ? builder.reshape(builder.lane_numbers({count}, 0), shape)
                            : builder.lane_numbers(shape, axis);
  const Value none = builder.integer(count);
  const Value candidates =
      builder.select(builder.binary(And, is_extreme, tile.present), numbers, none);
  return builder.binary(Mod, reduce(builder, candidates, axis, Min), none);
}

// After trip k each lane has combined the present ones among the 2^(k+1) lanes that end at it.
Value scan_with(Builder& builder, PartialTile tile, int axis, Value initial,
                const Combiner& combine) {
  const ir::Shape shape = builder.type_of(tile.values).shape;
  const Value zero = builder.integer(0);
  const Carried scanned = repeat(
      builder, zero, doublings_to_reach(shape[axis]), 1, {tile.values, tile.present},
      [&](Value trip, const Carried& state) {
        const Value back = builder.binary(Sub, builder.lane_numbers(shape, axis),
                                          builder.binary(ShiftLeft, builder.integer(1), trip));
        const Value source = builder.binary(Max, back, zero);
        const Value earlier = take(builder, state[0], source, axis);
        const Value has_earlier = builder.binary(And, take(builder, state[1], source, axis),
                                                 builder.binary(LessEqual, zero, back));
        const Value joined = builder.select(state[1], combine(earlier, state[0]), earlier);
        return Carried{builder.select(has_earlier, joined, state[0]),
                       builder.binary(Or, has_earlier, state[1])};
      });
  const Value start = builder.broadcast(initial, shape);
  return builder.select(scanned[1], combine(start, scanned[0]), start);
}

Value reduce_with(Builder& builder, PartialTile tile, int axis, Value initial,
                  const Combiner& combine) {
  ir::Shape shape = builder.type_of(tile.values).shape;
  if (axis == ir::kAllAxes) {
    shape = {ir::lane_count(shape)};
    tile = {builder.reshape(tile.values, shape), builder.reshape(tile.present, shape)};
    axis = 0;
  }
  const Value last = lanes_from(builder, scan_with(builder, tile, axis, initial, combine), axis,
                                shape[axis] - 1, 1);
  shape.erase(shape.begin() + axis);
  return builder.reshape(last, shape);
}

Value apply_to_lanes(Builder& builder, const ir::Program& source, const ir::Region& function,
                     Value a, Value b, const std::function<Value(Value)>& outer) {
  std::map<Value, Value> values = {{function.arguments[0], a}, {function.arguments[1], b}};
  const auto lanes_of = [&](Value value) {
    return values.contains(value) ? values[value] : outer(value);
  };
  const std::function<void(const ir::Region&)> apply = [&](const ir::Region& region) {
    for (const ir::Op& op : region.ops) {
      std::vector<Value> operands;
      for (const Value operand : op.operands) operands.push_back(lanes_of(operand));
      if (op.kind == If) {
        for (const ir::Region& branch : op.regions) apply(branch);
        for (size_t k = 0; k < op.results.size(); ++k) {
          values[op.results[k]] = builder.select(operands[0], lanes_of(op.regions[0].yields[k]),
                                                 lanes_of(op.regions[1].yields[k]));
        }
      } else if (!ir::is_elementwise(op.kind) || !source.type_of(op.result()).is_scalar()) {
        throw Error(ErrorCode::Type,
                    "the function of a `reduce` or `scan` may only compute on scalars")
            .at(op.location);
      } else if (op.kind == Cast || op.kind == Bitcast) {
        values[op.result()] =
            builder.pure(op.kind, operands,
                         {source.type_of(op.result()).dtype, builder.type_of(operands[0]).shape});
      } else {
        values[op.result()] = builder.elementwise(op.kind, operands);
      }
    }
  };
  apply(function);
  return builder.broadcast(lanes_of(function.yields[0]), builder.type_of(a).shape);
}

// A bitonic network in which every comparator points the same way: each merge starts by comparing
// mirrored lanes. Lanes past the extent then act as the greatest keys and never move, so any extent
// works. Absent lanes form groups of their own, before and after the present ones.
Sorted sort(Builder& builder, PartialTile tile, const ir::Order& order) {
  const ir::Shape shape = builder.type_of(tile.values).shape;
  const int axis = order.axis;
  const Value one = builder.integer(1);
  const Value extent = builder.integer(shape[axis]);
  const Value lanes = builder.lane_numbers(shape, axis);
  Value absent_group = builder.integer(2);
  if (order.keep == 0) {
    const Value first_present =
        reduce_in_place(builder, builder.select(tile.present, lanes, extent), axis, Min);
    absent_group = builder.select(builder.binary(Less, lanes, first_present), builder.integer(0),
                                  absent_group);
  }
  const Value group = builder.select(tile.present, one, absent_group);
  const Value tags =
      builder.binary(Or, builder.binary(ShiftLeft, group, builder.integer(kGroupShift)), lanes);

  const auto merge = [&](Value level, const Carried& runs) {
    return repeat(builder, level, -1, -1, runs, [&](Value bit, const Carried& state) {
      const Value gap = builder.binary(ShiftLeft, one, bit);
      const Value mirror = builder.binary(Sub, builder.binary(Add, gap, gap), one);
      const Value wanted = builder.binary(
          Xor, lanes, builder.select(builder.binary(Equal, bit, level), mirror, gap));
      const Value partner = builder.select(builder.binary(Less, wanted, extent), wanted, lanes);
      const Key own{state[0], state[1]};
      const Key other{take(builder, own.value, partner, axis),
                      take(builder, own.tag, partner, axis)};
      const Value stays = builder.binary(Equal, precedes(builder, own, other, order.descending),
                                         builder.binary(Less, lanes, partner));
      return Carried{builder.select(stays, own.value, other.value),
                     builder.select(stays, own.tag, other.tag)};
    });
  };
  Carried sorted = repeat(builder, builder.integer(0), doublings_to_reach(shape[axis]), 1,
                          {tile.values, tags}, merge);
  sorted[1] = builder.binary(And, sorted[1], builder.integer((int64_t{1} << kGroupShift) - 1));
  if (order.keep == 0) return {sorted[0], sorted[1]};
  return {lanes_from(builder, sorted[0], axis, 0, order.keep),
          lanes_from(builder, sorted[1], axis, 0, order.keep)};
}

}  // namespace tilebound::plan
