#include "runtime/compile/retile/lane_flow.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/ir/uses.h"

namespace tilebound::compile::retile {
namespace {

using enum ir::OpKind;
using ir::kNoAxis;

/// Keeps the products of steps, extents and drifts far from overflow.
constexpr int64_t kLargestDrift = int64_t{1} << 30;
/// Stands for the drift of a value such as `min(i, n)`, which gains more in one step than another.
constexpr int64_t kErratic = INT64_MAX;

/// Ends the analysis. `deed` follows the op's line.
[[noreturn]] void obstruct(const ir::Op& op, std::string_view deed) {
  throw Error(ErrorCode::Type, "line {} {}", op.location.line, deed);
}

void expect_steady(const ir::Op& op, int64_t drift) {
  if (drift != 0) obstruct(op, "depends on where a tile starts or ends");
}

bool is_control(ir::OpKind kind) { return kind >= If && kind <= BlockLoop; }
size_t first_carried(const ir::Region& body) { return body.arguments.size() - body.yields.size(); }

/// The axis along which the op combines or reorders lanes.
int working_axis(const ir::Op& op) {
  if (const auto* fold = std::get_if<ir::Fold>(&op.attribute)) return fold->axis;
  if (const auto* order = std::get_if<ir::Order>(&op.attribute)) return order->axis;
  return op.as<ir::Along>().axis;
}

bool assumes_disjoint(const ir::Op& op) {
  return op.kind == Content && op.as<ir::ContentFact>().kind == ir::ContentFact::Kind::Disjoint;
}

}  // namespace

bool has_effect(const ir::Op& op) {
  return !ir::is_pure(op.kind) && !is_control(op.kind) && op.kind != Load;
}

bool may_fault(const plan::Structure& structure, const ir::Op& op) {
  if (!ir::is_access(op.kind)) return op.kind == Check || op.kind == Report;
  return std::ranges::any_of(op.as<ir::Access>().axes, [&](const ir::AccessAxis& axis) {
    const ir::Bound& bound = axis.bound;
    return std::ranges::any_of(std::array{bound.start, bound.lower, bound.upper}, [&](auto part) {
      return structure.origin(part) == plan::Origin::Loaded;
    });
  });
}

LaneFlow::LaneFlow(const plan::Structure& structure, const ir::Op& loop, size_t range)
    : structure_(structure),
      loop_(loop),
      range_(loop.kind == For ? loop.as<ir::Range>() : loop.as<ir::Grid>().ranges[range]),
      coordinate_(loop.regions[0].arguments[range]),
      step_(structure.integer_of(range_.step).value_or(0)),
      needs_(structure.program().types.size()) {
  try {
    loop.kind == For ? find_sums() : find_stores();
    if (step_ < 1 || step_ > kLargestDrift)
      obstruct(loop, "gives it no small, positive, constant step");
    find_needs();
    drifts_[{coordinate_, kNoAxis}] = step_;
    for (const ir::Op& op : structure.program().body.ops) find_drifts(op);
  } catch (const Error& error) {
    if (error.code != ErrorCode::Type) throw;
    obstacle_ = error.message;
  }
}

const ir::Shape& LaneFlow::shape_of(ir::Value value) const {
  return structure_.program().type_of(value).shape;
}

int LaneFlow::axis_of(ir::Value value) const {
  return static_cast<int>(std::bit_width(needs_[value.id] | 1U)) - 2;
}

std::vector<int> LaneFlow::axes_of(const ir::Op& op) const {
  if (const auto store = store_axes_.find(&op); store != store_axes_.end()) return {store->second};
  if (op.results.empty() || is_control(op.kind) || has_effect(op)) return {kNoAxis};
  unsigned needs = 0;
  for (const ir::Value result : op.results) needs |= needs_[result.id];
  std::vector<int> axes;
  for (; needs != 0; needs &= needs - 1) axes.push_back(std::countr_zero(needs) - 1);
  return axes;
}

int64_t LaneFlow::drift(ir::Value value, int axis) const {
  const auto found = drifts_.find({value, axis});
  return found != drifts_.end() ? found->second : 0;
}

bool LaneFlow::is_uneven(const ir::Op& op) const { return std::ranges::count(uneven_, &op) != 0; }

void LaneFlow::find_stores() {
  std::set<ir::Value> placed = {coordinate_};
  ir::for_each_op(loop_.regions[0], [&](const ir::Op& op) {
    if (!ir::is_access(op.kind)) {
      const auto is_placed = [&](ir::Value operand) { return placed.contains(operand); };
      if (ir::is_elementwise(op.kind) && std::ranges::any_of(op.operands, is_placed))
        placed.insert(op.result());
      return;
    }
    for (const ir::AccessAxis& axis : op.as<ir::Access>().axes) {
      if (axis.bound.lane_axis == kNoAxis || !placed.contains(axis.bound.start)) continue;
      places_slices_ = true;
      if (op.kind != Load && axis.bound.step > 0) store_axes_.emplace(&op, axis.bound.lane_axis);
    }
  });
  ir::for_each_op(loop_.regions[0], [&](const ir::Op& op) {
    if (op.kind == Print) obstruct(op, "prints");
    if ((op.kind == Store || op.kind == Atomic) && !store_axes_.contains(&op))
      obstruct(op, "writes no rising slice that starts at it");
  });
  // A fault names its block, which must be one of the author's. And no proof would notice if two
  // halves of a block met in atomics, or in a tensor where blocks are assumed not to meet.
  bool keeps_blocks_whole = std::ranges::any_of(structure_.program().body.ops, assumes_disjoint);
  ir::for_each_op(loop_.regions[0], [&](const ir::Op& op) {
    keeps_blocks_whole |= op.kind == Atomic || may_fault(structure_, op);
  });
  if (keeps_blocks_whole) unit_ = step_;
}

void LaneFlow::find_sums() {
  places_slices_ = true;
  const ir::Region& body = loop_.regions[0];
  if (body.leave) obstruct(loop_, "may leave the loop early");
  ir::for_each_op(body, [&](const ir::Op& op) {
    if (has_effect(op)) obstruct(op, "does more than add products");
  });
  std::map<ir::Value, int> uses = ir::count_uses(body);
  for (size_t k = 0; k < body.yields.size(); ++k) {
    for (ir::Value sum = body.yields[k];;) {
      const ir::Op* dot = structure_.definition(sum);
      const bool is_start = sum == body.arguments[first_carried(body) + k];
      const bool is_product =
          structure_.scope_of(sum).owner == &loop_ && dot != nullptr && dot->kind == Dot;
      if (uses[sum] != 1 || !(is_start || is_product))
        obstruct(dot != nullptr ? *dot : loop_, "does more than add products");
      if (is_start) break;
      summed_.insert(dot);
      sum = dot->operands[2];
    }
  }
}

// Needs go backward from the effects, because only a tile's use tells which axis of `zeros` or
// `arange` belongs to which coordinate.
void LaneFlow::find_needs() {
  const ir::Region& top = structure_.program().body;
  for (const ir::Op& op : top.ops) {
    for (const ir::Value result : op.results) need(result, kNoAxis);
  }
  ir::for_each_op(top, [&](const ir::Op& op) {
    if (has_effect(op)) {
      const int axis = axes_of(op)[0];
      need_operands(op, axis);
      for (const ir::Value result : op.results) need(result, axis);
    }
    const auto need_if_scalar = [&](ir::Value value) {
      if (value && shape_of(value).empty()) need(value, kNoAxis);
    };
    if (!op.regions.empty()) ir::for_each_operand(op, need_if_scalar);
    for (const ir::Region& region : op.regions) {
      std::ranges::for_each(region.yields, need_if_scalar);
      need_if_scalar(region.leave);
    }
  });
  while (!pending_.empty()) {
    const auto [value, axis] = pending_.back();
    pending_.pop_back();
    need_sources(value, axis);
  }
}

void LaneFlow::need(ir::Value value, int axis) {
  const unsigned bit = 1U << (axis + 1);
  if ((needs_[value.id] & bit) != 0) return;
  needs_[value.id] |= bit;
  pending_.emplace_back(value, axis);
  if (axis == kNoAxis) return;
  const int64_t extent = shape_of(value)[axis];
  if (extent == 1) obstruct(loop_, "gives each block one lane");
  unit_ = std::lcm(unit_, step_ / std::gcd(step_, extent));  // The new extent must be whole.
}

void LaneFlow::need_operands(const ir::Op& op, int axis) {
  size_t place = 0;
  ir::for_each_operand(
      op, [&](ir::Value operand) { need(operand, operand_axis(op, axis, place++, operand)); });
}

void LaneFlow::need_sources(ir::Value value, int axis) {
  const ir::Op* op = structure_.definition(value);
  const size_t place = structure_.position_of(value);
  if (op == nullptr) {
    const ir::Op* owner = structure_.scope_of(value).owner;
    if (owner == nullptr || (owner->kind != For && owner->kind != Loop)) return;
    const size_t first = first_carried(owner->regions[0]);
    if (place >= first) need(owner->results[place - first], axis);
  } else if (is_control(op->kind)) {
    for (const ir::Region& region : op->regions) need(region.yields[place], axis);
    if (op->kind == If) return;
    need(op->operands[place], axis);
    need(op->regions[0].arguments[first_carried(op->regions[0]) + place], axis);
  } else {
    for (const ir::Value result : op->results) need(result, axis);
    need_operands(*op, axis);
  }
}

int LaneFlow::operand_axis(const ir::Op& op, int axis, size_t place, ir::Value operand) const {
  if (shape_of(operand).empty()) return kNoAxis;
  if (is_control(op.kind)) return axis_of(op.results[place]);
  if (summed_.contains(&op)) return std::array{1, 0, kNoAxis}[place];
  return axis == kNoAxis ? kNoAxis : source_axis(op, axis, place, operand);
}

int LaneFlow::source_axis(const ir::Op& op, int axis, size_t place, ir::Value operand) const {
  if (ir::is_elementwise(op.kind) || ir::is_access(op.kind)) return axis;
  const ir::Shape& from = shape_of(operand);
  const ir::Shape& to = shape_of(op.result());
  switch (op.kind) {
    case Pad:
    case Present: return axis;
    case Broadcast: return from[axis] == to[axis] ? axis : kNoAxis;
    case Permute: return static_cast<int>(op.as<ir::Permutation>().order[axis]);
    case Dot: return place == 2 || static_cast<int>(place) == axis ? axis : kNoAxis;
    case Reshape: {
      const int source = ir::axis_after_reshape(to, from, axis);
      if (source == kNoAxis) obstruct(op, "reshapes its lanes");
      return source;
    }
    case ir::OpKind::Slice:
      if (from[axis] != to[axis] || op.as<ir::Window>().steps[axis] != 1)
        obstruct(op, "slices its lanes");
      return axis;
    case Reduce:
    case ArgMax:
    case ArgMin:
    case ReduceWith: return axis < working_axis(op) ? axis : axis + 1;
    default:
      if (axis == working_axis(op)) obstruct(op, "combines or reorders its lanes");
      return axis;
  }
}

void LaneFlow::find_drifts(const ir::Op& op) {
  // Only what is cheap, and has no regions, is built once for each way in which it is needed.
  if (!op.regions.empty() || op.results.size() > 1 || op.kind == Dot || op.kind == Atomic) {
    for (const ir::Value result : op.results) {
      if (std::popcount(needs_[result.id]) > 1)
        obstruct(op, "makes a tile whose lanes are later combined");
    }
  }
  for (const int axis : axes_of(op)) {
    if (ir::is_access(op.kind)) {
      check_access(op, axis);
    } else if (loop_.kind == BlockLoop && (op.kind == For || op.kind == If)) {
      check_control(op);
    } else if (const int64_t found = drift_of_result(op, axis); found != 0) {
      const bool is_linear = std::abs(found) <= kLargestDrift;
      const bool is_tile = !op.results.empty() && !shape_of(op.result()).empty();
      if (is_tile ? !is_linear : !ir::is_elementwise(op.kind)) expect_steady(op, found);
      drifts_[{op.result(), axis}] = is_linear ? found : kErratic;
    }
  }
  for (const ir::Region& region : op.regions) {
    for (const ir::Op& inner : region.ops) find_drifts(inner);
    for (size_t k = 0; k < region.yields.size(); ++k) {
      const int axis = is_control(op.kind) ? axis_of(op.results[k]) : kNoAxis;
      expect_steady(op, drift(region.yields[k], axis));
    }
    expect_steady(op, drift(region.leave));
  }
}

void LaneFlow::check_control(const ir::Op& op) {
  if (op.kind == If) {
    if (drift(op.operands[0]) != 0) uneven_.push_back(&op);
    return;
  }
  for (size_t k = 0; k < op.operands.size(); ++k)
    expect_steady(op, drift(op.operands[k], axis_of(op.results[k])));
  const auto& range = op.as<ir::Range>();
  expect_steady(op, drift(range.step));
  if (drift(range.start) != 0 || drift(range.stop) != 0) uneven_.push_back(&op);
}

int64_t LaneFlow::drift_of_result(const ir::Op& op, int axis) const {
  std::vector<int64_t> drifts;
  ir::for_each_operand(op, [&](ir::Value operand) {
    drifts.push_back(drift(operand, operand_axis(op, axis, drifts.size(), operand)));
  });
  if (op.kind == Arange) return axis == kNoAxis ? 0 : -shape_of(op.result())[0];
  if (std::ranges::all_of(drifts, [](int64_t each) { return each == 0; })) return 0;
  if (!ir::is_elementwise(op.kind) && !ir::moves_lanes(op.kind)) expect_steady(op, kErratic);
  if (std::ranges::count(drifts, kErratic) != 0) return kErratic;
  if (ir::moves_lanes(op.kind)) return drifts[0];
  if (op.kind == Negate) return -drifts[0];
  if (op.kind == Add) return drifts[0] + drifts[1];
  if (op.kind == Sub) return drifts[0] - drifts[1];
  for (size_t k = 0; op.kind == Mul && k < 2; ++k) {
    const std::optional<int64_t> factor = structure_.integer_of(op.operands[k]);
    if (factor && *factor >= -kLargestDrift && *factor <= kLargestDrift)
      return *factor * drifts[1 - k];
  }
  // Equal drifts leave an order as it is, unless the values wrap, which an `Index` never does.
  const bool orders = op.kind == Min || op.kind == Max || ir::is_comparison(op.kind);
  if (!orders || drifts[0] != drifts[1] || structure_.origin(op.result()) != plan::Origin::Index)
    return kErratic;
  return ir::is_comparison(op.kind) ? 0 : drifts[0];
}

void LaneFlow::check_access(const ir::Op& op, int axis) {
  const auto& access = op.as<ir::Access>();
  const auto expect_steady_part = [&](ir::Value part) {
    if (part) expect_steady(op, drift(part, shape_of(part).empty() ? kNoAxis : axis));
  };
  std::ranges::for_each(op.operands, expect_steady_part);
  for (const ir::Value part : {access.offset, access.mask.guard, access.mask.lanes})
    expect_steady_part(part);
  for (size_t k = 0; k < access.axes.size(); ++k) {
    const auto& [bound, stride, faults] = access.axes[k];
    for (const ir::Value part : {bound.lower, bound.upper, stride}) expect_steady_part(part);
    if (axis != kNoAxis && bound.lane_axis == axis) {
      const int64_t start_drift = drift(bound.start);
      if (start_drift % access.shape[axis] != 0 || start_drift / access.shape[axis] != bound.step)
        obstruct(op, "has a slice that does not span one step of it");
      slices_.push_back({&op, k});
    } else if (bound.lane_axis != kNoAxis && drift(bound.start) != 0) {
      obstruct(op, "loads lanes that are later combined");
    } else {
      expect_steady_part(bound.start);
    }
    // The lanes of other blocks, and those past the range's end, must not fault in this one.
    if (faults && axis != kNoAxis && (bound.lane_axis == axis || selects_lanes(access, axis)))
      obstruct(op, "may fault in some of its lanes");
  }
}

/// Whether `where` or an index tile differs along the axis.
bool LaneFlow::selects_lanes(const ir::Access& access, int axis) const {
  const auto varies = [&](ir::Value part) { return part && structure_.varies_along(part, axis); };
  return varies(access.mask.lanes) || std::ranges::any_of(access.axes, [&](const auto& each) {
           return varies(each.bound.start);
         });
}

}  // namespace tilebound::compile::retile
