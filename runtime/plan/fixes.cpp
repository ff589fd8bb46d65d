// Fixes are guessed from the loops that move a tile, and then tried on the prover, so that a fix
// that is offered does remove the check.
#include "runtime/plan/fixes.h"

#include <algorithm>

#include "runtime/prover/prover.h"

namespace tilebound::plan {
namespace {

using prover::Formula;
using prover::Term;

/// Whether some launch could meet `fact` beside those already stated.
bool is_possible(Symbolic& symbolic, Formula fact) {
  return !fact.is_false() && !prover::prove(symbolic.launch_facts().formulas, !fact).is_proved();
}

/// Whether the host can test it in 64 bits with no overflow, which nothing else would check.
bool is_exact(Symbolic& symbolic, const SizeFact& fact) {
  const prover::Interval words = interval_of(ir::DType::I64);
  const Term size = symbolic.integer(fact.size);
  const Term other = fact.other ? symbolic.integer(fact.other) : symbolic.context().constant(0);
  return words.contains(size.interval()) && words.contains(other.interval()) &&
         (fact.kind == SizeFact::Kind::AtLeast || words.contains((size - other).interval()));
}

struct Guesses {
  std::vector<SizeFact> multiples;
  std::vector<SizeFact> reaches;
};

Guesses guess(Site& site, const ir::Bound& bound) {
  Symbolic& symbolic = site.symbolic();
  const Structure& structure = symbolic.structure();
  Guesses guesses;
  const Term position = symbolic.position(bound, site.lane());
  const prover::Integer furthest = position.interval().high;
  bool moves = false;
  for (const Term variable : variables_of(position)) {
    const Variable& meaning = symbolic.describe(variable);
    moves |= meaning.kind != Variable::Kind::Lane;
    if (meaning.kind != Variable::Kind::Trip) continue;
    const ir::Range& range = *structure.range_of(meaning.value);
    if (!structure.is_top_level(range.stop)) continue;
    const int64_t step = structure.integer_of(range.step).value_or(0);
    const std::optional<int64_t> start = structure.integer_of(range.start);
    if (step > 1 && !structure.integer_of(range.stop)) {
      const bool is_offset = structure.is_top_level(range.start) && start.value_or(1) % step != 0;
      guesses.multiples.push_back(
          {.size = range.stop, .other = is_offset ? range.start : ir::Value{}, .number = step});
    }
    if (range.stop != bound.upper) {
      guesses.reaches.push_back(
          {.kind = SizeFact::Kind::AtLeast, .size = bound.upper, .other = range.stop});
    }
  }
  if (!moves && furthest < ir::kSizeLimit) {
    guesses.reaches.push_back({.kind = SizeFact::Kind::AtLeast,
                               .size = bound.upper,
                               .number = static_cast<int64_t>(furthest) + 1});
  } else if (bound.lane_axis != ir::kNoAxis && bound.step > 0 && bound.step < INT32_MAX) {
    const SizeFact whole{.size = bound.upper, .number = bound.step * site.shape()[bound.lane_axis]};
    if (whole.number > 1 && std::ranges::count(guesses.multiples, whole) == 0)
      guesses.multiples.push_back(whole);
  }
  return guesses;
}

}  // namespace

Formula formula_of(Symbolic& symbolic, const SizeFact& fact) {
  Term excess = symbolic.integer(fact.size);
  if (fact.other) excess = excess - symbolic.integer(fact.other);
  return fact.kind == SizeFact::Kind::Multiple ? equal(floor_mod(excess, fact.number), 0)
                                               : excess >= fact.number;
}

std::string text_of(const Structure& structure, const SizeFact& fact) {
  std::string size = structure.spell(fact.size);
  const std::string other = fact.other ? structure.spell(fact.other) : "";
  if (fact.kind == SizeFact::Kind::AtLeast) {
    return size + " >= " + (fact.other ? other : std::to_string(fact.number));
  }
  const auto enclosed = [](const std::string& text) {
    return text.find(' ') == std::string::npos ? text : "(" + text + ")";
  };
  if (fact.other) size += " - " + enclosed(other);
  return fmt::format("{} % {} == 0", enclosed(size), fact.number);
}

std::vector<SizeFact> find_size_facts(Site& site, const ir::Bound& bound, Side side) {
  Symbolic& symbolic = site.symbolic();
  if (side == Side::Low || !symbolic.structure().is_top_level(bound.upper)) return {};
  const Guesses guesses = guess(site, bound);
  std::vector<std::vector<SizeFact>> attempts;
  for (const SizeFact& multiple : guesses.multiples) attempts.push_back({multiple});
  for (const SizeFact& reach : guesses.reaches) attempts.push_back({reach});
  for (const SizeFact& multiple : guesses.multiples) {
    for (const SizeFact& reach : guesses.reaches) attempts.push_back({multiple, reach});
  }
  for (const std::vector<SizeFact>& attempt : attempts) {
    if (!std::ranges::all_of(attempt,
                             [&](const SizeFact& fact) { return is_exact(symbolic, fact); }))
      continue;
    Formula facts = symbolic.context().truth(true);
    for (const SizeFact& fact : attempt) facts = facts && formula_of(symbolic, fact);
    if (site.proves(site.goal(bound, side), facts) && is_possible(symbolic, facts)) return attempt;
  }
  return {};
}

std::string suggest_fix(Site& site, const ir::Bound& bound, Side side) {
  if (check_of(bound, side) == ir::Check::Proven) return {};
  Symbolic& symbolic = site.symbolic();
  const Structure& structure = symbolic.structure();
  std::string facts;
  for (const SizeFact& fact : find_size_facts(site, bound, side)) {
    facts += (facts.empty() ? "" : ", ") + text_of(structure, fact);
  }
  if (!facts.empty()) return "require(" + facts + ")";
  if (!symbolic.program().type_of(bound.start).is_scalar()) return {};

  // Otherwise state the side itself, for the lane that comes nearest to it.
  const int64_t reach =
      bound.lane_axis == ir::kNoAxis ? 0 : bound.step * (site.shape()[bound.lane_axis] - 1);
  const int64_t shift = (side == Side::High) == (reach > 0) ? reach : 0;
  const std::string start = structure.spell(bound.start);
  const std::string limit = structure.spell(limit_of(bound, side));
  const std::string lane =
      shift == 0 ? start : fmt::format("{} {} {}", start, shift > 0 ? '+' : '-', std::abs(shift));
  const std::string condition = side == Side::Low ? lane + " >= " + limit : lane + " < " + limit;
  if (condition.find("...") != std::string::npos) return {};
  if (structure.is_top_level(bound.start) && structure.is_top_level(limit_of(bound, side))) {
    return structure.integer_of(bound.start) ? "" : "require(" + condition + ")";
  }
  const bool is_loaded = structure.origin(bound.start) == Origin::Loaded;
  return is_loaded ? "check(" + condition + ")" : "if " + condition + ":";
}

}  // namespace tilebound::plan
