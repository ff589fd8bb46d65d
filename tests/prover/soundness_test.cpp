// The prover against brute force and Z3. TILEBOUND_OBLIGATIONS says how many to generate, and
// TILEBOUND_Z3_EVERY which share of the proofs Z3 gets.

#include <gtest/gtest.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <z3.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>

#include "runtime/prover/flat_formula.h"
#include "runtime/prover/prover.h"
#include "tests/prover/generator.h"

namespace tilebound::prover::generated {
namespace {

constexpr int kRadius = 3;

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
}

/// "sat", "unsat" or "unknown". On some products Z3 ignores its own limits, so it runs in a child
/// process with a limit on processor time.
std::string ask_z3(const std::string& script) {
  static Z3_context z3 = Z3_mk_context(nullptr);
  const std::array<std::string, 3> answers = {"sat", "unsat", "unknown"};
  const pid_t child = fork();
  if (child == 0) {
    const itimerval limit{.it_value = {.tv_usec = 100'000}};
    setitimer(ITIMER_VIRTUAL, &limit, nullptr);
    const std::string answer = Z3_eval_smtlib2_string(z3, script.c_str());
    _exit(answer == "sat\n" ? 0 : answer == "unsat\n" ? 1 : 2);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return answers.at(WIFEXITED(status) ? WEXITSTATUS(status) : 2);
}

struct Stated {
  explicit Stated(const Obligation& obligation) {
    for (const Interval& range : obligation.ranges) {
      variables.push_back(context.variable("v" + std::to_string(variables.size()), range));
    }
    for (const Tree& fact : obligation.facts) facts.push_back(formula_of(fact, variables));
    goal = formula_of(obligation.goal, variables);
  }

  Point point_of(const Assignment& assignment) const {
    Point point;
    for (size_t k = 0; k < point.size(); ++k) point[k] = assignment.value_of(variables[k]);
    return point;
  }

  Context context;
  std::vector<Term> variables;
  std::vector<Formula> facts;
  Formula goal;
};

Obligation with_only(const Obligation& obligation, const std::vector<size_t>& facts) {
  Obligation fewer{obligation.ranges, {}, obligation.goal};
  for (const size_t place : facts) fewer.facts.push_back(obligation.facts[place]);
  return fewer;
}

bool is_small(const Obligation& obligation) {
  return std::ranges::all_of(obligation.ranges, [](const Interval& r) { return r.high <= 4; });
}

TEST(Soundness, NoProofIsFalseAndEveryWitnessIsOne) {
  const uint64_t count = setting("TILEBOUND_OBLIGATIONS", 4000);
  const uint64_t z3_every = setting("TILEBOUND_Z3_EVERY", 20);
  std::map<std::string, uint64_t> tally;
  for (uint64_t seed = 0; seed < count; ++seed) {
    const Obligation obligation = generate(seed);
    const Stated stated(obligation);
    const Outcome outcome =
        prove(stated.facts, stated.goal, {.find_witness = seed % 4 != 0, .fuel = 40'000});
    if (outcome.verdict == Verdict::Refuted) {
      ++tally["refuted"];
      const Point point = stated.point_of(outcome.witness);
      for (size_t k = 0; k < point.size(); ++k)
        ASSERT_TRUE(obligation.ranges[k].contains(point[k]));
      ASSERT_NE(is_counterexample(obligation, point), false) << smtlib_of(obligation);
    } else if (outcome.is_proved()) {
      // The facts that the proof names must be enough.
      const Obligation claim = with_only(obligation, outcome.facts_used);
      ASSERT_FALSE(has_small_counterexample(claim, kRadius)) << smtlib_of(claim);
      if (++tally["proved"] % z3_every != 0) continue;
      const std::string answer = ask_z3(smtlib_of(claim));
      ASSERT_NE(answer, "sat") << smtlib_of(claim);
      ++tally["proved, and Z3 said " + answer];
    } else if (seed % 4 == 0) {
      ++tally["not proved, with no witness sought"];
    } else {
      ++tally[is_small(obligation) ? "unknown, with small ranges" : "unknown"];
    }
  }
  for (const auto& [what, number] : tally) std::cout << what << ": " << number << "\n";
  EXPECT_GT(tally["proved"], count / 5);
  EXPECT_GT(tally["refuted"], count / 5);
  EXPECT_GT(tally["proved, and Z3 said unsat"], tally["proved"] / z3_every / 2);
  EXPECT_LE(tally["unknown, with small ranges"], count / 1000);
}

TEST(Soundness, TermsKeepTheirValuesAndResidues) {
  for (uint64_t seed = 0; seed < setting("TILEBOUND_OBLIGATIONS", 4000) / 4; ++seed) {
    const Obligation obligation = generate(seed);
    if (obligation.goal.op >= Op::And) continue;
    const Stated stated(obligation);
    const Tree& tree = obligation.goal.operands[0];
    const Term term = term_of(tree, stated.variables);
    const Residue found = residue(stated.facts, term);
    const FlatFormula flat(stated.variables, stated.facts);
    for (uint64_t digits = seed, round = 0; round < 40; ++round) {
      Assignment assignment;
      FlatFormula::Registers registers;
      for (const Term variable : stated.variables) {
        digits = digits * 6364136223846793005 + 1442695040888963407;
        const Integer value = variable.interval().nearest_to(static_cast<int>(digits >> 60) - 5);
        registers[assignment.values.size()] = value;
        assignment.values.emplace_back(variable, value);
      }
      const Point point = stated.point_of(assignment);
      bool overflowed = false;
      const Integer value = value_of(tree, point, overflowed);
      const bool facts_hold = std::ranges::all_of(obligation.facts, [&](const Tree& fact) {
        return value_of(fact, point, overflowed) != 0;
      });
      if (overflowed) continue;
      ASSERT_TRUE(evaluate(term, assignment).value_or(value) == value) << to_string(term);
      ASSERT_TRUE(term.interval().contains(value)) << to_string(term);
      ASSERT_TRUE(facts_hold || !flat.holds(registers)) << smtlib_of(obligation);
      const Integer rest = found.modulus == 0 ? value : floor_mod(value, found.modulus);
      ASSERT_TRUE(!facts_hold || rest == found.remainder) << smtlib_of(obligation);
    }
  }
}

TEST(Soundness, TheDumpMeansWhatTheObligationDoes) {
  int compared = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Obligation obligation = generate(seed);
    if (!is_small(obligation)) continue;
    const Stated stated(obligation);
    const std::string answer = ask_z3(to_smtlib(stated.facts, stated.goal));
    if (answer == "unknown") continue;
    ++compared;
    EXPECT_EQ(answer == "sat", has_small_counterexample(obligation, kRadius)) << seed;
  }
  EXPECT_GT(compared, 15);
}

}  // namespace
}  // namespace tilebound::prover::generated
