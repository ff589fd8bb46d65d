// The one rule that decides each side of each axis.
#pragma once

#include "runtime/plan/symbolic.h"

namespace tilebound::plan {

enum class Side : uint8_t { Low, High };

inline ir::Value limit_of(const ir::Bound& bound, Side side) {
  return side == Side::Low ? bound.lower : bound.upper;
}
inline ir::Check check_of(const ir::Bound& bound, Side side) {
  return side == Side::Low ? bound.low : bound.high;
}

/// What is known at an access or a `Pad`, about any one of its lanes.
class Site {
 public:
  Site(Symbolic& symbolic, const ir::Op& op);

  Symbolic& symbolic() const { return symbolic_; }
  const ir::Op& op() const { return op_; }
  const ir::Shape& shape() const { return shape_; }
  const Lane& lane() const { return lane_; }

  /// Sets `bound.low` and `bound.high`. The only place where a bound check is chosen.
  /// `bound` is a copy of one of the op's, and `axis` the access's axis that has it, if any.
  void decide(ir::Bound& bound, const ir::AccessAxis* axis = nullptr);

  /// That the lane keeps to one side of `bound`.
  prover::Formula goal(const ir::Bound& bound, Side side);
  /// Whether the facts and `extra` imply `goal`. A proof adds to `facts_used`.
  bool proves(prover::Formula goal, prover::Formula extra = {});
  /// A number that divides `term`; 0 if the term is 0.
  prover::Integer divisor_of(prover::Term term) const;
  /// A number that divides the lanes before the side is reached. The step must be 1 or -1.
  prover::Integer divisor_of_distance(const ir::Bound& bound, Side side) const;

  /// The stated and observed facts that the proofs so far have needed.
  const std::vector<std::string>& facts_used() const { return facts_used_; }

 private:
  ir::Check decide_side(const ir::Bound& bound, Side side, prover::Formula wanted);

  Symbolic& symbolic_;
  const ir::Op& op_;
  const ir::Shape& shape_;
  Lane lane_;
  Facts facts_;
  std::vector<std::string> facts_used_;
};

/// The most that a side of `bound` can need in a tile of `shape`.
ir::Check check_without_proof(const ir::Program& program, const ir::Bound& bound,
                              const ir::Shape& shape);

}  // namespace tilebound::plan
