// Congruences: what a term is, modulo the greatest number for which that is known.
//
// A sum or a product has a residue that follows from its parts'. An equality among the facts says
// `P = 0 (mod m)`, and lets a multiple of `P` be taken out of any term that shares a monomial with
// it. Each way gives a true residue, and all of them are combined.

#include <algorithm>
#include <unordered_map>

#include "runtime/prover/nodes.h"
#include "runtime/prover/prover.h"

namespace tilebound::prover {
namespace {

/// After so many, no more equalities are tried, and the parts alone give each residue.
constexpr int kMaxSteps = 400;

void add_facts(Residue& residue, const Residue& other) {
  std::vector<size_t> both;
  std::ranges::set_union(residue.facts_used, other.facts_used, std::back_inserter(both));
  residue.facts_used = std::move(both);
}

Residue derived(Integer modulus, Integer remainder, const Residue& a, const Residue& b = {}) {
  if (!is_finite(modulus) || !is_finite(remainder) || magnitude(modulus) == 1) return {};
  modulus = magnitude(modulus);
  Residue result{modulus, modulus == 0 ? remainder : floor_mod(remainder, modulus), a.facts_used};
  add_facts(result, b);
  return result;
}

Residue sum(const Residue& a, const Residue& b) {
  return derived(gcd(a.modulus, b.modulus), saturating_add(a.remainder, b.remainder), a, b);
}

Residue product(const Residue& a, const Residue& b) {
  const Integer first = saturating_multiply(a.modulus, b.divisor());
  const Integer second = saturating_multiply(b.modulus, a.remainder);
  if (!is_finite(first) || !is_finite(second)) return {};
  return derived(gcd(first, second), saturating_multiply(a.remainder, b.remainder), a, b);
}

Residue either(const Residue& a, const Residue& b) {
  return derived(gcd(gcd(a.modulus, b.modulus), a.remainder - b.remainder), a.remainder, a, b);
}

/// Of two true residues. Where neither implies the other and their remainders differ, the finer.
Residue both(const Residue& a, const Residue& b) {
  const Integer common = gcd(a.modulus, b.modulus);
  if (common == b.modulus) return a;
  if (common == a.modulus) return b;
  if (a.remainder != b.remainder) return a.modulus >= b.modulus ? a : b;
  return derived(saturating_multiply(a.modulus / common, b.modulus), a.remainder, a, b);
}

/// Of `floor(a / divisor)`, for a positive divisor.
Residue quotient(const Residue& a, Integer divisor) {
  if (floor_mod(a.modulus, divisor) != 0) return {};
  return derived(a.modulus / divisor, floor_div(a.remainder, divisor), a);
}

class Congruences {
 public:
  explicit Congruences(std::span<const Formula> facts) : facts_(facts) {
    for (size_t place = 0; place < facts.size(); ++place) {
      const FormulaNode& node = facts[place].node();
      if (node.kind == FormulaKind::Zero) add(node.term, place);
      if (node.kind != FormulaKind::All) continue;
      for (const Formula part : node.parts) {
        if (part.node().kind == FormulaKind::Zero) add(part.node().term, place);
      }
    }
  }

  Residue of(Term term) {
    if (const auto value = term.constant()) return {0, *value};
    if (const auto found = known_.find(&term.node()); found != known_.end()) return found->second;
    --steps_left_;
    Residue result = from_parts(term);
    for (Equality& equality : equalities_) {
      if (equality.is_in_use || result.modulus == 0 || steps_left_ < 0) continue;
      equality.is_in_use = true;
      result = both(result, through(equality, term));
      equality.is_in_use = false;
    }
    // While an equality is in use, a later visit may find more.
    if (steps_left_ < 0 || std::ranges::none_of(equalities_, &Equality::is_in_use))
      known_.emplace(&term.node(), result);
    return result;
  }

 private:
  /// `term` is a multiple of `modulus`, unless that is a divisor that may be 0.
  struct Equality {
    Term term;
    Term modulus;
    bool is_from_division = false;
    size_t fact = 0;
    bool is_in_use = false;
  };

  void add(Term zero, size_t fact) {
    const TermNode& node = zero.node();
    const TermNode& first = node.summands[0].monomial.node();
    if (node.summands.size() == 1 && first.kind == TermKind::Remainder) {
      equalities_.push_back({first.a + node.constant, first.b, true, fact});
    }
    equalities_.push_back({zero, zero.context().constant(0), false, fact});
  }

  /// A division by 0 gives 0, which says nothing about its dividend.
  Residue multiples_of_divisor(Term divisor) {
    const Outcome not_zero = prove(facts_, not_equal(divisor, 0));
    if (!not_zero.is_proved()) return {};
    const Residue known = of(divisor);
    return derived(known.divisor(), 0, known, {.facts_used = not_zero.facts_used});
  }

  Residue through(const Equality& equality, Term term) {
    for (const auto& [monomial, theirs] : equality.term.node().summands) {
      const std::span<const Summand> summands = term.node().summands;
      const auto shared = std::ranges::find(summands, monomial, &Summand::monomial);
      if (shared == summands.end()) continue;
      // scale * term == times * equality + rest, where the rest lacks the monomial.
      const Integer scale = magnitude(theirs) / gcd(theirs, shared->coefficient);
      const Integer times = shared->coefficient / (theirs / scale);
      Residue multiple =
          equality.is_from_division ? multiples_of_divisor(equality.modulus) : Residue{0, 0};
      add_facts(multiple, {.facts_used = {equality.fact}});
      const Residue rest = of(term * scale - equality.term * times);
      return quotient(sum(product(multiple, {0, times}), rest), scale);
    }
    return {};
  }

  Residue from_parts(Term term) {
    const TermNode& node = term.node();
    Residue result{0, node.kind == TermKind::Product ? 1 : node.constant};
    switch (node.kind) {
      case TermKind::Sum:
        for (const auto& [monomial, coefficient] : node.summands) {
          result = sum(result, product(of(monomial), {0, coefficient}));
        }
        return result;
      case TermKind::Product:
        for (const Term factor : node.factors) result = product(result, of(factor));
        return result;
      case TermKind::Quotient:
        return node.b.constant() ? quotient(of(node.a), *node.b.constant()) : Residue{};
      case TermKind::Remainder: {
        const Residue divisor = of(node.b);
        result = sum(of(node.a), derived(divisor.divisor(), 0, divisor));
        return node.b.interval().contains(0) ? either(result, {0, 0}) : result;
      }
      case TermKind::Min:
      case TermKind::Max:
      case TermKind::Select: return either(of(node.a), of(node.b));
      default: return {};
    }
  }

  std::span<const Formula> facts_;
  std::vector<Equality> equalities_;
  std::unordered_map<const TermNode*, Residue> known_;
  int steps_left_ = kMaxSteps;
};

}  // namespace

Residue residue(std::span<const Formula> facts, Term term) { return Congruences(facts).of(term); }

}  // namespace tilebound::prover
