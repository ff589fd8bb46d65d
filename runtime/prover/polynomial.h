// The polynomials that one proof works on. Unlike terms they are plain values, over the few atoms
// that the proof has numbered.
#pragma once

#include <span>
#include <vector>

#include "runtime/prover/integer.h"

namespace tilebound::prover {

/// From 1.
using Atom = uint8_t;
inline constexpr size_t kMaxAtoms = 255;

/// A product of up to eight atoms, one to a byte, the least in the lowest. 0 is the empty product.
using Monomial = uint64_t;

inline bool is_atom(Monomial monomial) { return monomial <= kMaxAtoms; }
template <typename Visit>
void for_each_atom(Monomial monomial, const Visit& visit) {
  for (; monomial != 0; monomial >>= 8) visit(static_cast<Atom>(monomial));
}
std::optional<Monomial> multiply(Monomial a, Monomial b);
std::optional<Monomial> divide(Monomial dividend, Atom atom);

struct Polynomial {
  struct Entry {
    Monomial monomial = 0;
    Integer coefficient = 0;

    bool operator==(const Entry&) const = default;
  };

  std::vector<Entry> entries;  ///< In rising order of monomial, none with the coefficient 0.
  /// An infinity marks a polynomial that overflowed. The mark spreads to all that is made from it,
  /// and a constraint with it is dropped, which can only lose a proof.
  Integer constant = 0;

  static Polynomial of(Monomial monomial, Integer coefficient = 1, Integer constant = 0);
  static Polynomial overflowed() { return {{}, kInfinity}; }

  bool is_valid() const { return is_finite(constant); }
  bool is_linear() const { return entries.empty() || is_atom(entries.back().monomial); }
  bool mentions(Atom atom) const;
  Integer coefficient_of(Monomial monomial) const;
  /// The greatest common divisor of the entries.
  Integer content() const;
  /// Divides each entry exactly, and rounds the constant down.
  void divide_by(Integer divisor);
};

/// `a * x + b * y`.
Polynomial combine(Integer a, const Polynomial& x, Integer b, const Polynomial& y);
Polynomial operator+(Polynomial x, Integer constant);
Polynomial operator-(Polynomial x);
inline Polynomial operator-(const Polynomial& x, const Polynomial& y) {
  return combine(1, x, -1, y);
}
Polynomial operator*(const Polynomial& x, const Polynomial& y);

/// `x` is `atom * cofactor + rest`, where the rest does not mention the atom.
Polynomial cofactor_of(const Polynomial& x, Atom atom);
Polynomial substitute(const Polynomial& x, Atom atom, const Polynomial& value);

/// 1 if the entries are the same, -1 if they are each other's negation, else 0.
int direction_between(const Polynomial& x, const Polynomial& y);

/// `values` is by atom. An infinity means that the value overflowed.
Integer evaluate(Monomial monomial, std::span<const Integer> values);
Integer evaluate(const Polynomial& x, std::span<const Integer> values);

}  // namespace tilebound::prover
