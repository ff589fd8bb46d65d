#include "runtime/prover/prover.h"

#include <algorithm>

#include "runtime/prover/nodes.h"
#include "runtime/prover/search.h"

namespace tilebound::prover {
namespace {

using Places = std::vector<size_t>;

uint64_t bit_for(size_t rank) { return uint64_t{1} << std::min<size_t>(rank, 63); }

/// Moves out of `candidates` the facts that share variables with `formula`, directly or through
/// each other, the nearest first.
Places take_connected(std::span<const Formula> facts, Places& candidates, Formula formula) {
  std::vector<Term> reached = variables_of(formula);
  const auto is_reached = [&](Term v) { return std::ranges::find(reached, v) != reached.end(); };
  Places connected;
  for (size_t known = 0;;) {
    std::erase_if(candidates, [&](size_t place) {
      if (std::ranges::none_of(facts[place].node().variables, is_reached)) return false;
      connected.push_back(place);
      return true;
    });
    if (known == connected.size() || reached.size() > kMaxAtoms) return connected;
    for (; known < connected.size(); ++known) {
      for (const Term variable : facts[connected[known]].node().variables) {
        if (!is_reached(variable)) reached.push_back(variable);
      }
    }
  }
}

/// With no goal, looks for a contradiction among the chosen facts.
Outcome attempt(std::span<const Formula> facts, const Places& chosen, Formula goal,
                Strategy strategy, Fuel& fuel) {
  std::vector<Premise> premises;
  if (goal.exists()) premises.push_back({goal, true});
  for (size_t rank = 0; rank < chosen.size(); ++rank) {
    premises.push_back({facts[chosen[rank]], false, {bit_for(rank)}});
  }
  Finding finding = search(premises, strategy, fuel);
  Outcome outcome{finding.verdict, {}, std::move(finding.witness)};
  for (size_t rank = 0; rank < chosen.size(); ++rank) {
    if ((finding.reasons.facts & bit_for(rank)) != 0) outcome.facts_used.push_back(chosen[rank]);
  }
  std::ranges::sort(outcome.facts_used);
  return outcome;
}

void drop_needless_facts(std::span<const Formula> facts, Places& used, Formula goal, Fuel& fuel) {
  for (const size_t suspect : Places(used)) {
    Places others = used;
    if (std::erase(others, suspect) == 0) continue;
    Outcome outcome = attempt(facts, others, goal, Strategy::Quick, fuel);
    if (outcome.is_proved()) used = std::move(outcome.facts_used);
  }
}

/// Facts that share no variable are separate problems. One contradiction is a proof, and a witness
/// is made of one for each.
Outcome decide(std::span<const Formula> facts, Formula goal, const Effort& effort,
               Strategy strategy) {
  if (goal.exists() && goal.is_true()) return {Verdict::Proved};
  Places left;
  for (size_t place = 0; place < facts.size(); ++place) {
    if (facts[place] == goal || facts[place].is_false()) return {Verdict::Proved, {place}};
    if (!facts[place].is_true()) left.push_back(place);
  }
  if (goal.exists() && goal.is_false()) goal = {};
  const bool needs_every_fact = effort.find_witness || !goal.exists();
  Fuel fuel(effort.fuel);
  Outcome all{effort.find_witness ? Verdict::Refuted : Verdict::Unknown};
  for (; goal.exists() || (needs_every_fact && !left.empty()); goal = {}) {
    Places chosen = take_connected(facts, left, goal.exists() ? goal : facts[left.back()]);
    if (!goal.exists() && chosen.empty()) {
      chosen.push_back(left.back());
      left.pop_back();
    }
    Outcome part = attempt(facts, chosen, goal, strategy, fuel);
    if (part.is_proved()) {
      if (effort.fewest_facts) drop_needless_facts(facts, part.facts_used, goal, fuel);
      return part;
    }
    if (part.verdict == Verdict::Unknown) all.verdict = Verdict::Unknown;
    auto& values = all.witness.values;
    values.insert(values.end(), part.witness.values.begin(), part.witness.values.end());
  }
  return all;
}

/// A problem with too many variables is cut into parts that do share some, whose witnesses may
/// disagree.
Outcome confirmed(Outcome outcome, std::span<const Formula> facts, Formula goal) {
  if (outcome.verdict != Verdict::Refuted) return outcome;
  const auto holds = [&](Formula fact) { return evaluate(fact, outcome.witness) == true; };
  const bool fails = !goal.exists() || evaluate(goal, outcome.witness) == false;
  return fails && std::ranges::all_of(facts, holds) ? outcome : Outcome{};
}

}  // namespace

Outcome prove(std::span<const Formula> facts, Formula goal, const Effort& effort) {
  if (!effort.find_witness) return decide(facts, goal, effort, Strategy::Quick);
  Effort half = effort;
  half.fuel /= 2;
  Outcome outcome = decide(facts, goal, half, Strategy::Exhaustive);
  if (outcome.verdict == Verdict::Unknown) outcome = decide(facts, goal, half, Strategy::ByValues);
  return confirmed(std::move(outcome), facts, goal);
}

Outcome prove_impossible(std::span<const Formula> facts, const Effort& effort) {
  return prove(facts, {}, effort);
}

}  // namespace tilebound::prover
