// Decides whether facts imply a goal, over the integers.
#pragma once

#include "runtime/prover/term.h"

namespace tilebound::prover {

enum class Verdict : uint8_t { Proved, Refuted, Unknown };

struct Effort {
  /// Without it the verdict is never `Refuted`, and a goal that does not follow fails sooner.
  bool find_witness = false;
  /// Tries the proof again without each fact that it used, so that none is named needlessly.
  bool fewest_facts = false;
  /// Steps, never time, so that verdicts repeat.
  int64_t fuel = 200'000;
};

struct Outcome {
  Verdict verdict = Verdict::Unknown;
  /// Once proved: the places in `facts` of those that the proof rests on, in rising order.
  std::vector<size_t> facts_used;
  /// Once refuted: values under which every fact was evaluated as true, and the goal as false.
  Assignment witness;

  bool is_proved() const { return verdict == Verdict::Proved; }
};

/// A proof looks only at the facts that share variables with the goal, directly or through others.
Outcome prove(std::span<const Formula> facts, Formula goal, const Effort& effort = {});

/// Proves that the facts cannot all hold, or refutes that with values under which they do.
Outcome prove_impossible(std::span<const Formula> facts, const Effort& effort = {});

/// The term is `remainder` plus a multiple of `modulus`. A modulus of 0 makes it `remainder`
/// itself; otherwise `0 <= remainder < modulus`.
struct Residue {
  Integer modulus = 1;
  Integer remainder = 0;
  std::vector<size_t> facts_used;

  /// The greatest number known to divide the term; 0 if the term is 0.
  Integer divisor() const { return gcd(modulus, remainder); }
};

/// What the equalities among the facts, such as `K % 16 == 0` and `s == 4 * K`, say about `term`.
Residue residue(std::span<const Formula> facts, Term term);

/// A script that an SMT solver answers with `unsat` exactly when the facts imply the goal.
std::string to_smtlib(std::span<const Formula> facts, Formula goal);

}  // namespace tilebound::prover
