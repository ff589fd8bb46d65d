// A conjunction of polynomial constraints over the integers, with its equalities solved.
#pragma once

#include <bitset>

#include "runtime/prover/polynomial.h"

namespace tilebound::prover {

/// What a conclusion rests on, one bit for each.
struct Reasons {
  uint64_t facts = 0;      ///< The last bit stands for every fact from there on.
  uint64_t decisions = 0;  ///< By depth in the search.

  Reasons operator|(const Reasons& other) const {
    return {facts | other.facts, decisions | other.decisions};
  }
};

/// Says that the polynomial is not negative, or where it is stated, that it is 0.
struct Row {
  Polynomial polynomial;
  Reasons reasons;
};

struct Bounds {
  Interval range;
  Reasons low;
  Reasons high;

  /// Applies `coefficient * x + constant >= 0`, and tells whether that was news.
  bool tighten(Integer coefficient, Integer constant, Reasons reasons);
};

class Fuel {
 public:
  explicit Fuel(int64_t steps) : left_(steps) {}

  void spend(size_t steps) { left_ -= static_cast<int64_t>(steps); }
  bool is_spent() const { return left_ <= 0; }

 private:
  int64_t left_;
};

class System {
 public:
  /// `factors` are the atoms that occur in products, here or in constraints that may be added.
  System(std::span<const Interval> ranges, const std::bitset<kMaxAtoms + 1>& factors, Fuel& fuel);

  void add_inequality(Row row);
  void add_equality(Row row);
  /// Rewrites a row over the original atoms into one over those that are left.
  Row rewritten(Row row) const;
  /// Solves the equalities added so far, and those that this brings to light.
  void solve_equalities();
  /// Whether `solve_equalities` would make use of it.
  bool can_solve(const Polynomial& equality) const { return pivot_of(equality) != 0; }
  /// Narrows the atoms' bounds by interval arithmetic over the rows.
  void propagate_bounds();

  /// From values of the atoms that are left, those of the original ones.
  std::vector<Integer> original_values(std::vector<Integer> values) const;

  const std::optional<Reasons>& conflict() const { return conflict_; }
  const std::vector<Row>& rows() const { return rows_; }
  size_t atom_count() const { return bounds_.size(); }
  Bounds bounds_of(Monomial monomial) const;
  bool is_linear() const;

 private:
  /// The atom's old meaning is `value`, which may mention the atom in its new one.
  struct Replacement {
    Atom atom = 0;
    Row value;
  };

  Atom pivot_of(const Polynomial& equality) const;
  void solve(Row equality);
  void replace(Atom atom, Row value);
  void tighten(Atom atom, Integer coefficient, Integer constant, Reasons reasons);
  void propagate(const Row& row);

  std::vector<Bounds> bounds_;  ///< By atom.
  std::vector<Row> rows_;
  std::vector<Row> equalities_;
  std::vector<Replacement> replacements_;
  std::bitset<kMaxAtoms + 1> factors_;
  std::optional<Reasons> conflict_;
  Fuel* fuel_;
};

}  // namespace tilebound::prover
