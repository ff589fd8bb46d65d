// The part of `Symbolic` that follows counters: carried scalars that gain the same amount in each
// trip. They are data, so their arithmetic may wrap.
#include "runtime/plan/symbolic.h"
#include "runtime/prover/prover.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using prover::Formula;
using prover::Term;

/// Three numbers of this magnitude add up without wrapping.
constexpr int64_t kModest = int64_t{1} << 61;

/// At each branch, follows the first arm that computes anything: the other may be the one that
/// leaves.
const ir::Op* definition_behind_branches(const Structure& structure, ir::Value value) {
  const ir::Op* op = structure.definition(value);
  while (op != nullptr && (op->kind == If || op->kind == Select)) {
    const auto arm = [&, place = structure.position_of(value)](size_t k) {
      return op->kind == If ? op->regions[k].yields[place] : op->operands[k + 1];
    };
    value = arm(structure.definition(arm(0)) != nullptr ? 0 : 1);
    op = structure.definition(value);
  }
  return op;
}

}  // namespace

/// What `op` adds to `carried`, if that is fixed before its loop starts.
Term Symbolic::gain(const ir::Op* op, ir::Value carried) {
  if (op == nullptr || (op->kind != Add && op->kind != Sub)) return {};
  const size_t own = op->kind == Add && op->operands[1] == carried ? 1 : 0;
  if (op->operands[own] != carried || program().type_of(carried) != ir::Type{}) return {};
  const ir::Value amount = op->operands[1 - own];
  for (Scope scope = structure_.scope_of(amount); scope.owner != nullptr;
       scope = structure_.scope_of(*scope.owner)) {
    if (scope.owner == structure_.scope_of(carried).owner) return {};
  }
  return op->kind == Add ? integer(amount) : -integer(amount);
}

/// The value of a counter of a `For`, over unbounded integers.
Term Symbolic::counted(ir::Value carried) {
  const ir::Op* loop = structure_.scope_of(carried).owner;
  if (loop == nullptr || loop->kind != For) return {};
  const size_t place = structure_.position_of(carried) - 1;
  const Term amount = gain(structure_.definition(loop->regions[0].yields[place]), carried);
  if (!amount) return {};
  const auto& range = loop->as<ir::Range>();
  const Term travelled = integer(loop->regions[0].arguments[0]) - integer(range.start);
  return integer(loop->operands[place]) + floor_div(travelled, integer(range.step)) * amount;
}

Term Symbolic::trip_of(const ir::Op& loop) {
  Term& trip = trips_[&loop];
  if (!trip) trip = new_variable({.kind = Variable::Kind::Trip, .loop = &loop}, {.low = 0});
  return trip;
}

/// A `Loop` has no count to rule wrapping out, but its own condition may: after `i < N`, with
/// modest `N` and `G`, `i + G` cannot wrap. If every trip that goes on adds exactly the amount,
/// then by induction the counter is its start plus so many amounts.
Formula Symbolic::counter_facts(const ir::Op& loop) {
  if (const auto known = counter_facts_.find(&loop); known != counter_facts_.end()) {
    return known->second;
  }
  const ir::Region& body = loop.regions[0];
  const Formula goes_on = !truth(body.leave);
  Formula has_modest_limits = context_.truth(true);
  for (const Term variable : variables_of(goes_on)) {
    if (describe(variable).kind != Variable::Kind::Input) continue;
    has_modest_limits = has_modest_limits && variable <= kModest && variable >= -kModest;
  }
  Formula facts = context_.truth(true);
  for (size_t k = 0; k < body.arguments.size(); ++k) {
    const ir::Value carried = body.arguments[k];
    const Term amount = gain(definition_behind_branches(structure_, body.yields[k]), carried);
    if (!amount) continue;
    const Term counter = integer(carried);
    const Formula gains_it = equal(integer(body.yields[k]), counter + amount);
    for (const Term size : {amount, -amount}) {
      const Formula is_modest = has_modest_limits && size >= 0 && size <= kModest;
      if (!prove(std::vector{is_modest, goes_on}, gains_it).is_proved()) continue;
      const Term exact = integer(loop.operands[k]) + trip_of(loop) * amount;
      facts = facts && implies(is_modest, equal(counter, exact));
    }
  }
  return counter_facts_[&loop] = facts;
}

}  // namespace tilebound::plan
