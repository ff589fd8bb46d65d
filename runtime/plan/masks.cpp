#include "runtime/plan/masks.h"

#include <algorithm>
#include <numeric>

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using ir::Builder;
using ir::DType;
using ir::Value;

Value keeps_to(Builder& builder, Value position, const ir::Bound& bound, Side side) {
  return side == Side::Low ? builder.binary(LessEqual, bound.lower, position)
                           : builder.binary(Less, position, bound.upper);
}

/// How many of `extent` lanes come before the side is crossed, in either direction. The start may
/// be any loaded value, so the gap is taken as a u64, where it cannot overflow.
Value lanes_before(Builder& builder, const ir::Bound& bound, Side side, int64_t extent) {
  const bool rises = bound.step > 0;
  const Value from = rises ? bound.start : limit_of(bound, side);
  const Value to = rises ? limit_of(bound, side) : bound.start;
  const auto word = [&](uint64_t value) { return builder.constant(DType::U64, value); };
  Value lanes = builder.binary(Sub, builder.cast(to, DType::U64), builder.cast(from, DType::U64));
  if (bound.step == 1) {
    lanes = builder.binary(Min, lanes, word(extent));
  } else {
    // Rising, the lane that lands on the limit has crossed it; falling, it has not.
    if (rises) lanes = builder.binary(Sub, lanes, word(1));
    const uint64_t pace = rises ? bound.step : 0 - static_cast<uint64_t>(bound.step);
    lanes = builder.binary(
        Add, builder.binary(Min, builder.binary(FloorDiv, lanes, word(pace)), word(extent - 1)),
        word(1));
  }
  return builder.select(builder.binary(rises ? Less : LessEqual, from, to),
                        builder.cast(lanes, DType::I64), builder.integer(0));
}

void narrow(Builder& builder, Value& slot, ir::OpKind combiner, Value test) {
  slot = slot ? builder.binary(combiner, slot, test) : test;
}

Value first_lanes(Builder& builder, Value tile, const ir::Shape& shape) {
  const ir::Window window{ir::Shape(shape.size(), 0), ir::Shape(shape.size(), 1)};
  return builder.pure(Slice, {tile}, {builder.dtype_of(tile), shape}, window);
}

}  // namespace

void add_test(Builder& builder, ir::Mask& mask, const ir::Shape& shape, const ir::Bound& bound,
              Side side, ir::Check check, int64_t multiple) {
  if (check == ir::Check::Proven) return;
  if (check == ir::Check::Scalar)
    return narrow(builder, mask.guard, And, keeps_to(builder, bound.start, bound, side));
  if (bound.lane_axis == ir::kNoAxis)
    return narrow(builder, mask.lanes, And, keeps_to(builder, bound.start, bound, side));

  const int64_t extent = shape[bound.lane_axis];
  auto interval = std::ranges::find(mask.intervals, bound.lane_axis, &ir::Interval::axis);
  if (interval == mask.intervals.end()) {
    interval = mask.intervals.insert(interval, {.axis = bound.lane_axis, .multiple = extent});
  }
  interval->multiple = std::gcd(interval->multiple, multiple);
  const bool is_leading = (side == Side::Low) == (bound.step > 0);
  narrow(builder, is_leading ? interval->first : interval->end, is_leading ? Max : Min,
         lanes_before(builder, bound, side, extent));
}

void report_stray_index(Builder& builder, const ir::Bound& bound, const ir::Mask& wanted,
                        const ir::Shape& shape, unsigned varying, std::string text) {
  // One test serves all the lanes that share an index.
  ir::Shape distinct = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if ((varying >> axis & 1U) == 0) distinct[axis] = 1;
  }
  if (varying == 0) distinct.clear();
  const auto shrunk = [&](Value value) {
    if (builder.type_of(value).is_scalar()) return builder.broadcast(value, distinct);
    return distinct.empty()
               ? builder.reshape(first_lanes(builder, value, ir::Shape(shape.size(), 1)), {})
               : first_lanes(builder, value, distinct);
  };
  Value index = shrunk(bound.start);
  if (bound.lane_axis != ir::kNoAxis && !distinct.empty()) {
    index = builder.binary(Add, index,
                           builder.binary(Mul, builder.lane_numbers(distinct, bound.lane_axis),
                                          builder.integer(bound.step)));
  }
  Value is_fine = builder.binary(And, keeps_to(builder, index, bound, Side::Low),
                                 keeps_to(builder, index, bound, Side::High));
  for (const Value where : {wanted.guard, wanted.lanes}) {
    if (where) is_fine = builder.binary(Or, is_fine, builder.unary(Not, shrunk(where)));
  }
  if (!wanted.intervals.empty()) {
    is_fine = builder.pure(Pad, {is_fine, builder.boolean(true)}, {DType::Bool, distinct},
                           ir::Padding{.mask = {.intervals = wanted.intervals}});
  }
  ir::Message message{.text = std::move(text),
                      .labels = {"index", "length"},
                      .source = ir::Message::Source::Derived};
  message.fix = "guard the access with `if` or `where=` to skip such an index";
  std::vector<Value> operands = {is_fine, index, shrunk(bound.upper)};
  if (builder.integer_of(bound.lower) != 0) {
    message.labels = {"index in the tensor", "view's end", "view's start"};
    operands.push_back(shrunk(bound.lower));
  }
  builder.add(Report, std::move(operands), {}, std::move(message));
}

}  // namespace tilebound::plan
