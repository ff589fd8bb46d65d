// To eliminate a column, each row that bounds it from below is combined with each that bounds it
// from above. Every unknown is an integer, so a new row is divided by the common divisor of its
// coefficients and its constant is rounded down; that is what proves `j + 8 <= K` from `j < K` when
// both are multiples of 8. Going back through the steps then picks a value for each column.

#include "runtime/prover/relaxation.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace tilebound::prover {
namespace {

/// Further rows are dropped, which can only lose a proof.
constexpr size_t kMaxRows = 200;

using Column = Relaxation::Column;

class Elimination {
 public:
  Elimination(const System& system, Fuel& fuel, bool uses_far_bounds)
      : system_(system), fuel_(fuel), uses_far_bounds_(uses_far_bounds) {}

  /// Gives nothing if a far bound was left out and turned out to matter.
  std::optional<Relaxation> run() {
    make_columns();
    for (const Row& row : system_.rows()) add(row);
    while (!is_decided() && !fuel_.is_spent() && !live_.empty()) eliminate(cheapest_column());
    if (!is_decided()) choose_values();
    if (crossed_far_bound_) return std::nullopt;
    return std::move(result_);
  }

 private:
  /// The rows that held a column when it was eliminated, as places in the result's rows.
  struct Step {
    size_t column = 0;
    size_t first = 0;
    size_t end = 0;
  };

  bool is_decided() const { return result_.conflict || result_.equality; }
  size_t place_of(Monomial monomial) const {
    if (is_atom(monomial)) return atom_places_[monomial];
    return static_cast<size_t>(result_.find(monomial) - result_.columns.data());
  }
  Column& column_of(Monomial monomial) { return result_.columns[place_of(monomial)]; }
  bool is_usable(Integer bound) const {
    return uses_far_bounds_ ? is_finite(bound) : magnitude(bound) < kFar;
  }

  void make_columns() {
    std::vector<Monomial> monomials;
    std::vector<Monomial> factors;
    for (const Row& row : system_.rows()) {
      for (const auto& entry : row.polynomial.entries) {
        monomials.push_back(entry.monomial);
        if (is_atom(entry.monomial)) continue;
        for_each_atom(entry.monomial, [&](Atom atom) {
          factors.insert(factors.end(), {atom, *divide(entry.monomial, atom)});
        });
      }
    }
    monomials.insert(monomials.end(), factors.begin(), factors.end());
    std::ranges::sort(monomials);
    monomials.erase(std::unique(monomials.begin(), monomials.end()), monomials.end());
    result_.columns.reserve(monomials.size());
    for (const Monomial monomial : monomials) {
      if (is_atom(monomial)) atom_places_[monomial] = static_cast<uint8_t>(result_.columns.size());
      result_.columns.push_back({monomial, system_.bounds_of(monomial)});
    }
    for (const Monomial factor : factors) column_of(factor).is_factor = true;
  }

  void add(Row row) {
    Polynomial& p = row.polynomial;
    if (is_decided() || !p.is_valid()) return;
    fuel_.spend(1 + p.entries.size() / 4 + live_.size() / 16);
    p.divide_by(p.content());
    if (is_settled_by_bounds(row)) return;
    if (p.entries.size() == 1) {
      Bounds& bounds = column_of(p.entries[0].monomial).bounds;
      bounds.tighten(p.entries[0].coefficient, p.constant, row.reasons);
      if (bounds.range.low == bounds.range.high) {
        report_equality({Polynomial::of(p.entries[0].monomial, 1, -bounds.range.low),
                         bounds.low | bounds.high});
      }
      return;
    }
    Row* parallel = nullptr;
    for (Row& other : live_) {
      const int direction = direction_between(p, other.polynomial);
      if (direction > 0) parallel = &other;
      if (direction >= 0) continue;
      const Integer room = p.constant + other.polynomial.constant;
      if (room < 0) result_.conflict = row.reasons | other.reasons;
      if (room == 0) report_equality({p, row.reasons | other.reasons});
    }
    if (parallel == nullptr) {
      if (live_.size() < kMaxRows) live_.push_back(std::move(row));
    } else if (p.constant < parallel->polynomial.constant) {
      *parallel = std::move(row);
    }
  }

  void report_equality(Row equality) {
    if (system_.can_solve(equality.polynomial)) result_.equality = std::move(equality);
  }

  /// Whether the bounds imply the row, or contradict it.
  bool is_settled_by_bounds(const Row& row) {
    Integer least = row.polynomial.constant;
    Integer greatest = least;
    Reasons reasons = row.reasons;
    for (const auto& [monomial, coefficient] : row.polynomial.entries) {
      const Bounds& bounds = column_of(monomial).bounds;
      const auto [low, high] = bounds.range;
      least = multiply_add(least, coefficient, coefficient > 0 ? low : high);
      greatest = multiply_add(greatest, coefficient, coefficient > 0 ? high : low);
      reasons = reasons | (coefficient > 0 ? bounds.high : bounds.low);
    }
    if (is_finite(greatest) && greatest < 0) result_.conflict = reasons;
    return result_.conflict || (is_finite(least) && least >= 0);
  }

  /// Products and their factors go last, so that rows about them alone appear.
  /// Then a column whose coefficients on one side are all 1 is preferred, because eliminating it
  /// loses nothing over the integers; and then the one that adds the fewest rows.
  size_t cheapest_column() {
    tallies_.assign(result_.columns.size(), {});
    for (const Row& row : live_) {
      for (const auto& [monomial, coefficient] : row.polynomial.entries) {
        Side& side = tallies_[place_of(monomial)][coefficient > 0 ? 0 : 1];
        ++side.rows;
        side.is_exact = side.is_exact && magnitude(coefficient) == 1;
      }
    }
    fuel_.spend(1 + live_.size() / 4);
    size_t cheapest = 0;
    std::tuple least{2, false, 0};
    for (size_t place = 0; place < tallies_.size(); ++place) {
      const auto [below, above] = tallies_[place];
      if (below.rows + above.rows == 0) continue;
      const Column& column = result_.columns[place];
      const int growth = below.rows * above.rows - below.rows - above.rows +
                         (is_usable(column.bounds.range.low) ? above.rows : 0) +
                         (is_usable(column.bounds.range.high) ? below.rows : 0);
      const int phase = column.is_factor || !is_atom(column.monomial) ? 1 : 0;
      const std::tuple cost{phase, !below.is_exact && !above.is_exact, growth};
      if (cost < least) {
        least = cost;
        cheapest = place;
      }
    }
    return cheapest;
  }

  void eliminate(size_t place) {
    const Monomial monomial = result_.columns[place].monomial;
    const Bounds bounds = result_.columns[place].bounds;
    std::vector<Row>& rows = result_.rows;
    const size_t first = rows.size();
    std::erase_if(live_, [&](Row& row) {
      if (row.polynomial.coefficient_of(monomial) == 0) return false;
      rows.push_back(std::move(row));
      return true;
    });
    steps_.push_back({place, first, rows.size()});
    for (size_t k = first; k < rows.size() && !is_decided() && !fuel_.is_spent(); ++k) {
      const Integer a = rows[k].polynomial.coefficient_of(monomial);
      if (const Integer end = a > 0 ? bounds.range.high : bounds.range.low; is_usable(end)) {
        Row at_end{rows[k].polynomial, rows[k].reasons | (a > 0 ? bounds.high : bounds.low)};
        std::erase(at_end.polynomial.entries, Polynomial::Entry{monomial, a});
        at_end.polynomial.constant = multiply_add(at_end.polynomial.constant, a, end);
        add(std::move(at_end));
      }
      for (size_t other = first; other < k; ++other) {
        const Integer b = rows[other].polynomial.coefficient_of(monomial);
        if ((a > 0) == (b > 0)) continue;
        const Integer common = gcd(a, b);
        add({combine(floor_div(magnitude(b), common), rows[k].polynomial,
                     floor_div(magnitude(a), common), rows[other].polynomial),
             rows[k].reasons | rows[other].reasons});
      }
    }
  }

  /// A product would best be that of its factors, and an atom small, which makes a plain witness.
  Integer preferred_value(Monomial monomial) {
    if (is_atom(monomial)) return 0;
    Integer product = 1;
    for_each_atom(monomial, [&](Atom atom) {
      product = saturating_multiply(product, column_of(atom).value);
    });
    return is_finite(product) ? product : 0;
  }

  void choose_values() {
    for (Column& column : result_.columns) {
      column.value = column.bounds.range.nearest_to(preferred_value(column.monomial));
    }
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) choose_value(*step);
  }

  void choose_value(const Step& step) {
    Column& column = result_.columns[step.column];
    column.value = 0;
    Bounds allowed;
    const std::span rows(result_.rows.data() + step.first, step.end - step.first);
    for (const Row& row : rows) {
      const Integer others = result_.value_of(row.polynomial);
      if (!is_finite(others)) continue;
      allowed.tighten(row.polynomial.coefficient_of(column.monomial), others, {});
    }
    const Interval own = column.bounds.range;
    const Interval range = intersection(allowed.range, own);
    column.value = own.nearest_to(range.nearest_to(preferred_value(column.monomial)));
    if (!range.is_empty()) return;
    if ((allowed.range.low > own.high && !is_usable(own.high)) ||
        (allowed.range.high < own.low && !is_usable(own.low))) {
      crossed_far_bound_ = !uses_far_bounds_;
    }
    if (!result_.gap.empty()) return;
    for (const Row& row : rows) {
      for (const auto& entry : row.polynomial.entries) {
        for_each_atom(entry.monomial, [&](Atom atom) { result_.gap.push_back(atom); });
      }
    }
  }

  struct Side {
    int rows = 0;
    bool is_exact = true;
  };

  const System& system_;
  Fuel& fuel_;
  bool uses_far_bounds_;
  bool crossed_far_bound_ = false;
  Relaxation result_;
  std::array<uint8_t, kMaxAtoms + 1> atom_places_{};
  std::vector<Row> live_;
  std::vector<Step> steps_;
  std::vector<std::array<Side, 2>> tallies_;  ///< By column: below, then above.
};

}  // namespace

const Column* Relaxation::find(Monomial monomial) const {
  const auto found = std::ranges::lower_bound(columns, monomial, {}, &Column::monomial);
  return found != columns.end() && found->monomial == monomial ? &*found : nullptr;
}

Integer Relaxation::value_of(const Polynomial& polynomial) const {
  Integer total = polynomial.constant;
  for (const auto& [monomial, coefficient] : polynomial.entries) {
    const Column* column = find(monomial);
    total = multiply_add(total, coefficient, column != nullptr ? column->value : kInfinity);
  }
  return total;
}

Relaxation relax(const System& system, Fuel& fuel) {
  if (auto near = Elimination(system, fuel, false).run()) return std::move(*near);
  return *Elimination(system, fuel, true).run();
}

}  // namespace tilebound::prover
