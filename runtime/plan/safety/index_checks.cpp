// A wrong value matters only where it is used, and its place in the program says nothing about
// that, because pure ops are hoisted. So each use is followed back to the ops that feed it,
// gathering the conditions under which each one counts: the branch taken, the lane stored, the arm
// selected. Most ops are right whatever their operands, and the walk never enters those.
//
// A condition is itself followed without the help of what it guards. By induction over that order,
// the first wrong value of a launch is one whose conditions are all right, and it is reported.

#include "runtime/plan/safety/index_checks.h"

#include <algorithm>
#include <set>

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using prover::Formula;
using prover::Term;

/// A value that is used, in this lane, where `guard` holds.
struct Demand {
  ir::Value value;
  Lane lane;
  Formula guard;
};

class IndexChecker {
 public:
  IndexChecker(Symbolic& symbolic, Ledger& ledger)
      : symbolic_(symbolic),
        structure_(symbolic.structure()),
        program_(symbolic.program()),
        ledger_(ledger),
        always_(symbolic.context().truth(true)),
        may_be_wrong_(program_.types.size()) {}

  void run() {
    mark(program_.body);
    check_uses(program_.body);
    for (const ir::Tensor& tensor : program_.tensors) {
      for (const ir::Value length : tensor.lengths) demand_all(length, always_);
    }
    follow_demands(nullptr, [&] { return symbolic_.launch_facts(); });
  }

 private:
  bool is_index(ir::Value value) const { return structure_.origin(value) == Origin::Index; }
  bool divides_by_index(const ir::Op& op) const {
    return (op.kind == FloorDiv || op.kind == Mod) && is_index(op.operands[1]);
  }

  Formula fits(const ir::Op& op, const Lane& lane) {
    const ir::DType dtype = program_.type_of(op.result()).dtype;
    const bool can_overflow = op.kind == Add || op.kind == Sub || op.kind == Mul ||
                              op.kind == Negate || op.kind == Abs || op.kind == FloorDiv;
    const bool narrows = op.kind == Cast && is_index(op.operands[0]) && ir::is_integer(dtype);
    if (!narrows && !(can_overflow && is_index(op.result()))) return always_;
    const Term value = symbolic_.integer(op.result(), lane);
    const prover::Interval range = interval_of(dtype);
    return range.contains(value.interval()) ? always_ : value >= range.low && value <= range.high;
  }

  Formula divides(const ir::Op& op, const Lane& lane) {
    return divides_by_index(op) ? not_equal(symbolic_.integer(op.operands[1], lane), 0) : always_;
  }

  const Lane& any_lane(ir::Value value) {
    const ir::Shape& shape = program_.type_of(value).shape;
    const auto [entry, is_new] = lanes_.try_emplace(shape);
    if (is_new) entry->second = symbolic_.new_lane(shape);
    return entry->second;
  }

  /// Finds the values that some op, which its operands' ranges do not vouch for, feeds.
  void mark(const ir::Region& region) {
    for (const ir::Op& op : region.ops) {
      for (const ir::Region& inner : op.regions) mark(inner);
      bool is_suspect = false;
      const auto inherit = [&](ir::Value v) { is_suspect = is_suspect || may_be_wrong_[v.id]; };
      if (op.kind == If) {
        for (const ir::Region& branch : op.regions) std::ranges::for_each(branch.yields, inherit);
      } else if (ir::is_pure(op.kind)) {
        ir::for_each_operand(op, inherit);
      }
      if (ir::is_elementwise(op.kind) && !is_suspect) {
        const Lane& lane = any_lane(op.result());
        is_suspect = !fits(op, lane).is_true() || !divides(op, lane).is_true();
      }
      for (const ir::Value result : op.results) may_be_wrong_[result.id] = is_suspect;
    }
  }

  void demand(ir::Value value, const Lane& lane, Formula guard) {
    if (!may_be_wrong_[value.id] || guard.is_false()) return;
    pending_.push_back({value, program_.type_of(value).is_scalar() ? Lane{} : lane, guard});
  }

  /// The guard may be about other lanes, which must not be confused with these.
  void demand_all(ir::Value value, Formula guard) {
    if (!may_be_wrong_[value.id]) return;
    const ir::Shape& shape = program_.type_of(value).shape;
    demand(value, guard.is_true() ? any_lane(value) : symbolic_.new_lane(shape), guard);
  }

  void demand_bound(const ir::Bound& bound, const Lane& lane, Formula guard) {
    for (const ir::Value part : {bound.start, bound.lower, bound.upper}) demand(part, lane, guard);
  }

  void demand_range(const ir::Range& range, Formula guard) {
    for (const ir::Value part : {range.start, range.stop, range.step}) demand(part, {}, guard);
  }

  void demand_access(const ir::Op& op) {
    bool is_suspect = false;
    ir::for_each_operand(op, [&](ir::Value v) { is_suspect = is_suspect || may_be_wrong_[v.id]; });
    if (!is_suspect) return;
    const auto& access = op.as<ir::Access>();
    const Lane lane = symbolic_.new_lane(access.shape);
    for (const ir::Bound& edge : access.inherited) demand_bound(edge, lane, always_);
    demand(access.mask.guard, lane, always_);
    demand(access.mask.lanes, lane, always_);
    const Formula is_wanted = symbolic_.is_wanted(access, lane);
    for (const ir::AccessAxis& axis : access.axes) demand_bound(axis.bound, lane, is_wanted);
    const Formula takes_part = symbolic_.takes_part(access, lane);
    for (const ir::AccessAxis& axis : access.axes) demand(axis.stride, lane, takes_part);
    demand(access.offset, lane, takes_part);
    for (const ir::Value operand : op.operands) demand(operand, lane, takes_part);
  }

  void check_uses(const ir::Region& region) {
    for (const ir::Op& op : region.ops) {
      const auto facts = [&] { return symbolic_.facts_at(op); };
      if (ir::is_access(op.kind)) {
        demand_access(op);
      } else if (op.kind == BlockLoop) {
        const auto& grid = op.as<ir::Grid>();
        const Formula runs = grid.condition ? symbolic_.truth(grid.condition) : always_;
        demand(grid.condition, {}, always_);
        for (const ir::Range& range : grid.ranges) check_range(op, range, runs);
      } else if (op.kind == Print) {
        const Lane& lane = any_lane(op.operands[0]);
        demand(op.operands[0], lane, always_);
        const Formula prints = symbolic_.truth(op.operands[0], lane);
        for (const ir::Value shown : op.operands) demand(shown, lane, prints);
      } else if (op.kind == Check || op.kind == Report || op.kind == Require) {
        demand_all(op.operands[0], always_);
      } else if (!ir::is_pure(op.kind) || op.kind == Content) {
        if (op.kind == For) check_range(op, op.as<ir::Range>(), always_);
        for (const ir::Value operand : op.operands) demand_all(operand, always_);
      }
      follow_demands(&op, facts);
      for (int k = 0; k < std::ssize(op.regions); ++k) check_region(op, k);
    }
  }

  void check_region(const ir::Op& op, int number) {
    const ir::Region& region = op.regions[number];
    check_uses(region);
    if (op.kind == If) return;
    for (const ir::Value yield : region.yields) demand_all(yield, always_);
    demand(region.leave, {}, always_);
    follow_demands(region.ops.empty() ? &op : &region.ops.back(),
                   [&] { return symbolic_.facts_at_end(op, number); });
  }

  void check_range(const ir::Op& op, const ir::Range& range, Formula runs) {
    demand_range(range, runs);
    const Term step = symbolic_.integer(range.step);
    if (!is_index(range.step) || !step.interval().contains(0)) return;
    std::vector<Formula> facts = symbolic_.facts_at(op).formulas;
    facts.push_back(runs);
    const std::string name = structure_.spell(range.step);
    settle({.facts = std::move(facts),
            .goal = not_equal(step, 0),
            .description = name + " != 0",
            .complaint = fmt::format("the step `{}` of a range is 0", name),
            .location = op.location,
            .values = {{name, step}}},
           &op);
  }

  void follow_demands(const ir::Op* use, const std::function<Facts()>& facts_at_use) {
    if (pending_.empty()) return;
    const std::vector<Formula> facts = facts_at_use().formulas;
    std::vector<uint32_t> context;
    for (const Formula fact : facts) context.push_back(fact.id());
    const uint32_t context_id = contexts_.try_emplace(context, contexts_.size()).first->second;
    while (!pending_.empty()) {
      Demand demand = std::move(pending_.back());
      pending_.pop_back();
      // Paths through selections multiply, so a value met too often is checked unguarded.
      if (++visits_[{context_id, demand.value.id}] > kMaxVisits) {
        demand = {demand.value, any_lane(demand.value), always_};
      }
      std::vector<uint32_t> key = {context_id, demand.value.id, demand.guard.id()};
      for (const Term index : demand.lane) key.push_back(index.id());
      if (!followed_.insert(std::move(key)).second) continue;
      const ir::Op& op = *structure_.definition(demand.value);
      if (ir::is_elementwise(op.kind)) check_op(op, demand, facts, use);
      demand_operands(op, demand);
    }
  }

  void demand_either(Formula condition, ir::Value a, ir::Value b, const Demand& of) {
    demand(a, of.lane, of.guard && condition);
    demand(b, of.lane, of.guard && !condition);
  }

  void demand_operands(const ir::Op& op, const Demand& of) {
    const auto& [value, lane, guard] = of;
    const std::vector<ir::Value>& operands = op.operands;
    if (op.kind == If) {
      const size_t k = structure_.position_of(value);
      demand_either(symbolic_.truth(operands[0]), op.regions[0].yields[k], op.regions[1].yields[k],
                    of);
    } else if (op.kind == Select) {
      demand(operands[0], lane, guard);
      demand_either(symbolic_.truth(operands[0], lane), operands[1], operands[2], of);
    } else if (op.kind == Pad) {
      Formula is_present = always_;
      for (const ir::Bound& edge : op.as<ir::Padding>().edges) {
        demand_bound(edge, lane, guard);
        is_present = is_present && symbolic_.inside(edge, lane);
      }
      demand_either(is_present, operands[0], operands[1], of);
    } else if ((op.kind == And || op.kind == Or) &&
               program_.type_of(value).dtype == ir::DType::Bool) {
      const size_t first = may_be_wrong_[operands[1].id] ? 0 : 1;
      const Formula holds = symbolic_.truth(operands[first], lane);
      demand(operands[first], lane, guard);
      demand(operands[1 - first], lane, guard && (op.kind == And ? holds : !holds));
    } else if (ir::is_elementwise(op.kind)) {
      for (const ir::Value operand : operands) demand(operand, lane, guard);
    } else if (moves_lanes(op.kind)) {
      demand(operands[0], symbolic_.source_lane(op, lane), guard);
    } else {
      for (const ir::Value operand : operands) demand_all(operand, guard);
    }
  }

  void check_op(const ir::Op& op, const Demand& demand, std::vector<Formula> facts,
                const ir::Op* use) {
    facts.push_back(demand.guard);
    const auto check = [&](Formula goal, ir::Value subject, std::string_view holds,
                           std::string_view fails, std::string fix) {
      if (goal.is_true()) return;
      const std::string name = structure_.spell(subject);
      settle({.facts = facts,
              .goal = goal,
              .description = fmt::format("{} {}", name, holds),
              .complaint = fmt::format("`{}` {}", name, fails),
              .fix = std::move(fix),
              .location = op.location || use == nullptr ? op.location : use->location,
              .values = {{name, symbolic_.integer(subject, demand.lane)}}},
             use);
    };
    check(divides(op, demand.lane), op.operands.back(), "!= 0", "is a divisor, and is 0", "");
    const std::string dtype = ir::name_of(program_.type_of(op.result()).dtype);
    check(fits(op, demand.lane), op.kind == Cast ? op.operands[0] : op.result(), "fits " + dtype,
          "does not fit " + dtype,
          op.kind == Cast ? "use a wider dtype, or launch with smaller sizes"
                          : "for arithmetic that wraps, convert an operand with `u64(...)`");
  }

  void settle(Obligation obligation, const ir::Op* use) {
    ledger_.count_query(obligation.location);
    if (prove(obligation.facts, obligation.goal, {.fuel = kFuel}).is_proved()) return;
    if (use != nullptr) {
      for (Named& coordinate : coordinates_around(symbolic_, *use)) {
        if (coordinate.name == obligation.values[0].name) continue;
        obligation.values.push_back(std::move(coordinate));
      }
    }
    ledger_.defer(std::move(obligation));
  }

  static constexpr int kMaxVisits = 8;
  /// An obligation that waits for the launch costs a comparison or two, so little is spent here.
  static constexpr int64_t kFuel = 2'000;

  Symbolic& symbolic_;
  const Structure& structure_;
  const ir::Program& program_;
  Ledger& ledger_;
  Formula always_;
  std::vector<bool> may_be_wrong_;  ///< By value number.
  std::map<ir::Shape, Lane> lanes_;
  std::vector<Demand> pending_;
  std::map<std::vector<uint32_t>, uint32_t> contexts_;  ///< Numbers the lists of facts.
  std::map<std::pair<uint32_t, uint32_t>, int> visits_;
  std::set<std::vector<uint32_t>> followed_;
};

}  // namespace

void check_indices(Symbolic& symbolic, Ledger& ledger) { IndexChecker(symbolic, ledger).run(); }

}  // namespace tilebound::plan
