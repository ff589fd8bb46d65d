// The problem is NP-hard, but two steps make it quick for the views that people use.
//
// Merging. If a term takes every multiple of w up to w * most, and the next weight is r * w with
// r <= most + 1, then the two together take every multiple of w up to their joint reach. So they
// are one term, and a dense view of any rank is a single term.
//
// Search. From the heaviest term down, x is confined twice: what is left must lie between 0 and the
// reach of the lighter terms, and must be a multiple of their gcd. That leaves an arithmetic
// progression. With one lighter term each member of it is a solution, so two terms need no search.
#include "runtime/launch/bounded_sum.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tilebound::launch {
namespace {

/// The `y` with `a * y % modulus == 1`, for coprime numbers.
int64_t inverse(int64_t a, int64_t modulus) {
  int64_t factor = 1;
  int64_t previous_factor = 0;
  for (int64_t previous = modulus; a > 1;) {
    const int64_t quotient = previous / a;
    previous = std::exchange(a, previous - quotient * a);
    previous_factor = std::exchange(factor, previous_factor - quotient * factor);
  }
  return factor < 0 ? factor + modulus : factor;
}

/// One merged term, and what is known of it together with all lighter ones.
struct Level {
  int64_t weight;
  int64_t most;
  int64_t reach;
  int64_t gcd;
  int64_t period;  ///< Between the values of x that leave a multiple of the lighter terms' gcd.
  int64_t phase;   ///< The first such x for a total of `gcd`.
  int64_t x;
};

/// `total` is a multiple of the gcd of `levels[top]`, and within its reach.
Search descend(Level* levels, size_t top, int64_t total, int64_t& steps_left) {
  Level& level = levels[top];
  if (top == 0) {
    level.x = total / level.weight;
    return Search::Found;
  }
  const int64_t excess = total - levels[top - 1].reach;
  int64_t x = excess <= 0 ? 0 : (excess - 1) / level.weight + 1;
  const int64_t last = std::min(level.most, total / level.weight);
  if (x <= last && level.period > 1) {
    const auto first = static_cast<int64_t>(static_cast<__int128_t>(total / level.gcd) *
                                            level.phase % level.period);
    x += ((first - x) % level.period + level.period) % level.period;
  }
  for (; x <= last; x += level.period) {
    if (--steps_left < 0) return Search::GaveUp;
    level.x = x;
    const Search result = descend(levels, top - 1, total - x * level.weight, steps_left);
    if (result != Search::Absent) return result;
  }
  return Search::Absent;
}

Search search(Level* levels, size_t count, int64_t total) {
  if (count == 0) return total == 0 ? Search::Found : Search::Absent;
  levels[0].reach = levels[0].weight * levels[0].most;
  levels[0].gcd = levels[0].weight;
  for (size_t k = 1; k < count; ++k) {
    Level& level = levels[k];
    const Level& lighter = levels[k - 1];
    level.reach = lighter.reach + level.weight * level.most;
    level.gcd = lighter.gcd == 1 ? 1 : std::gcd(lighter.gcd, level.weight);
    level.period = lighter.gcd / level.gcd;
    level.phase =
        level.period == 1 ? 0 : inverse(level.weight / level.gcd % level.period, level.period);
  }
  const Level& top = levels[count - 1];
  if (total < 0 || total > top.reach || total % top.gcd != 0) return Search::Absent;
  int64_t steps_left = BoundedSum::kSteps;
  return descend(levels, count - 1, total, steps_left);
}

}  // namespace

Search BoundedSum::solve(int64_t total, Solution& solution) const {
  std::array<uint8_t, kMaxTerms> order;
  size_t used = 0;
  for (size_t k = 0; k < count_; ++k) {
    solution[k] = 0;
    if (terms_[k].weight == 0 || terms_[k].most == 0) continue;
    size_t place = used++;
    for (; place > 0 && terms_[order[place - 1]].weight > terms_[k].weight; --place) {
      order[place] = order[place - 1];
    }
    order[place] = static_cast<uint8_t>(k);
  }

  std::array<Level, kMaxTerms> levels;
  std::array<uint8_t, kMaxTerms> level_of;
  size_t level_count = 0;
  for (size_t k = 0; k < used; ++k) {
    const Term& term = terms_[order[k]];
    Level* last = level_count > 0 ? &levels[level_count - 1] : nullptr;
    if (last != nullptr && term.weight <= last->weight * (last->most + 1) &&
        term.weight % last->weight == 0) {
      last->most += term.most * (term.weight / last->weight);
    } else {
      levels[level_count++] = {term.weight, term.most};
    }
    level_of[k] = static_cast<uint8_t>(level_count - 1);
  }

  const Search result = search(levels.data(), level_count, total);
  if (result != Search::Found) return result;
  // A merged value is shared out greedily, the heaviest term first.
  for (size_t k = used; k-- > 0;) {
    const Term& term = terms_[order[k]];
    Level& level = levels[level_of[k]];
    const int64_t ratio = term.weight / level.weight;
    solution[order[k]] = std::min(term.most, level.x / ratio);
    level.x -= solution[order[k]] * ratio;
  }
  return result;
}

}  // namespace tilebound::launch
