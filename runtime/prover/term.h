// Terms over the mathematical integers, and formulas about them.
//
// Both are handles, the size of a pointer, to nodes that a `Context` owns and never changes. Equal
// normal forms share a node, so `==` compares handles: `(a + b) * 2 == 2 * b + 2 * a` is true.
// The formula that says two terms are equal is `equal(a, b)`.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/prover/integer.h"

namespace tilebound::prover {

class Context;
struct TermNode;
struct FormulaNode;
class NodeTable;

/// A polynomial over variables, quotients and selections. One that outgrows the limits on its
/// coefficients, degree, length or depth becomes an integer about which nothing is known.
class Term {
 public:
  Term() = default;
  explicit Term(const TermNode* node) : node_(node) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Term&) const = default;

  Context& context() const;
  /// Unique among the context's terms, in order of creation.
  uint32_t id() const;
  std::optional<Integer> constant() const;
  /// What the variables' own ranges allow. It costs nothing.
  Interval interval() const;
  bool is_variable() const;

  const TermNode& node() const { return *node_; }

 private:
  const TermNode* node_ = nullptr;
};

class Formula {
 public:
  Formula() = default;
  explicit Formula(const FormulaNode* node) : node_(node) {}

  /// Not a conversion to bool, which `!`, `&&` and `||` would silently not use.
  bool exists() const { return node_ != nullptr; }
  bool operator==(const Formula&) const = default;

  Context& context() const;
  uint32_t id() const;
  /// Whether it folded to a constant, which the variables' own ranges may bring about.
  bool is_true() const;
  bool is_false() const;

  const FormulaNode& node() const { return *node_; }

 private:
  const FormulaNode* node_ = nullptr;
};

/// One thread at a time may add terms or prove. Any number may read, or substitute into other
/// contexts, while none adds.
class Context {
 public:
  Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Term constant(Integer value);
  /// A new variable at each call, whatever its name. `range` holds in every proof.
  Term variable(std::string name, Interval range = {});
  Formula truth(bool value);
  /// Says that a new variable of range 0..1 is 1.
  Formula boolean(std::string name);

  NodeTable& nodes() { return *nodes_; }

 private:
  std::unique_ptr<NodeTable> nodes_;
};

Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator-(Term a);
/// As in Python, but a divisor of 0 gives 0.
Term floor_div(Term a, Term b);
Term floor_mod(Term a, Term b);
Term min(Term a, Term b);
Term max(Term a, Term b);
Term select(Formula condition, Term a, Term b);

Formula operator<=(Term a, Term b);
Formula operator<(Term a, Term b);
inline Formula operator>=(Term a, Term b) { return b <= a; }
inline Formula operator>(Term a, Term b) { return b < a; }
Formula equal(Term a, Term b);
Formula not_equal(Term a, Term b);
Formula operator&&(Formula a, Formula b);
Formula operator||(Formula a, Formula b);
Formula operator!(Formula a);
inline Formula implies(Formula a, Formula b) { return !a || b; }

inline Term operator+(Term a, Integer b) { return a + a.context().constant(b); }
inline Term operator-(Term a, Integer b) { return a - a.context().constant(b); }
inline Term operator-(Integer a, Term b) { return b.context().constant(a) - b; }
inline Term operator*(Term a, Integer b) { return a * a.context().constant(b); }
inline Term operator*(Integer a, Term b) { return b * a; }
inline Term floor_div(Term a, Integer b) { return floor_div(a, a.context().constant(b)); }
inline Term floor_mod(Term a, Integer b) { return floor_mod(a, a.context().constant(b)); }
inline Formula operator<=(Term a, Integer b) { return a <= a.context().constant(b); }
inline Formula operator<(Term a, Integer b) { return a < a.context().constant(b); }
inline Formula operator>=(Term a, Integer b) { return a >= a.context().constant(b); }
inline Formula operator>(Term a, Integer b) { return a > a.context().constant(b); }
inline Formula equal(Term a, Integer b) { return equal(a, a.context().constant(b)); }
inline Formula not_equal(Term a, Integer b) { return not_equal(a, a.context().constant(b)); }

/// The variables that it mentions, at any depth, in order of creation.
std::vector<Term> variables_of(Term term);
std::vector<Term> variables_of(Formula formula);
bool mentions(Term term, Term variable);
bool mentions(Formula formula, Term variable);
const std::string& name_of(Term variable);

/// The parts of a conjunction; of any other formula, itself; of true, none.
std::vector<Formula> conjuncts_of(Formula formula);

/// `coefficient * variable + rest`, where neither part mentions the variable.
struct Affine {
  Term coefficient;
  Term rest;
};
std::optional<Affine> split_affine(Term term, Term variable);

/// Rebuilds terms and formulas with their variables replaced, and remembers what it has rebuilt.
class Substitution {
 public:
  /// `replace` is asked once for each variable, and gives a term of `target` that stays within the
  /// variable's range. `target` may be another context than the originals'.
  Substitution(Context& target, std::function<Term(Term variable)> replace);
  Substitution(const Substitution&) = delete;
  Substitution& operator=(const Substitution&) = delete;
  ~Substitution();

  Term operator()(Term term);
  Formula operator()(Formula formula);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// `value` must stay within the variable's range, which earlier folding may have relied on.
Term substitute(Term term, Term variable, Term value);
Formula substitute(Formula formula, Term variable, Term value);

/// A value for each of some variables.
struct Assignment {
  std::vector<std::pair<Term, Integer>> values;

  /// A variable that is not listed has the value of its range that is nearest to 0.
  Integer value_of(Term variable) const;
};

/// Gives nothing where a number outgrows `Integer`, or a term has outgrown the limits.
std::optional<Integer> evaluate(Term term, const Assignment& assignment);
std::optional<bool> evaluate(Formula formula, const Assignment& assignment);

/// As Python would write it, such as "K % 1024 == 0".
std::string to_string(Term term);
std::string to_string(Formula formula);

}  // namespace tilebound::prover

template <>
struct std::hash<tilebound::prover::Term> {
  size_t operator()(tilebound::prover::Term term) const { return term.id(); }
};

template <>
struct std::hash<tilebound::prover::Formula> {
  size_t operator()(tilebound::prover::Formula formula) const { return formula.id(); }
};
