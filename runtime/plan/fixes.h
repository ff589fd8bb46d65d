// The facts about sizes that would prove a side which needs a check.
#pragma once

#include "runtime/plan/bounds.h"

namespace tilebound::plan {

/// A fact about values of the top level, which a launch can test.
struct SizeFact {
  enum class Kind : uint8_t {
    Multiple,  ///< `(size - other) % number == 0`
    AtLeast,   ///< `size >= other`, or with no `other`, `size >= number`
  };

  Kind kind = Kind::Multiple;
  ir::Value size;
  ir::Value other;  ///< With none, 0.
  int64_t number = 0;

  bool operator==(const SizeFact&) const = default;
};

prover::Formula formula_of(Symbolic& symbolic, const SizeFact& fact);
/// Such as "N % 128 == 0".
std::string text_of(const Structure& structure, const SizeFact& fact);

/// The fewest such facts found that prove the side; none if none was.
std::vector<SizeFact> find_size_facts(Site& site, const ir::Bound& bound, Side side);

/// Source text that would prove the side, such as "require(N % 128 == 0)"; empty if none is known.
std::string suggest_fix(Site& site, const ir::Bound& bound, Side side);

}  // namespace tilebound::plan
