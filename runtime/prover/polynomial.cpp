#include "runtime/prover/polynomial.h"

#include <algorithm>

namespace tilebound::prover {
namespace {

constexpr size_t kMaxEntries = 256;

using Entry = Polynomial::Entry;

Polynomial times(const Polynomial& x, Monomial monomial) {
  Polynomial result;
  result.entries.reserve(x.entries.size() + 1);
  if (x.constant != 0) result.entries.push_back({monomial, x.constant});
  for (const Entry& entry : x.entries) {
    const std::optional<Monomial> product = multiply(entry.monomial, monomial);
    if (!product) return Polynomial::overflowed();
    result.entries.push_back({*product, entry.coefficient});
  }
  std::ranges::sort(result.entries, {}, &Entry::monomial);
  return result;
}

}  // namespace

std::optional<Monomial> multiply(Monomial a, Monomial b) {
  Monomial product = 0;
  for (int shift = 0; a != 0 || b != 0; shift += 8) {
    if (shift == 64) return std::nullopt;
    Monomial& least = b == 0 || (a != 0 && static_cast<Atom>(a) < static_cast<Atom>(b)) ? a : b;
    product |= (least & 0xff) << shift;
    least >>= 8;
  }
  return product;
}

std::optional<Monomial> divide(Monomial dividend, Atom atom) {
  for (int shift = 0; shift < 64 && dividend >> shift != 0; shift += 8) {
    if (static_cast<Atom>(dividend >> shift) != atom) continue;
    const Monomial below = (Monomial{1} << shift) - 1;
    return (dividend & below) | ((dividend >> 8) & ~below);
  }
  return std::nullopt;
}

Polynomial Polynomial::of(Monomial monomial, Integer coefficient, Integer constant) {
  return {{{monomial, coefficient}}, constant};
}

bool Polynomial::mentions(Atom atom) const {
  return std::ranges::any_of(entries, [&](const Entry& entry) {
    return is_atom(entry.monomial) ? entry.monomial == atom
                                   : divide(entry.monomial, atom).has_value();
  });
}

Integer Polynomial::coefficient_of(Monomial monomial) const {
  for (const Entry& entry : entries) {
    if (entry.monomial == monomial) return entry.coefficient;
  }
  return 0;
}

Integer Polynomial::content() const {
  Integer content = 0;
  for (const Entry& entry : entries) {
    content = gcd(content, entry.coefficient);
    if (content == 1) break;
  }
  return content;
}

void Polynomial::divide_by(Integer divisor) {
  if (divisor == 0 || divisor == 1) return;
  for (Entry& entry : entries) entry.coefficient = floor_div(entry.coefficient, divisor);
  constant = floor_div(constant, divisor);
}

Polynomial combine(Integer a, const Polynomial& x, Integer b, const Polynomial& y) {
  Polynomial result{{}, multiply_add(multiply_add(0, a, x.constant), b, y.constant)};
  result.entries.reserve(x.entries.size() + y.entries.size());
  auto left = x.entries.begin();
  auto right = y.entries.begin();
  while (left != x.entries.end() || right != y.entries.end()) {
    const bool from_left =
        right == y.entries.end() || (left != x.entries.end() && left->monomial <= right->monomial);
    Entry entry{from_left ? left->monomial : right->monomial, 0};
    if (from_left) entry.coefficient = saturating_multiply(a, left++->coefficient);
    if (right != y.entries.end() && right->monomial == entry.monomial) {
      entry.coefficient = multiply_add(entry.coefficient, b, right++->coefficient);
    }
    if (!is_finite(entry.coefficient)) return Polynomial::overflowed();
    if (entry.coefficient != 0) result.entries.push_back(entry);
  }
  if (!result.is_valid() || result.entries.size() > kMaxEntries) return Polynomial::overflowed();
  return result;
}

Polynomial operator+(Polynomial x, Integer constant) {
  x.constant = multiply_add(x.constant, constant, 1);
  return x;
}

Polynomial operator-(Polynomial x) {
  for (Entry& entry : x.entries) entry.coefficient = -entry.coefficient;
  x.constant = -x.constant;
  return x;
}

Polynomial operator*(const Polynomial& x, const Polynomial& y) {
  Polynomial product = combine(y.constant, x, 0, {});
  for (const Entry& entry : y.entries) {
    if (!product.is_valid()) break;
    product = combine(1, product, entry.coefficient, times(x, entry.monomial));
  }
  return product;
}

Polynomial cofactor_of(const Polynomial& x, Atom atom) {
  Polynomial cofactor;
  for (const Entry& entry : x.entries) {
    const std::optional<Monomial> rest = divide(entry.monomial, atom);
    if (rest == 0) {
      cofactor.constant = entry.coefficient;
    } else if (rest) {
      cofactor.entries.push_back({*rest, entry.coefficient});
    }
  }
  std::ranges::sort(cofactor.entries, {}, &Entry::monomial);
  return cofactor;
}

Polynomial substitute(const Polynomial& x, Atom atom, const Polynomial& value) {
  Polynomial rest = x;
  std::erase_if(rest.entries, [&](const Entry& e) { return divide(e.monomial, atom).has_value(); });
  if (rest.entries.size() == x.entries.size()) return rest;
  const Polynomial cofactor = cofactor_of(x, atom);
  if (cofactor.entries.empty()) return combine(1, rest, cofactor.constant, value);
  return combine(1, rest, 1, substitute(cofactor, atom, value) * value);
}

int direction_between(const Polynomial& x, const Polynomial& y) {
  if (x.entries.size() != y.entries.size() || x.entries.empty()) return 0;
  const bool is_same = x.entries[0].coefficient == y.entries[0].coefficient;
  for (size_t k = 0; k < x.entries.size(); ++k) {
    const Entry& other = y.entries[k];
    if (x.entries[k] != Entry{other.monomial, is_same ? other.coefficient : -other.coefficient}) {
      return 0;
    }
  }
  return is_same ? 1 : -1;
}

Integer evaluate(Monomial monomial, std::span<const Integer> values) {
  if (is_atom(monomial)) return values[monomial];
  Integer product = 1;
  for_each_atom(monomial, [&](Atom atom) { product = multiply_add(0, product, values[atom]); });
  return product;
}

Integer evaluate(const Polynomial& x, std::span<const Integer> values) {
  Integer total = x.constant;
  for (const Entry& entry : x.entries) {
    total = multiply_add(total, entry.coefficient, evaluate(entry.monomial, values));
  }
  return total;
}

}  // namespace tilebound::prover
