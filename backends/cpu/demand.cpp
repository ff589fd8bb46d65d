// Demand flows backwards from the masks of stores and from the margins of reduced tiles. It only
// grows, and a side that gathers too many values becomes the tile's own, so passes over the program
// reach a fixed point; more than one is needed only because loops carry tiles.
#include "backends/cpu/demand.h"

#include <algorithm>

#include "backends/cpu/placement.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::cpu {
namespace {

using enum ir::OpKind;

constexpr size_t kMostValuesOnASide = 4;
constexpr int kMostEarlyOperations = 64;

Hull whole_axis() { return {{ir::Value{}}, {ir::Value{}}}; }

/// A hull cannot hold an intersection, so where both have a side, the interval's is taken.
Demand narrowed(Demand demand, const std::vector<ir::Interval>& intervals) {
  for (const ir::Interval& interval : intervals) {
    if (interval.first) demand[interval.axis].firsts = {interval.first};
    if (interval.end) demand[interval.axis].ends = {interval.end};
  }
  return demand;
}

}  // namespace

Demand demand_of(const std::vector<ir::Interval>& intervals, int rank) {
  return narrowed(Demand(rank, whole_axis()), intervals);
}

Demands::Demands(const ir::Program& program, const Timeline& timeline)
    : program_(program),
      timeline_(timeline),
      margins_(program.types.size()),
      scalars_(program.types.size()) {
  for (uint32_t id = 0; id < program.types.size(); ++id) {
    demands_.emplace_back(program.types[id].rank());
    scalars_[id].known_after = timeline.origins[id].step;
  }
  for (const Step& step : timeline.steps) {
    if (step.ending != nullptr || step.op->results.size() != 1) continue;
    if (program.type_of(step.op->result()).is_scalar()) {
      find_when_known(step.op->result());
    } else {
      find_margin(*step.op);
    }
  }
  do {
    has_grown_ = false;
    std::for_each(timeline.steps.rbegin(), timeline.steps.rend(),
                  [&](const Step& step) { pass_back(step); });
  } while (has_grown_);
}

void Demands::find_when_known(ir::Value scalar) {
  const ir::Op& op = *timeline_.origin(scalar).op;
  if (op.kind != Constant && !ir::is_elementwise(op.kind)) return;
  Scalar early{.operations = 1};
  for (const ir::Value operand : op.operands) {
    early.known_after = std::max(early.known_after, scalars_[operand.id].known_after);
    early.operations += scalars_[operand.id].operations;
  }
  if (early.operations <= kMostEarlyOperations) scalars_[scalar.id] = early;
}

void Demands::find_margin(const ir::Op& op) {
  Margin& margin = margins_[op.result().id];
  if (op.kind == Load) margin.intervals = op.as<ir::Access>().mask.intervals;
  if (op.kind == Pad) {
    const ir::Op* fill = timeline_.origin(op.operands[1]).op;
    if (fill == nullptr || fill->kind != Constant) return;
    margin = {op.as<ir::Padding>().mask.intervals, fill->as<ir::Literal>().bits};
  }
  if (!ir::is_elementwise(op.kind)) return;
  ir::Bits operands[3] = {};
  const auto& intervals = margins_[op.operands[0].id].intervals;
  for (size_t k = 0; k < op.operands.size(); ++k) {
    if (intervals.empty() || margins_[op.operands[k].id].intervals != intervals) return;
    operands[k] = margins_[op.operands[k].id].bits;
  }
  margin = {intervals,
            ir::apply(op.kind, program_.type_of(op.operands.back()).dtype,
                      program_.type_of(op.result()).dtype, operands[0], operands[1], operands[2])};
}

Demand Demands::of_reduced(const ir::Op& reduce) const {
  const auto [axis, combiner] = reduce.as<ir::Fold>();
  const Margin& margin = margins_[reduce.operands[0].id];
  Demand demand = of(reduce.result());
  demand.insert(demand.begin() + axis, whole_axis());
  if (margin.bits != ir::identity_of(combiner, program_.type_of(reduce.result()).dtype)) {
    return demand;
  }
  std::vector<ir::Interval> along_axis = margin.intervals;
  std::erase_if(along_axis, [&](const ir::Interval& interval) { return interval.axis != axis; });
  return narrowed(std::move(demand), along_axis);
}

void Demands::pass_back(const Step& step) {
  const ir::Op& op = *step.op;
  if (op.kind == For || op.kind == Loop) {
    const auto carried = carried_arguments(op);
    for (size_t k = 0; k < carried.size(); ++k) {
      widen(carried[k], of(op.results[k]));
      widen(step.ending != nullptr ? step.ending->yields[k] : op.operands[k], of(carried[k]));
    }
  } else if (step.ending != nullptr) {
    for (size_t k = 0; k < op.results.size(); ++k) widen(step.ending->yields[k], of(op.results[k]));
  } else if (op.kind == Store || op.kind == Atomic) {
    const auto& access = op.as<ir::Access>();
    const Demand wanted = demand_of(access.mask.intervals, static_cast<int>(access.shape.size()));
    ir::for_each_operand(op, [&](ir::Value operand) { widen(operand, wanted); });
  } else if (ir::is_pure(op.kind)) {
    pass_through_pure(op);
  } else {
    // This includes a load's index tiles, since a lazy load may run in lanes that do not matter.
    ir::for_each_operand(op, [&](ir::Value operand) { widen_fully(operand); });
  }
}

void Demands::pass_through_pure(const ir::Op& op) {
  const Demand wanted = of(op.result());
  if (ir::is_elementwise(op.kind)) {
    for (const ir::Value operand : op.operands) widen(operand, wanted);
  } else if (op.kind == Pad) {
    const ir::Mask& mask = op.as<ir::Padding>().mask;
    widen(op.operands[0], narrowed(wanted, mask.intervals));
    widen(mask.lanes, wanted);
  } else if (op.kind == Reduce) {
    widen(op.operands[0], of_reduced(op));
  } else if (op.kind == Scan || op.kind == Take) {
    Demand rows = wanted;
    rows[op.kind == Scan ? op.as<ir::Fold>().axis : op.as<ir::Along>().axis] = whole_axis();
    for (const ir::Value operand : op.operands) widen(operand, rows);
  } else if (op.kind == Dot) {
    widen(op.operands[0], {wanted[0], whole_axis()});
    widen(op.operands[1], {whole_axis(), wanted[1]});
    widen(op.operands[2], wanted);
  } else if (const auto axes = operand_axes(program_, op); !axes.empty() && op.kind != Slice) {
    Demand moved = demand_of({}, program_.type_of(op.operands[0]).rank());
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis] != ir::kNoAxis) moved[axes[axis]] = wanted[axis];
    }
    widen(op.operands[0], moved);
  } else {
    for (const ir::Value operand : op.operands) widen_fully(operand);
  }
}

void Demands::widen_fully(ir::Value value) {
  widen(value, demand_of({}, program_.type_of(value).rank()));
}

void Demands::widen(ir::Value value, const Demand& wanted) {
  Demand& demand = demands_[value.id];
  if (&demand == &wanted) return;
  const int step = timeline_.origin(value).step;
  for (size_t axis = 0; axis < demand.size(); ++axis) {
    widen(demand[axis].firsts, wanted[axis].firsts, step);
    widen(demand[axis].ends, wanted[axis].ends, step);
  }
}

void Demands::widen(std::vector<ir::Value>& side, const std::vector<ir::Value>& wanted, int step) {
  for (const ir::Value value : wanted) {
    if (std::ranges::any_of(side, [&](ir::Value held) { return !held || held == value; })) continue;
    if (value && scalars_[value.id].known_after < step && side.size() < kMostValuesOnASide) {
      side.push_back(value);
    } else {
      side = {ir::Value{}};
    }
    has_grown_ = true;
  }
}

}  // namespace tilebound::cpu
