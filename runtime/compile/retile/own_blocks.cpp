#include "runtime/compile/retile/own_blocks.h"

#include <algorithm>
#include <numeric>

#include "runtime/compile/retile/uneven.h"

namespace tilebound::compile::retile {

using enum ir::OpKind;
using ir::Value;

Value OwnBlocks::in_first(Value scalar) const {
  const bool is_aligned = step_ % flow_.step() == 0;
  return evaluate(scalar,
                  is_aligned ? mapped_(flow_.coordinate()) : origin_at(builder_.integer(0)));
}

Value OwnBlocks::over_all(ir::OpKind kind, Value scalar) const {
  const int64_t own = flow_.step();
  if (own % step_ == 0) return in_first(scalar);
  // One term in place of many keeps the new program easy to prove.
  if (const Trend trend = find_trend(flow_, scalar); trend != Trend::Unknown) {
    const bool is_last = (trend == Trend::NeverFalls) == (kind == Max || kind == Or);
    return is_last ? evaluate(scalar, origin_at(builder_.integer(step_ - 1))) : in_first(scalar);
  }
  // The first lane may lie so far into its block.
  const int64_t lead = own - std::gcd(own, step_);
  Value all = in_first(scalar);
  for (int64_t offset = own; offset < lead + step_; offset += own) {
    const Value origin = origin_at(builder_.integer(std::min(offset, step_ - 1)));
    all = builder_.binary(kind, all, evaluate(scalar, origin));
  }
  return all;
}

Value OwnBlocks::by_lane(Value scalar, const ir::Shape& shape, int axis) const {
  const int64_t common = std::gcd(step_, shape[axis]);
  const Value scaled =
      builder_.binary(Mul, builder_.lane_numbers(shape, axis), builder_.integer(step_ / common));
  const Value offsets = builder_.binary(FloorDiv, scaled, builder_.integer(shape[axis] / common));
  return builder_.broadcast(evaluate(scalar, origin_at(offsets)), shape);
}

Value OwnBlocks::origin_at(Value offset) const {
  const Value start = mapped_(flow_.range().start);
  const Value own = builder_.integer(flow_.step());
  const Value last = builder_.binary(Sub, mapped_(flow_.range().stop), builder_.integer(1));
  const Value place =
      builder_.binary(Min, builder_.binary(Add, mapped_(flow_.coordinate()), offset), last);
  const Value number = builder_.binary(FloorDiv, builder_.binary(Sub, place, start), own);
  return builder_.binary(Add, start, builder_.binary(Mul, number, own));
}

Value OwnBlocks::evaluate(Value scalar, Value origin) const {
  const ir::Shape shape = builder_.type_of(origin).shape;
  std::map<Value, Value> values = {{flow_.coordinate(), origin}};
  const auto find = [&](Value value) {
    return values.contains(value) ? values.at(value) : mapped_(value);
  };
  const std::vector<const ir::Op*> ops = drifting_ops(flow_, scalar).value();
  for (const ir::Op* op : ops) {
    std::vector<Value> operands;
    for (const Value operand : op->operands)
      operands.push_back(builder_.broadcast(find(operand), shape));
    const ir::DType dtype = flow_.structure().program().type_of(op->result()).dtype;
    values[op->result()] = builder_.pure(op->kind, std::move(operands), {dtype, shape});
  }
  return find(scalar);
}

}  // namespace tilebound::compile::retile
