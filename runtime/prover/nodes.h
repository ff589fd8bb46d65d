// What terms and formulas are made of.
#pragma once

#include <memory_resource>
#include <unordered_map>

#include "runtime/prover/term.h"

namespace tilebound::prover {

inline constexpr size_t kMaxDegree = 8;
inline constexpr size_t kMaxSummands = 128;
/// Bounds every recursion over terms and formulas.
inline constexpr int kMaxDepth = 256;

/// All but the first two are *atoms*. A *monomial* is an atom or a product.
enum class TermKind : uint8_t {
  Sum,      ///< Any polynomial that is not a monomial; constants too.
  Product,  ///< Of two or more atoms.
  Variable,
  Quotient,
  Remainder,
  Min,
  Max,
  Select,
  Outgrown,  ///< Some function of its variables.
};

struct Summand {
  Term monomial;
  Integer coefficient = 1;

  bool operator==(const Summand&) const = default;
};

struct TermNode {
  TermKind kind = TermKind::Sum;
  /// Every term is `constant` plus its summands, which are in order of their monomials' ids.
  Integer constant = 0;
  std::span<const Summand> summands;
  std::span<const Term> factors;  ///< Of a monomial, in order of their ids.
  Term a;
  Term b;
  Formula condition;

  Interval interval;
  std::span<const Term> variables;
  const std::string* name = nullptr;
  Context* context = nullptr;
  uint32_t id = 0;
  int depth = 0;
};

/// There is no negation: it is pushed down to the comparisons.
enum class FormulaKind : uint8_t { NotNegative, Zero, NotZero, All, Any };

struct FormulaNode {
  FormulaKind kind = FormulaKind::All;
  Term term;                       ///< Of a comparison. Its coefficients have no common divisor.
  std::span<const Formula> parts;  ///< None of the same kind. With none, a truth value.

  std::span<const Term> variables;
  Context* context = nullptr;
  uint32_t id = 0;
  int depth = 0;
};

/// Gives equal nodes one address. The spans of a pattern are copied.
class NodeTable {
 public:
  explicit NodeTable(Context& context) : context_(context) {}

  /// `summands` are in order, and none is 0.
  Term sum(Integer constant, std::span<const Summand> summands);
  Term product(std::span<const Term> factors);
  Term atom(TermKind kind, Term a, Term b, Formula condition, Interval interval);
  Term variable(std::string name, Interval range);
  /// A new unknown function of the variables of `operands`.
  Term outgrown(std::span<const Term> operands, Interval interval);
  Formula formula(FormulaKind kind, Term term, std::span<const Formula> parts);

  /// The negations found so far, by formula.
  std::unordered_map<Formula, Formula> negations;

 private:
  Term add(TermNode pattern, std::vector<Term> variables);
  Term intern(TermNode pattern);
  std::span<const Term> keep_variables(std::vector<Term> variables);
  template <typename T>
  std::span<T> keep(std::span<const T> items);

  Context& context_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_multimap<size_t, Term> terms_{&arena_};
  std::pmr::unordered_multimap<size_t, Formula> formulas_{&arena_};
  std::vector<std::unique_ptr<std::string>> names_;
  uint32_t term_count_ = 0;
};

inline bool created_before(Term a, Term b) { return a.node().id < b.node().id; }

/// Builds an atom of this kind, other than a variable, from its operands.
Term apply(TermKind kind, Term a, Term b, Formula condition);
/// The same on numbers, where `condition` matters only to a selection.
Integer apply(TermKind kind, Integer a, Integer b, bool condition);
/// Builds a comparison of `term` with 0.
Formula compare(FormulaKind kind, Term term);
inline bool compare(FormulaKind kind, Integer value) {
  return kind == FormulaKind::NotNegative ? value >= 0
                                          : (value == 0) == (kind == FormulaKind::Zero);
}

/// The greatest common divisor of the coefficients, the constant aside.
Integer content_of(Term term);
/// Divides each coefficient exactly, and rounds the constant down.
Term divide_coefficients(Term term, Integer divisor);

}  // namespace tilebound::prover
