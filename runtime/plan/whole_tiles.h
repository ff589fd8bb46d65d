// The one flag of a variant's key that stands for all the facts about sizes.
#pragma once

#include "runtime/plan/fixes.h"

namespace tilebound::plan {

/// Gathers the facts that would prove the sides which need a check.
class WholeTiles {
 public:
  /// `bound` is decided, and one of the site's.
  void consider(Site& site, const ir::Bound& bound);

  /// Makes the top level of `program`, the one that the sites were in, yield the conjunction of the
  /// facts, each part named by its text. With no facts it yields nothing.
  void yield_flag(ir::Program& program) const;

 private:
  std::vector<SizeFact> facts_;
  std::vector<std::string> texts_;
  prover::Formula all_;
};

}  // namespace tilebound::plan
