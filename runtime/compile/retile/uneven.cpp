#include "runtime/compile/retile/uneven.h"

#include <algorithm>

#include "runtime/plan/bounds.h"
#include "runtime/prover/prover.h"

namespace tilebound::compile::retile {
namespace {

using enum ir::OpKind;
using prover::Formula;
using prover::Term;

/// Proofs about any two of the author's blocks that differ only in the coordinate of `flow`.
class TwoBlocks {
 public:
  explicit TwoBlocks(const LaneFlow& flow)
      : flow_(flow),
        symbolic_(flow.structure().program(), context_),
        other_(context_, [this](Term variable) {
          const ir::Value value = symbolic_.describe(variable).value;
          return flow_.drift(value) != 0 ? symbolic_.copy_of(variable) : variable;
        }) {
    const Formula is_in_grid = in_one(flow.coordinate()) < in_one(flow.range().stop);
    facts_ = symbolic_.launch_facts().formulas;
    facts_.insert(facts_.end(), {is_in_grid, other_(is_in_grid)});
  }

  Term in_one(ir::Value scalar) { return symbolic_.integer(scalar); }
  Term in_other(ir::Value scalar) { return other_(in_one(scalar)); }
  /// Any number from 0 on.
  Term any_count() { return context_.variable("n", {0, INT64_MAX}); }

  /// From now on, both have lanes in one block of that step.
  void merge(int64_t step) {
    const Term origin = in_one(flow_.range().start) + any_count() * step;
    for (const Term own : {in_one(flow_.coordinate()), in_other(flow_.coordinate())})
      facts_.insert(facts_.end(), {origin < own + flow_.step(), own < origin + step});
  }

  bool proves(Formula goal) const { return prover::prove(facts_, goal).is_proved(); }

 private:
  const LaneFlow& flow_;
  prover::Context context_;
  plan::Symbolic symbolic_;
  prover::Substitution other_;
  std::vector<Formula> facts_;
};

bool any_op_in(const ir::Region& region, const auto& predicate) {
  bool found = false;
  ir::for_each_op(region, [&](const ir::Op& op) { found = found || predicate(op); });
  return found;
}

bool is_scalar_load(const ir::Op& op) {
  return op.kind == Load && op.as<ir::Access>().shape.empty();
}

bool reads_stray_scalar(plan::Symbolic& symbolic, const ir::Op& op) {
  if (!is_scalar_load(op)) return false;
  plan::Site site(symbolic, op);
  return !std::ranges::all_of(op.as<ir::Access>().axes, [&](const ir::AccessAxis& axis) {
    return site.proves(symbolic.inside(axis.bound, {}));
  });
}

/// Whether a scalar read in `region` of `uneven` is inside only thanks to the trip or the branch.
bool leans_on_control(plan::Symbolic& symbolic, const ir::Op& uneven, const ir::Region& region) {
  std::set<ir::Value> inner(region.arguments.begin(), region.arguments.end());
  return any_op_in(region, [&](const ir::Op& op) {
    inner.insert(op.results.begin(), op.results.end());
    for (const ir::Region& each : op.regions)
      inner.insert(each.arguments.begin(), each.arguments.end());
    if (!is_scalar_load(op)) return false;
    return !std::ranges::all_of(op.as<ir::Access>().axes, [&](const ir::AccessAxis& axis) {
      return !inner.contains(axis.bound.start) &&
             prover::prove(symbolic.facts_at(uneven).formulas, symbolic.inside(axis.bound, {}))
                 .is_proved();
    });
  });
}

/// A fault would name the new block, whose first lanes need not have come that way. It may even
/// take a trip that none of its blocks takes.
bool has_fault(const LaneFlow& flow, plan::Symbolic& symbolic, const ir::Op& uneven,
               const ir::Region& region) {
  const auto has_loaded_bound = [&](const ir::Op& op) { return may_fault(flow.structure(), op); };
  const auto faults = [](const ir::Op& op) {
    return !ir::is_access(op.kind)
               ? op.kind == Check || op.kind == Report
               : std::ranges::any_of(op.as<ir::Access>().axes, &ir::AccessAxis::faults);
  };
  const auto strays = [&](const ir::Op& op) { return reads_stray_scalar(symbolic, op); };
  const ir::Region& block = flow.loop().regions[0];
  if (any_op_in(block, has_loaded_bound) && leans_on_control(symbolic, uneven, region)) return true;
  return any_op_in(region, has_loaded_bound) &&
         (any_op_in(region, faults) || any_op_in(block, strays));
}

const char* loop_obstacle(const LaneFlow& flow, const ir::Op& loop) {
  const auto& range = loop.as<ir::Range>();
  const ir::Region& body = loop.regions[0];
  const int64_t step = flow.structure().integer_of(range.step).value_or(0);
  if (step == 0) return "has no constant step";
  if (body.leave) return "may end early";
  if (any_op_in(body, has_effect)) return "has an effect";
  if (any_op_in(body, [&](const ir::Op& op) { return flow.is_uneven(op); }))
    return "holds another like it";
  const auto is_common = [&](ir::Value carried) { return flow.axis_of(carried) == ir::kNoAxis; };
  if (std::ranges::any_of(loop.results, is_common)) return "carries a value that its lanes share";
  if (flow.drift(range.start) == 0) return nullptr;
  // Nothing would tell how many trips lie between those of two blocks.
  if (flow.structure().origin(range.start) != plan::Origin::Index) return "starts where data says";
  TwoBlocks blocks(flow);
  const Term apart = blocks.in_one(range.start) - blocks.in_other(range.start);
  return blocks.proves(equal(floor_mod(apart, step), 0))
             ? nullptr
             : "may start between another block's trips";
}

const char* branch_obstacle(const LaneFlow& flow, plan::Symbolic& symbolic, const ir::Op& branch) {
  if (!branch.results.empty()) return "gives a value";
  const size_t taken = working_region(branch);
  if (any_op_in(branch.regions[1 - taken], has_effect)) return "has an effect either way";
  const Formula condition = symbolic.truth(branch.operands[0]);
  std::vector<Formula> facts = symbolic.facts_at(branch).formulas;
  facts.push_back(taken == 0 ? !condition : condition);
  facts.push_back(symbolic.integer(flow.range().stop) <= kLatestStop);
  const bool guards = any_op_in(branch.regions[taken], [&](const ir::Op& op) {
    if (op.kind != Store) return has_effect(op);
    const auto& access = op.as<ir::Access>();
    const Formula writes = symbolic.takes_part(access, symbolic.new_lane(access.shape));
    return !prover::prove(facts, !writes).is_proved();
  });
  return guards ? "may skip an effect" : nullptr;
}

const char* obstacle_of(const LaneFlow& flow, plan::Symbolic& symbolic, const ir::Op& op) {
  const auto* range = std::get_if<ir::Range>(&op.attribute);
  for (const ir::Value scalar :
       range != nullptr ? std::vector{range->start, range->stop} : op.operands) {
    if (!drifting_ops(flow, scalar)) return "is too long to work out for each block";
  }
  for (const ir::Region& region : op.regions) {
    if (has_fault(flow, symbolic, op, region)) return "may fault";
  }
  return op.kind == For ? loop_obstacle(flow, op) : branch_obstacle(flow, symbolic, op);
}

}  // namespace

std::optional<std::vector<const ir::Op*>> drifting_ops(const LaneFlow& flow, ir::Value scalar) {
  constexpr size_t kMostOps = 24;
  std::vector<const ir::Op*> ops;
  std::set<ir::Value> seen;
  const std::function<void(ir::Value)> visit = [&](ir::Value value) {
    const ir::Op* op = flow.structure().definition(value);
    if (op == nullptr || flow.drift(value) == 0 || seen.size() > kMostOps ||
        !seen.insert(value).second)
      return;
    std::ranges::for_each(op->operands, visit);
    ops.push_back(op);
  };
  visit(scalar);
  return seen.size() <= kMostOps ? std::optional(std::move(ops)) : std::nullopt;
}

size_t working_region(const ir::Op& branch) {
  return any_op_in(branch.regions[0], has_effect) ? 0 : 1;
}

std::string find_uneven_obstacle(const LaneFlow& flow) {
  if (flow.uneven().empty()) return {};
  prover::Context context;
  plan::Symbolic symbolic(flow.structure().program(), context);
  for (const ir::Op* op : flow.uneven()) {
    if (const char* why = obstacle_of(flow, symbolic, *op)) {
      return fmt::format("the {} of line {} depends on where a tile starts or ends, and {}",
                         op->kind == For ? "loop" : "branch", op->location.line, why);
    }
  }
  return {};
}

Trend find_trend(const LaneFlow& flow, ir::Value scalar) {
  if (flow.drift(scalar) == 0) return Trend::NeverFalls;
  TwoBlocks blocks(flow);
  const Formula is_later = blocks.in_one(flow.coordinate()) < blocks.in_other(flow.coordinate());
  const Term gain = blocks.in_other(scalar) - blocks.in_one(scalar);
  if (blocks.proves(implies(is_later, gain >= 0))) return Trend::NeverFalls;
  return blocks.proves(implies(is_later, gain <= 0)) ? Trend::NeverRises : Trend::Unknown;
}

OddTrips find_odd_trips(const LaneFlow& flow, const ir::Op& loop, int64_t step) {
  if (flow.step() % step == 0) return {};
  const auto& range = loop.as<ir::Range>();
  TwoBlocks blocks(flow);
  blocks.merge(step);
  const int64_t pace = flow.structure().integer_of(range.step).value();
  const Term trip = blocks.in_one(range.start) + blocks.any_count() * pace;
  const auto precedes = [&](Term stop) { return pace > 0 ? trip < stop : trip > stop; };
  return {.before = !blocks.proves(equal(blocks.in_one(range.start), blocks.in_other(range.start))),
          .after = !blocks.proves(
              implies(precedes(blocks.in_one(range.stop)), precedes(blocks.in_other(range.stop))))};
}

}  // namespace tilebound::compile::retile
