// The facts about sizes that a variant's key has a bit for.
#pragma once

#include "runtime/plan/fixes.h"

namespace tilebound::plan {

/// Gathers the facts that would prove the sides which need a check.
class WholeTiles {
 public:
  /// `bound` is decided, and one of the site's.
  void consider(Site& site, const ir::Bound& bound);

  /// Makes the top level of `program`, the one that the sites were in, yield each fact, named by
  /// its text.
  void yield_facts(ir::Program& program) const;

 private:
  std::vector<SizeFact> facts_;
  std::vector<std::string> texts_;
  prover::Formula all_;
};

}  // namespace tilebound::plan
