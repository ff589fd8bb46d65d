// The search for integers that satisfy some formulas, or for the reason that none do.
#pragma once

#include "runtime/prover/prover.h"
#include "runtime/prover/system.h"

namespace tilebound::prover {

struct Premise {
  Formula formula;
  bool is_negated = false;
  Reasons reasons;
};

struct Finding {
  /// `Proved` if the premises contradict each other, and `Refuted` if they hold at `witness`.
  Verdict verdict = Verdict::Unknown;
  Reasons reasons;
  Assignment witness;
};

enum class Strategy : uint8_t {
  Quick,       ///< Gives up at the first case that only trying values could settle.
  Exhaustive,  ///< Tries values once reasoning about products has nothing to add.
  ByValues,    ///< Tries the values of factors at once, which is better where they are few.
};

Finding search(std::span<const Premise> premises, Strategy strategy, Fuel& fuel);

}  // namespace tilebound::prover
