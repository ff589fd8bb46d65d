#include "runtime/prover/problem.h"

#include <algorithm>
#include <utility>

namespace tilebound::prover {

using enum FormulaKind;

size_t Problem::add(FormulaKind kind, Polynomial polynomial) {
  if (!polynomial.is_valid()) return add(All, std::vector<size_t>());
  constraints.push_back({kind, std::move(polynomial)});
  return constraints.size() - 1;
}

size_t Problem::add(FormulaKind kind, std::vector<size_t> parts) {
  if (parts.size() == 1) return parts[0];
  constraints.push_back({kind, {}, std::move(parts)});
  return constraints.size() - 1;
}

size_t Problem::translate(Formula formula, bool negated) {
  const FormulaNode& node = formula.node();
  if (node.term) {
    Polynomial p = translate(node.term);
    if (node.kind == NotNegative) return add(NotNegative, negated ? -std::move(p) + -1 : p);
    if ((node.kind == Zero) != negated) return add(Zero, std::move(p));
    return add(Any, std::vector{add(NotNegative, -p + -1), add(NotNegative, p + -1)});
  }
  const uint64_t key = uint64_t{formula.id()} * 2 + (negated ? 1 : 0);
  if (const auto known = compounds_.find(key); known != compounds_.end()) return known->second;
  std::vector<size_t> parts;
  for (const Formula part : node.parts) parts.push_back(translate(part, negated));
  return compounds_[key] = add((node.kind == All) != negated ? All : Any, std::move(parts));
}

Polynomial Problem::translate(Term term) {
  Polynomial result{{}, term.node().constant};
  result.entries.reserve(term.node().summands.size());
  for (const Summand& summand : term.node().summands) {
    Monomial monomial = 0;
    for (const Term factor : summand.monomial.node().factors) {
      const Atom atom = atom_for(factor);
      if (atom == 0) return Polynomial::overflowed();
      monomial = *multiply(monomial, atom);
    }
    result.entries.push_back({monomial, summand.coefficient});
  }
  std::ranges::sort(result.entries, {}, &Polynomial::Entry::monomial);
  return result;
}

Atom Problem::new_atom(Interval range, Term variable) {
  if (ranges.size() > kMaxAtoms) return 0;
  ranges.push_back(range);
  variables.push_back(variable);
  return static_cast<Atom>(ranges.size() - 1);
}

Atom Problem::atom_for(Term term) {
  if (const auto known = atoms_.find(term); known != atoms_.end()) return known->second;
  if (ranges.size() > kMaxAtoms) return 0;
  const TermNode& node = term.node();
  if (node.kind == TermKind::Quotient || node.kind == TermKind::Remainder) {
    return atoms_[term] = division_atom(node);
  }
  const Atom atom = atoms_[term] = new_atom(node.interval, term.is_variable() ? term : Term());
  if (node.a) define_choice(atom, node);
  return atom;
}

Atom Problem::division_atom(const TermNode& node) {
  auto division = std::ranges::find_if(
      divisions_, [&](const Division& d) { return d.dividend == node.a && d.divisor == node.b; });
  if (division == divisions_.end()) {
    Division fresh{node.a, node.b, translate(node.a), translate(node.b),
                   new_atom(floor_div(node.a.interval(), node.b.interval()))};
    if (fresh.quotient == 0) return 0;
    division = divisions_.insert(divisions_.end(), std::move(fresh));
  }
  if (node.kind == TermKind::Quotient) return division->quotient;
  return division->remainder = new_atom(node.interval);
}

void Problem::define_choice(Atom atom, const TermNode& node) {
  const Polynomial over_a = Polynomial::of(atom) - translate(node.a);
  const Polynomial over_b = Polynomial::of(atom) - translate(node.b);
  size_t is_a = add(Zero, over_a);
  size_t is_b = add(Zero, over_b);
  if (node.kind == TermKind::Select) {
    is_a = add(All, std::vector{translate(node.condition, false), is_a});
    is_b = add(All, std::vector{translate(node.condition, true), is_b});
  } else {
    for (const Polynomial& over : {over_a, over_b}) {
      definitions.push_back(add(NotNegative, node.kind == TermKind::Min ? -over : over));
    }
  }
  definitions.push_back(add(Any, std::vector{is_a, is_b}));
}

void Problem::define(const Division& division) {
  const Polynomial& b = division.b;
  const Polynomial quotient = Polynomial::of(division.quotient);
  const Polynomial left_over = division.a - b * quotient;
  const Polynomial r = division.remainder != 0 ? Polynomial::of(division.remainder) : left_over;
  const size_t exact = add(Zero, r - left_over);
  const Interval divisors = division.divisor.interval();
  std::vector<size_t> cases;
  if (divisors.high > 0) {
    cases.push_back(add(All, std::vector{add(NotNegative, b + -1), add(NotNegative, r),
                                         add(NotNegative, (b - r) + -1), exact}));
  }
  if (divisors.contains(0)) {
    std::vector parts{add(Zero, b), add(Zero, quotient)};
    if (division.remainder != 0) parts.push_back(add(Zero, r));
    cases.push_back(add(All, std::move(parts)));
  }
  if (divisors.low < 0) {
    cases.push_back(add(All, std::vector{add(NotNegative, -b + -1), add(NotNegative, -r),
                                         add(NotNegative, (r - b) + -1), exact}));
  }
  definitions.push_back(add(Any, std::move(cases)));
}

void Problem::finish() {
  // Divisions go first: as a rule only one of their cases survives, so they cost no branching.
  const std::vector<size_t> choices = std::exchange(definitions, {});
  for (const Division& division : divisions_) define(division);
  definitions.insert(definitions.end(), choices.begin(), choices.end());
}

}  // namespace tilebound::prover
