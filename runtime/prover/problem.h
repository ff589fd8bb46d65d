// Formulas restated for the search: polynomial constraints under "all" and "any".
#pragma once

#include <unordered_map>

#include "runtime/prover/nodes.h"
#include "runtime/prover/polynomial.h"

namespace tilebound::prover {

struct Constraint {
  FormulaKind kind = FormulaKind::All;  ///< Never `NotZero`, which is one of two inequalities.
  Polynomial polynomial;
  std::vector<size_t> parts;  ///< Places of earlier constraints.
};

/// Each quotient, remainder, minimum, maximum and selection becomes an atom like any variable,
/// with a constraint that defines it. The definition of a division has a case for each sign of the
/// divisor and one for 0, so nothing is concluded from it until the other cases are refuted.
class Problem {
 public:
  /// Returns the place of the constraint.
  size_t translate(Formula formula, bool negated);
  /// Defines the atoms. Nothing may be translated after it.
  void finish();

  std::vector<Constraint> constraints;
  std::vector<size_t> definitions;
  /// By atom: its range, and the variable that it is, if any.
  std::vector<Interval> ranges = {Interval{}};
  std::vector<Term> variables = {Term()};

 private:
  struct Division {
    Term dividend;
    Term divisor;
    Polynomial a;
    Polynomial b;
    Atom quotient = 0;
    Atom remainder = 0;  ///< 0 unless a term mentions it.
  };

  Polynomial translate(Term term);
  /// These give 0 once the atoms run out.
  Atom atom_for(Term term);
  Atom new_atom(Interval range, Term variable = {});
  Atom division_atom(const TermNode& node);
  void define_choice(Atom atom, const TermNode& node);
  void define(const Division& division);

  size_t add(FormulaKind kind, Polynomial polynomial);
  size_t add(FormulaKind kind, std::vector<size_t> parts);

  std::unordered_map<Term, Atom> atoms_;
  std::unordered_map<uint64_t, size_t> compounds_;  ///< By formula and sign.
  std::vector<Division> divisions_;
};

}  // namespace tilebound::prover
