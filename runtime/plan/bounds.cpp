#include "runtime/plan/bounds.h"

#include <algorithm>

#include "runtime/prover/prover.h"

namespace tilebound::plan {
namespace {

const ir::Shape& shape_of(const ir::Program& program, const ir::Op& op) {
  return ir::is_access(op.kind) ? op.as<ir::Access>().shape : program.type_of(op.result()).shape;
}

}  // namespace

Site::Site(Symbolic& symbolic, const ir::Op& op)
    : symbolic_(symbolic),
      op_(op),
      shape_(shape_of(symbolic.program(), op)),
      lane_(symbolic.new_lane(shape_)),
      facts_(symbolic.facts_at(op)) {}

void Site::decide(ir::Bound& bound, const ir::AccessAxis* axis) {
  // A lane that `where` leaves out needs no check. But where a load's check makes an edge, the edge
  // must not depend on `where`.
  const bool makes_edge = axis == nullptr || (op_.kind != ir::OpKind::Store && !axis->faults);
  const prover::Formula wanted =
      makes_edge ? prover::Formula{} : symbolic_.is_wanted(op_.as<ir::Access>(), lane_);
  bound.low = decide_side(bound, Side::Low, wanted);
  bound.high = decide_side(bound, Side::High, wanted);
}

ir::Check Site::decide_side(const ir::Bound& bound, Side side, prover::Formula wanted) {
  if (!limit_of(bound, side) || proves(goal(bound, side), wanted)) return ir::Check::Proven;
  const ir::Check most = check_without_proof(symbolic_.program(), bound, shape_);
  // A limit that falls only between tiles leaves each one wholly inside or wholly outside.
  const bool falls_between_tiles = most == ir::Check::Lane &&
                                   (bound.step == 1 || bound.step == -1) &&
                                   divisor_of_distance(bound, side) % shape_[bound.lane_axis] == 0;
  return falls_between_tiles ? ir::Check::Scalar : most;
}

prover::Formula Site::goal(const ir::Bound& bound, Side side) {
  const prover::Term position = symbolic_.position(bound, lane_);
  const prover::Term limit = symbolic_.integer(limit_of(bound, side));
  return side == Side::Low ? limit <= position : position < limit;
}

bool Site::proves(prover::Formula goal, prover::Formula extra) {
  if (goal.is_true()) return true;
  const size_t known = facts_.formulas.size();
  if (extra.exists()) facts_.add(extra);
  const prover::Outcome outcome = prover::prove(facts_.formulas, goal);
  for (const size_t used : outcome.facts_used) {
    const std::string_view text = facts_.texts[used];
    if (!text.empty() && std::ranges::count(facts_used_, text) == 0) facts_used_.emplace_back(text);
  }
  facts_.formulas.resize(known);
  facts_.texts.resize(known);
  return outcome.is_proved();
}

prover::Integer Site::divisor_of(prover::Term term) const {
  return prover::residue(facts_.formulas, term).divisor();
}

prover::Integer Site::divisor_of_distance(const ir::Bound& bound, Side side) const {
  const prover::Term distance =
      symbolic_.integer(limit_of(bound, side)) - symbolic_.integer(bound.start);
  return divisor_of(bound.step > 0 ? distance : distance - 1);
}

ir::Check check_without_proof(const ir::Program& program, const ir::Bound& bound,
                              const ir::Shape& shape) {
  const bool lanes_differ = bound.lane_axis == ir::kNoAxis
                                ? !program.type_of(bound.start).is_scalar()
                                : shape[bound.lane_axis] > 1;
  return lanes_differ ? ir::Check::Lane : ir::Check::Scalar;
}

}  // namespace tilebound::plan
