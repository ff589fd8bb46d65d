#include "runtime/prover/products.h"

#include <algorithm>
#include <tuple>

namespace tilebound::prover {
namespace {

constexpr size_t kMaxMultipliers = 64;
constexpr size_t kMaxProducts = 6;

size_t length_of(const Row& row) { return row.polynomial.entries.size(); }

void keep_shortest(std::vector<Row>& rows, size_t count) {
  std::ranges::stable_sort(rows, {}, length_of);
  if (rows.size() > count) rows.resize(count);
}

/// The rows and near bounds whose monomials all divide some product.
std::vector<Row> multipliers_of(const Relaxation& relaxation) {
  std::vector<Row> rows;
  for (const auto& [monomial, bounds, is_factor, value] : relaxation.columns) {
    if (!is_factor) continue;
    const auto [low, high] = bounds.range;
    if (magnitude(low) < kFar) rows.push_back({Polynomial::of(monomial, 1, -low), bounds.low});
    if (magnitude(high) < kFar) rows.push_back({Polynomial::of(monomial, -1, high), bounds.high});
  }
  for (const Row& row : relaxation.rows) {
    const bool is_of_factors = std::ranges::all_of(row.polynomial.entries, [&](const auto& entry) {
      return relaxation.find(entry.monomial)->is_factor;
    });
    if (is_of_factors && magnitude(row.polynomial.constant) < kFar) rows.push_back(row);
  }
  keep_shortest(rows, kMaxMultipliers);
  return rows;
}

/// Visits each product of two multipliers that has `wanted` new monomials, with the last of those.
template <typename Visit>
void for_each_product(const Relaxation& relaxation, int wanted, Fuel& fuel, const Visit& visit) {
  const std::vector<Row> rows = multipliers_of(relaxation);
  fuel.spend(rows.size() * rows.size() / 16);
  for (size_t k = 0; k < rows.size(); ++k) {
    for (size_t other = 0; other <= k; ++other) {
      int fresh_count = 0;
      int known_count = 0;
      Monomial fresh = 0;
      for (const auto& left : rows[k].polynomial.entries) {
        for (const auto& right : rows[other].polynomial.entries) {
          const Monomial product = multiply(left.monomial, right.monomial).value_or(0);
          if (relaxation.find(product) != nullptr) {
            ++known_count;
          } else {
            ++fresh_count;
            fresh = product;
          }
        }
        if (fresh_count > wanted) break;
      }
      if (fresh_count != wanted || known_count == 0) continue;
      fuel.spend(2);
      visit(Row{rows[k].polynomial * rows[other].polynomial, rows[k].reasons | rows[other].reasons},
            fresh);
    }
  }
}

bool is_sign_known(const System& system, const Polynomial& p) {
  if (p.entries.size() == 1 && !system.bounds_of(p.entries[0].monomial).range.contains(0)) {
    return true;
  }
  const bool can_be_solved = system.can_solve(p);
  return std::ranges::any_of(system.rows(), [&](const Row& row) {
    return row.polynomial.constant < (can_be_solved ? 0 : 1) &&
           direction_between(row.polynomial, p) != 0;
  });
}

/// Whether `product` could not be `factor * cofactor` even by the cofactor's sign alone.
bool contradicts_sign(Integer factor, Integer cofactor, Integer product) {
  if (cofactor == 0 || factor == 0) return product != 0;
  return ((factor > 0) == (cofactor > 0) ? product : -product) < magnitude(factor);
}

}  // namespace

std::vector<Row> violated_products(const Relaxation& relaxation, Fuel& fuel) {
  std::vector<Row> violated;
  for_each_product(relaxation, 0, fuel, [&](Row product, Monomial) {
    const Integer value = relaxation.value_of(product.polynomial);
    if (is_finite(value) && value < 0) violated.push_back(std::move(product));
  });
  keep_shortest(violated, kMaxProducts);
  return violated;
}

std::vector<Row> bridging_products(const Relaxation& relaxation, Fuel& fuel) {
  std::vector<std::pair<Row, Monomial>> halves;
  std::vector<Row> bridges;
  for_each_product(relaxation, 1, fuel, [&](Row product, Monomial fresh) {
    const Integer a = product.polynomial.coefficient_of(fresh);
    for (const auto& [half, its_fresh] : halves) {
      if (its_fresh != fresh || fuel.is_spent()) continue;
      const Integer b = half.polynomial.coefficient_of(fresh);
      if (a == 0 || b == 0 || (a > 0) == (b > 0)) continue;
      fuel.spend(1);
      Row bridge{combine(magnitude(b), product.polynomial, magnitude(a), half.polynomial),
                 product.reasons | half.reasons};
      const Integer value = relaxation.value_of(bridge.polynomial);
      if (is_finite(value) && value < 0) bridges.push_back(std::move(bridge));
    }
    halves.emplace_back(std::move(product), fresh);
  });
  keep_shortest(bridges, kMaxProducts);
  return bridges;
}

std::optional<Polynomial> undecided_cofactor(const System& system, const Relaxation& relaxation,
                                             Fuel& fuel) {
  std::optional<Polynomial> best;
  std::tuple<bool, bool, size_t> least;
  const auto consider = [&](const Polynomial& row, const Relaxation::Column& factor) {
    Polynomial p = cofactor_of(row, static_cast<Atom>(factor.monomial));
    if (p.entries.empty()) return;
    fuel.spend(1);
    p.constant = 0;
    p.divide_by(p.content());
    const Integer value = relaxation.value_of(p);
    const Integer product = relaxation.value_of(p * Polynomial::of(factor.monomial));
    if (!is_finite(value) || !is_finite(product)) return;
    if (product == saturating_multiply(factor.value, value)) return;
    const std::tuple cost{!contradicts_sign(factor.value, value, product), p.entries.size() == 1,
                          p.entries.size()};
    if ((best && cost >= least) || is_sign_known(system, p)) return;
    best = std::move(p);
    least = cost;
  };
  for (const auto& factor : relaxation.columns) {
    if (!factor.is_factor || !is_atom(factor.monomial)) continue;
    for (const auto* rows : {&system.rows(), &relaxation.rows}) {
      for (const Row& row : *rows) {
        if (!row.polynomial.is_linear()) consider(row.polynomial, factor);
      }
    }
  }
  return best;
}

}  // namespace tilebound::prover
