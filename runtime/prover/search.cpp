// Each case of the search solves its equalities and eliminates the rest. That closes the case, or
// gives a model of a relaxed system. A model under which the premises evaluate as true is a
// witness. Any other shows what the relaxation missed, and only that is added:
//   1. products of rows that the model violates;
//   2. the cases of a disjunction that it violates;
//   3. the three signs of a cofactor whose product it gets wrong;
//   4. the values of an atom: branch and bound.
// Every row remembers the facts and the decisions that it rests on. A case closed without its own
// decision closes its siblings too, so a split that turns out to be beside the point is cheap.

#include "runtime/prover/search.h"

#include <algorithm>

#include "runtime/prover/problem.h"
#include "runtime/prover/products.h"

namespace tilebound::prover {
namespace {

constexpr int kMaxDecisions = 64;
constexpr int kMaxProductRounds = 4;
constexpr int kMaxSignSplits = 12;
/// On one path of a search that is not exhaustive.
constexpr int kQuickValueSplits = 2;

struct Disjunction {
  size_t constraint = 0;
  Reasons reasons;
};

struct Case {
  System system;
  std::vector<Disjunction> disjunctions;
  int depth = 0;
  int sign_splits = 0;
  int value_splits = 0;
};

class Search {
 public:
  Search(std::span<const Premise> premises, Strategy strategy, Fuel& fuel)
      : premises_(premises), strategy_(strategy), fuel_(fuel) {}

  Finding run() {
    std::vector<size_t> roots;
    for (const Premise& premise : premises_) {
      roots.push_back(problem_.translate(premise.formula, premise.is_negated));
    }
    problem_.finish();
    std::bitset<kMaxAtoms + 1> factors;
    for (const Constraint& constraint : problem_.constraints) {
      for (const auto& entry : constraint.polynomial.entries) {
        if (is_atom(entry.monomial)) continue;
        for_each_atom(entry.monomial, [&](Atom atom) { factors[atom] = true; });
      }
    }
    Case root{System(problem_.ranges, factors, fuel_)};
    for (const size_t definition : problem_.definitions) assume(root, definition, {});
    for (size_t k = 0; k < roots.size(); ++k) assume(root, roots[k], premises_[k].reasons);
    return explore(root);
  }

 private:
  static Finding closed(Reasons reasons) { return {Verdict::Proved, reasons}; }

  void assume(Case& current, size_t place, Reasons reasons) {
    const Constraint& constraint = problem_.constraints[place];
    System& system = current.system;
    switch (constraint.kind) {
      case FormulaKind::NotNegative:
        return system.add_inequality(system.rewritten({constraint.polynomial, reasons}));
      case FormulaKind::Zero:
        return system.add_equality(system.rewritten({constraint.polynomial, reasons}));
      case FormulaKind::Any: return current.disjunctions.push_back({place, reasons});
      default:
        for (const size_t part : constraint.parts) assume(current, part, reasons);
    }
  }

  Finding explore(Case& current) {
    System& system = current.system;
    for (int rounds = 0; !fuel_.is_spent();) {
      system.solve_equalities();
      if (!system.is_linear() || current.value_splits > 0) system.propagate_bounds();
      if (system.conflict()) return closed(*system.conflict());
      Relaxation relaxation = relax(system, fuel_);
      if (relaxation.conflict) return closed(*relaxation.conflict);
      if (relaxation.equality) {
        system.add_equality(std::move(*relaxation.equality));
        continue;
      }
      const std::vector<Integer> values = values_in(system, relaxation);
      if (auto witness = witness_at(values)) return {Verdict::Refuted, {}, std::move(*witness)};
      std::vector<Row> products;
      if (strategy_ != Strategy::ByValues && !system.is_linear() && rounds++ < kMaxProductRounds) {
        products = violated_products(relaxation, fuel_);
        if (products.empty()) products = bridging_products(relaxation, fuel_);
      }
      if (products.empty()) return branch(current, relaxation, values);
      for (Row& product : products) system.add_inequality(std::move(product));
    }
    return {};
  }

  static std::vector<Integer> values_in(const System& system, const Relaxation& relaxation) {
    std::vector<Integer> values(system.atom_count());
    for (Monomial atom = 1; atom < values.size(); ++atom) {
      const Relaxation::Column* column = relaxation.find(atom);
      values[atom] = column != nullptr ? column->value : system.bounds_of(atom).range.nearest_to(0);
    }
    return system.original_values(std::move(values));
  }

  std::optional<Assignment> witness_at(const std::vector<Integer>& values) {
    Assignment assignment;
    for (size_t atom = 1; atom < values.size(); ++atom) {
      if (!is_finite(values[atom])) return std::nullopt;
      if (const Term variable = problem_.variables[atom]) {
        assignment.values.emplace_back(variable, variable.interval().nearest_to(values[atom]));
      }
    }
    fuel_.spend(premises_.size());
    for (const Premise& premise : premises_) {
      if (evaluate(premise.formula, assignment) != !premise.is_negated) return std::nullopt;
    }
    return assignment;
  }

  Finding branch(Case& current, const Relaxation& relaxation, const std::vector<Integer>& values) {
    if (current.depth == kMaxDecisions) return {};
    if (const auto violated = take_violated_disjunction(current, values)) {
      const std::vector<size_t>& parts = problem_.constraints[violated->constraint].parts;
      return split(current, parts.size(), violated->reasons,
                   [&](Case& next, size_t k, Reasons why) { assume(next, parts[k], why); });
    }
    if (strategy_ != Strategy::ByValues && current.sign_splits < kMaxSignSplits) {
      if (const auto cofactor = undecided_cofactor(current.system, relaxation, fuel_)) {
        ++current.sign_splits;
        return split_range(current, *cofactor, {{0, 0}, {1, kInfinity}, {-kInfinity, -1}});
      }
    }
    if (strategy_ == Strategy::Quick &&
        (relaxation.gap.empty() || current.value_splits >= kQuickValueSplits)) {
      return {};
    }
    return split_values(current, relaxation);
  }

  std::optional<Disjunction> take_violated_disjunction(Case& current,
                                                       const std::vector<Integer>& values) {
    if (current.disjunctions.empty()) return std::nullopt;
    std::vector<bool> holds;
    const auto part_holds = [&](size_t part) -> bool { return holds[part]; };
    for (const auto& [kind, polynomial, parts] : problem_.constraints) {
      holds.push_back(kind == FormulaKind::All   ? std::ranges::all_of(parts, part_holds)
                      : kind == FormulaKind::Any ? std::ranges::any_of(parts, part_holds)
                                                 : compare(kind, evaluate(polynomial, values)));
    }
    fuel_.spend(holds.size() / 4);
    const auto violated =
        std::ranges::find_if_not(current.disjunctions, part_holds, &Disjunction::constraint);
    if (violated == current.disjunctions.end()) return std::nullopt;
    const Disjunction taken = *violated;
    current.disjunctions.erase(violated);
    return taken;
  }

  /// Of the atoms in a wrong product or around a gap, takes the one with the fewest values. Tries
  /// its value in the model, and halves the rest so that the depth stays logarithmic.
  Finding split_values(Case& current, const Relaxation& relaxation) {
    std::vector<Atom> atoms;
    for (const Relaxation::Column& column : relaxation.columns) {
      Integer product = 1;
      for_each_atom(column.monomial, [&](Atom atom) {
        product = saturating_multiply(product, relaxation.find(atom)->value);
      });
      if (product == column.value) continue;
      for_each_atom(column.monomial, [&](Atom atom) { atoms.push_back(atom); });
    }
    if (atoms.empty()) atoms = relaxation.gap;
    if (atoms.empty()) return {};
    const auto range_of = [&](Atom atom) { return relaxation.find(atom)->bounds.range; };
    const Atom atom =
        std::ranges::min(atoms, {}, [&](Atom a) { return range_of(a).high - range_of(a).low; });
    const Integer value = relaxation.find(atom)->value;
    const auto halfway_to = [&](Integer end) {
      return is_finite(end) ? (value + end) / 2
                            : saturate(value + (end < 0 ? -1 : 1) * (magnitude(value) + 2));
    };
    const Integer above = std::max(value, halfway_to(range_of(atom).high));
    const Integer below = std::min(value, halfway_to(range_of(atom).low));
    ++current.value_splits;
    return split_range(current, Polynomial::of(atom),
                       {{value, value},
                        {value + 1, above},
                        {below, value - 1},
                        {above + 1, kInfinity},
                        {-kInfinity, below - 1}});
  }

  /// The ranges must cover all integers.
  Finding split_range(const Case& current, const Polynomial& p, std::vector<Interval> ranges) {
    std::erase_if(ranges, [](const Interval& range) { return range.is_empty(); });
    return split(current, ranges.size(), {}, [&](Case& next, size_t k, Reasons why) {
      const auto [low, high] = ranges[k];
      if (low == high) return next.system.add_equality({p + -low, why});
      next.system.add_inequality({p + -low, why});
      next.system.add_inequality({-p + high, why});
    });
  }

  /// `reasons` are why one of the `count` cases must hold.
  Finding split(const Case& current, size_t count, Reasons reasons,
                const std::function<void(Case&, size_t, Reasons)>& enter) {
    const uint64_t decision = uint64_t{1} << current.depth;
    bool is_open = false;
    for (size_t k = 0; k < count; ++k) {
      if (fuel_.is_spent()) return {};
      fuel_.spend(1 + current.system.rows().size());
      Case next = current;
      ++next.depth;
      enter(next, k, {0, decision});
      Finding finding = explore(next);
      if (finding.verdict == Verdict::Refuted) return finding;
      if (finding.verdict == Verdict::Unknown) {
        if (strategy_ == Strategy::Quick) return finding;
        is_open = true;
      } else if ((finding.reasons.decisions & decision) == 0) {
        return finding;
      }
      reasons = reasons | finding.reasons;
    }
    reasons.decisions &= ~decision;
    return is_open ? Finding{} : closed(reasons);
  }

  std::span<const Premise> premises_;
  Strategy strategy_;
  Fuel& fuel_;
  Problem problem_;
};

}  // namespace

Finding search(std::span<const Premise> premises, Strategy strategy, Fuel& fuel) {
  return Search(premises, strategy, fuel).run();
}

}  // namespace tilebound::prover
