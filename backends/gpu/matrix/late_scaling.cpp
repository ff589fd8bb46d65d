#include "backends/gpu/matrix/late_scaling.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/ir/arithmetic.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;

class Rewriter {
 public:
  explicit Rewriter(ir::Program& program) : program_(program) {
    ir::for_each_op(std::as_const(program.body), [&](const ir::Op& op) {
      if (op.kind == OpKind::Broadcast && program.type_of(op.operands[0]).shape.empty()) {
        scalars_[op.result()] = op.operands[0];
      }
      if (op.kind == OpKind::Constant && program.type_of(op.result()).dtype == DType::F32) {
        constants_[op.result()] = ir::to_double(DType::F32, op.as<ir::Literal>().bits);
      }
    });
  }

  void rewrite(ir::Region& region) {
    for (ir::Op& op : region.ops) {
      for (ir::Region& inner : op.regions) rewrite(inner);
    }
    std::vector<Value> products;
    for (size_t k = 0; k < region.ops.size(); ++k) {
      ir::Op& op = region.ops[k];
      if (op.kind == OpKind::Dot) products.push_back(op.result());
      if (op.kind != OpKind::Mul || program_.type_of(op.result()).dtype != DType::F32) continue;
      if (scalars_.contains(op.operands[0])) std::swap(op.operands[0], op.operands[1]);
      if (std::ranges::count(products, op.operands[0]) == 0 || !scalars_.contains(op.operands[1]))
        continue;
      if (const std::vector<size_t> path = path_to_maximum(region, k); !path.empty()) {
        return postpone(region, path);
      }
    }
  }

 private:
  bool is_minus_infinity(Value value) const {
    const auto found = constants_.find(scalars_.contains(value) ? scalars_.at(value) : value);
    return found != constants_.end() && found->second == -INFINITY;
  }

  /// The places of op `first`, of the masks that its result goes through, and of their maximum.
  std::vector<size_t> path_to_maximum(const ir::Region& region, size_t first) const {
    std::vector<size_t> path = {first};
    for (size_t k = first + 1; k < region.ops.size(); ++k) {
      const ir::Op& op = region.ops[k];
      const std::vector<Value>& in = op.operands;
      if (std::ranges::count(in, region.ops[path.back()].result()) == 0) continue;
      if (op.kind == OpKind::Reduce && op.as<ir::Fold>().combiner == OpKind::Max) {
        path.push_back(k);
        return path;
      }
      const bool masks = op.kind == OpKind::Pad || op.kind == OpKind::Select;
      if (masks && std::ranges::any_of(in, [&](Value each) { return is_minus_infinity(each); })) {
        path.push_back(k);
      }
    }
    return {};
  }

  /// Each op of the path gives a new, unscaled value, from which a product gives its old one.
  void postpone(ir::Region& region, const std::vector<size_t>& path) {
    Value later;
    Value scaled;
    Value unscaled;
    for (size_t k = 0; k < region.ops.size(); ++k) {
      ir::Op op = std::move(region.ops[k]);
      if (std::ranges::count(path, k) == 0) {
        ops_.push_back(std::move(op));
        continue;
      }
      location_ = op.location;
      const ir::Type type = program_.type_of(op.result());
      if (k == path.front()) {
        const auto [now, rest] = split_factor(scalars_.at(op.operands[1]));
        op.operands[1] = add(OpKind::Broadcast, {now}, type);
        later = rest;
      }
      std::ranges::replace(op.operands, scaled, unscaled);
      unscaled = program_.add_value(type);
      scaled = std::exchange(op.results[0], unscaled);
      ops_.push_back(std::move(op));
      const Value factor = type.shape.empty() ? later : add(OpKind::Broadcast, {later}, type);
      ops_.push_back({OpKind::Mul, {unscaled, factor}, {scaled}, {}, {}, location_});
    }
    region.ops = std::exchange(ops_, {});
  }

  /// One of the two is 1, and the second is positive and finite.
  std::pair<Value, Value> split_factor(Value factor) {
    const ir::Type real{DType::F32, {}};
    const ir::Type truth{DType::Bool, {}};
    const auto constant = [&](double value) {
      return add(OpKind::Constant, {}, real, ir::Literal{ir::from_double(DType::F32, value)});
    };
    const Value one = constant(1);
    const Value is_positive = add(OpKind::Less, {constant(0), factor}, truth);
    const Value is_finite = add(OpKind::Less, {factor, constant(INFINITY)}, truth);
    const Value may_wait = add(OpKind::And, {is_positive, is_finite}, truth);
    return {add(OpKind::Select, {may_wait, one, factor}, real),
            add(OpKind::Select, {may_wait, factor, one}, real)};
  }

  Value add(OpKind kind, std::vector<Value> operands, const ir::Type& type,
            ir::Attribute attribute = {}) {
    const Value result = program_.add_value(type);
    ops_.push_back({kind, std::move(operands), {result}, std::move(attribute), {}, location_});
    return result;
  }

  ir::Program& program_;
  std::map<Value, Value> scalars_;  ///< By the tile that repeats it.
  std::map<Value, double> constants_;
  std::vector<ir::Op> ops_;  ///< Of the region that is being rebuilt.
  Location location_;
};

}  // namespace

void scale_after_maxima(ir::Program& program) { Rewriter(program).rewrite(program.body); }

}  // namespace tilebound::gpu::matrix
