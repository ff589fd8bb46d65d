#include "runtime/prover/system.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace tilebound::prover {
namespace {

constexpr int kPropagationRounds = 2;

bool apply_replacement(Row& row, Atom atom, const Row& value) {
  if (!row.polynomial.mentions(atom)) return false;
  row = {substitute(row.polynomial, atom, value.polynomial), row.reasons | value.reasons};
  return true;
}

}  // namespace

bool Bounds::tighten(Integer coefficient, Integer constant, Reasons reasons) {
  const Integer limit = floor_div(constant, magnitude(coefficient));
  if (coefficient > 0 && -limit > range.low) {
    range.low = -limit;
    low = reasons;
    return true;
  }
  if (coefficient < 0 && limit < range.high) {
    range.high = limit;
    high = reasons;
    return true;
  }
  return false;
}

System::System(std::span<const Interval> ranges, const std::bitset<kMaxAtoms + 1>& factors,
               Fuel& fuel)
    : factors_(factors), fuel_(&fuel) {
  bounds_.reserve(ranges.size());
  for (const Interval& range : ranges) bounds_.push_back({range});
}

void System::tighten(Atom atom, Integer coefficient, Integer constant, Reasons reasons) {
  Bounds& bounds = bounds_[atom];
  if (!bounds.tighten(coefficient, constant, reasons)) return;
  if (bounds.range.is_empty()) {
    conflict_ = bounds.low | bounds.high;
  } else if (bounds.range.low == bounds.range.high) {
    add_equality({Polynomial::of(atom, 1, -bounds.range.low), bounds.low | bounds.high});
  }
}

void System::add_inequality(Row row) {
  Polynomial& p = row.polynomial;
  if (conflict_ || !p.is_valid()) return;
  fuel_->spend(1);
  if (p.entries.empty()) {
    if (p.constant < 0) conflict_ = row.reasons;
  } else if (p.entries.size() == 1 && p.is_linear()) {
    tighten(static_cast<Atom>(p.entries[0].monomial), p.entries[0].coefficient, p.constant,
            row.reasons);
  } else {
    p.divide_by(p.content());
    rows_.push_back(std::move(row));
  }
}

void System::add_equality(Row row) { equalities_.push_back(std::move(row)); }

Row System::rewritten(Row row) const {
  for (const auto& [atom, value] : replacements_) apply_replacement(row, atom, value);
  return row;
}

/// The best atom to solve for has the least coefficient, then occurs in no product, and then has
/// the widest range, because narrow ranges are what rounding and branching feed on.
Atom System::pivot_of(const Polynomial& equality) const {
  Atom pivot = 0;
  std::tuple<Integer, bool, Integer> best;
  for (const auto& [monomial, coefficient] : equality.entries) {
    if (!is_atom(monomial)) break;
    const auto atom = static_cast<Atom>(monomial);
    if (!equality.is_linear() && !cofactor_of(equality, atom).entries.empty()) continue;
    const Interval& range = bounds_[atom].range;
    const std::tuple cost{magnitude(coefficient), factors_[atom], range.low - range.high};
    if (pivot == 0 || cost < best) {
      pivot = atom;
      best = cost;
    }
  }
  const Integer least = std::get<0>(best);
  const bool makes_progress = std::ranges::any_of(equality.entries, [&](const auto& entry) {
    return least == 1 || (entry.monomial != pivot && magnitude(entry.coefficient) >= least);
  });
  return makes_progress ? pivot : 0;
}

/// With a coefficient of 1 the pivot is eliminated. Otherwise this is a step of Euclid's algorithm:
/// `a*x + b*y == 0` becomes `a*x + (b % a)*y == 0` when `x - (b // a)*y` replaces `x`. That maps
/// integers to integers both ways, so it assumes nothing.
void System::solve(Row equality) {
  Polynomial& p = equality.polynomial;
  if (!p.is_valid()) return;
  const Integer content = p.content();
  if (content == 0 ? p.constant != 0 : floor_mod(p.constant, content) != 0) {
    conflict_ = equality.reasons;
    return;
  }
  if (content == 0) return;
  p.divide_by(content);
  const Atom pivot = pivot_of(p);
  if (pivot == 0) {
    add_inequality({-p, equality.reasons});
    add_inequality(std::move(equality));
    return;
  }
  const Integer a = p.coefficient_of(pivot);
  if (magnitude(a) == 1) {
    replace(pivot, {combine(1, Polynomial::of(pivot), -a, p), equality.reasons});
    return;
  }
  Polynomial value;
  for (const auto& [monomial, b] : p.entries) {
    const Integer coefficient = monomial == pivot ? 1 : -floor_div(2 * b + a, 2 * a);
    if (coefficient != 0) value.entries.push_back({monomial, coefficient});
  }
  add_equality(std::move(equality));
  replace(pivot, {std::move(value), {}});
}

void System::replace(Atom atom, Row value) {
  if (factors_[atom]) {
    for (const auto& entry : value.polynomial.entries) {
      for_each_atom(entry.monomial, [&](Atom factor) { factors_[factor] = true; });
    }
  }
  fuel_->spend(1 + rows_.size() / 4);
  for (Row& equality : equalities_) apply_replacement(equality, atom, value);
  const Bounds old = std::exchange(bounds_[atom], {});
  std::vector<Row> changed;
  std::erase_if(rows_, [&](Row& row) {
    if (!apply_replacement(row, atom, value)) return false;
    changed.push_back(std::move(row));
    return true;
  });
  for (Row& row : changed) add_inequality(std::move(row));
  // An open end is an infinity, which makes its row invalid.
  add_inequality({value.polynomial + -old.range.low, old.low | value.reasons});
  add_inequality({-value.polynomial + old.range.high, old.high | value.reasons});
  replacements_.push_back({atom, std::move(value)});
}

void System::solve_equalities() {
  while (!equalities_.empty() && !conflict_ && !fuel_->is_spent()) {
    const auto shortest = std::ranges::min_element(
        equalities_, {}, [](const Row& row) { return row.polynomial.entries.size(); });
    Row equality = std::move(*shortest);
    equalities_.erase(shortest);
    solve(std::move(equality));
  }
}

Bounds System::bounds_of(Monomial monomial) const {
  if (is_atom(monomial)) return bounds_[monomial];
  Bounds product{{1, 1}};
  bool is_never_negative = true;
  for_each_atom(monomial, [&](Atom atom) {
    const Bounds& factor = bounds_[atom];
    product.range = product.range * factor.range;
    product.low = product.low | factor.low;
    product.high = product.high | factor.low | factor.high;
    is_never_negative = is_never_negative && factor.range.low >= 0;
  });
  if (!is_never_negative) product.low = product.high;
  return product;
}

bool System::is_linear() const {
  return std::ranges::all_of(rows_, [](const Row& row) { return row.polynomial.is_linear(); });
}

/// Each atom must make up for what the others cannot give, at their greatest.
void System::propagate(const Row& row) {
  const auto& entries = row.polynomial.entries;
  fuel_->spend(entries.size());
  for (const auto& target : entries) {
    if (!is_atom(target.monomial) || conflict_) break;
    Integer others = row.polynomial.constant;
    Reasons reasons = row.reasons;
    for (const auto& [monomial, coefficient] : entries) {
      if (monomial == target.monomial || !is_finite(others)) continue;
      const Bounds bounds = bounds_of(monomial);
      others =
          multiply_add(others, coefficient, coefficient > 0 ? bounds.range.high : bounds.range.low);
      reasons = reasons | (coefficient > 0 ? bounds.high : bounds.low);
    }
    if (is_finite(others)) {
      tighten(static_cast<Atom>(target.monomial), target.coefficient, others, reasons);
    }
  }
}

void System::propagate_bounds() {
  for (int round = 0; round < kPropagationRounds; ++round) {
    for (const Row& row : rows_) propagate(row);
  }
  solve_equalities();
}

std::vector<Integer> System::original_values(std::vector<Integer> values) const {
  for (auto step = replacements_.rbegin(); step != replacements_.rend(); ++step) {
    values[step->atom] = evaluate(step->value.polynomial, values);
  }
  return values;
}

}  // namespace tilebound::prover
