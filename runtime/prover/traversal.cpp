// Reading, rebuilding and evaluating terms and formulas.

#include <algorithm>

#include "runtime/prover/nodes.h"

namespace tilebound::prover {
namespace {

/// An infinity stands for a value that is not known.
class Evaluation {
 public:
  explicit Evaluation(const Assignment& assignment) : assignment_(assignment) {}

  Integer of(Term term) {
    Integer total = term.node().constant;
    for (const auto& [monomial, coefficient] : term.node().summands) {
      Integer product = 1;
      for (const Term atom : monomial.node().factors) {
        product = multiply_add(0, product, of_atom(atom));
      }
      total = multiply_add(total, coefficient, product);
    }
    return total;
  }

  std::optional<bool> of(Formula formula) {
    const FormulaNode& node = formula.node();
    if (node.term) {
      const Integer value = of(node.term);
      if (!is_finite(value)) return std::nullopt;
      return compare(node.kind, value);
    }
    if (const auto known = formulas_.find(formula); known != formulas_.end()) return known->second;
    const bool decisive = node.kind == FormulaKind::Any;
    std::optional<bool> result = !decisive;
    for (const Formula part : node.parts) {
      const std::optional<bool> value = of(part);
      if (value != !decisive) result = value;
      if (value == decisive) break;
    }
    return formulas_[formula] = result;
  }

 private:
  Integer of_atom(Term atom) {
    const TermNode& node = atom.node();
    if (node.kind == TermKind::Variable) return assignment_.value_of(atom);
    if (node.kind == TermKind::Outgrown) return kInfinity;
    if (const auto known = atoms_.find(atom); known != atoms_.end()) return known->second;
    const std::optional<bool> condition = node.condition.exists() ? of(node.condition) : true;
    const Integer a = of(node.a);
    const Integer b = of(node.b);
    const bool is_known = condition && is_finite(a) && is_finite(b);
    return atoms_[atom] = is_known ? apply(node.kind, a, b, *condition) : kInfinity;
  }

  const Assignment& assignment_;
  std::unordered_map<Term, Integer> atoms_;
  std::unordered_map<Formula, std::optional<bool>> formulas_;
};

template <typename Handle>
Handle substitute_one(Handle original, Term variable, Term value) {
  if (!mentions(original, variable)) return original;
  return Substitution(value.context(), [&](Term v) { return v == variable ? value : v; })(original);
}

}  // namespace

std::vector<Term> variables_of(Term term) {
  return {term.node().variables.begin(), term.node().variables.end()};
}

std::vector<Term> variables_of(Formula formula) {
  return {formula.node().variables.begin(), formula.node().variables.end()};
}

bool mentions(Term term, Term variable) {
  return std::ranges::binary_search(term.node().variables, variable, created_before);
}

bool mentions(Formula formula, Term variable) {
  return std::ranges::binary_search(formula.node().variables, variable, created_before);
}

const std::string& name_of(Term variable) { return *variable.node().name; }

std::vector<Formula> conjuncts_of(Formula formula) {
  const FormulaNode& node = formula.node();
  if (node.kind != FormulaKind::All) return {formula};
  return {node.parts.begin(), node.parts.end()};
}

std::optional<Affine> split_affine(Term term, Term variable) {
  Context& context = term.context();
  Term coefficient = context.constant(0);
  for (const Summand& summand : term.node().summands) {
    if (!mentions(summand.monomial, variable)) continue;
    Term others = context.constant(summand.coefficient);
    int power = 0;
    for (const Term atom : summand.monomial.node().factors) {
      if (!mentions(atom, variable)) {
        others = others * atom;
      } else if (atom != variable || ++power > 1) {
        return std::nullopt;
      }
    }
    coefficient = coefficient + others;
  }
  return Affine{coefficient, term - coefficient * variable};
}

struct Substitution::State {
  Context& target;
  std::function<Term(Term)> replace;
  std::unordered_map<Term, Term> terms;
  std::unordered_map<Formula, Formula> formulas;

  bool leaves_alone(const Context* owner, std::span<const Term> variables) {
    return owner == &target && std::ranges::all_of(variables, [&](Term v) { return of(v) == v; });
  }

  Term of(Term term) {
    if (const auto known = terms.find(term); known != terms.end()) return known->second;
    const Term result = rebuild(term);
    return terms[term] = result;
  }

  Term rebuild(Term term) {
    const TermNode& node = term.node();
    if (node.kind == TermKind::Variable) return replace(term);
    if (leaves_alone(node.context, node.variables)) return term;
    if (node.kind == TermKind::Sum) {
      Term sum = target.constant(node.constant);
      for (const Summand& summand : node.summands) {
        sum = sum + of(summand.monomial) * summand.coefficient;
      }
      return sum;
    }
    if (node.kind == TermKind::Product) {
      Term product = target.constant(1);
      for (const Term atom : node.factors) product = product * of(atom);
      return product;
    }
    if (node.kind == TermKind::Outgrown) {
      std::vector<Term> operands;
      for (const Term variable : node.variables) operands.push_back(of(variable));
      return target.nodes().outgrown(operands, node.interval);
    }
    const Term a = of(node.a);
    const Term b = of(node.b);
    return apply(node.kind, a, b, node.condition.exists() ? of(node.condition) : Formula());
  }

  Formula of(Formula formula) {
    if (const auto known = formulas.find(formula); known != formulas.end()) return known->second;
    const FormulaNode& node = formula.node();
    if (leaves_alone(node.context, node.variables)) return formula;
    const bool is_all = node.kind == FormulaKind::All;
    Formula result = node.term ? compare(node.kind, of(node.term)) : target.truth(is_all);
    for (const Formula part : node.parts) result = is_all ? result && of(part) : result || of(part);
    return formulas[formula] = result;
  }
};

Substitution::Substitution(Context& target, std::function<Term(Term)> replace)
    : state_(new State{target, std::move(replace)}) {}
Substitution::~Substitution() = default;

Term Substitution::operator()(Term term) { return state_->of(term); }
Formula Substitution::operator()(Formula formula) { return state_->of(formula); }

Term substitute(Term term, Term variable, Term value) {
  return substitute_one(term, variable, value);
}

Formula substitute(Formula formula, Term variable, Term value) {
  return substitute_one(formula, variable, value);
}

Integer Assignment::value_of(Term variable) const {
  for (const auto& [known, value] : values) {
    if (known == variable) return value;
  }
  return variable.interval().nearest_to(0);
}

std::optional<Integer> evaluate(Term term, const Assignment& assignment) {
  const Integer value = Evaluation(assignment).of(term);
  if (!is_finite(value)) return std::nullopt;
  return value;
}

std::optional<bool> evaluate(Formula formula, const Assignment& assignment) {
  return Evaluation(assignment).of(formula);
}

}  // namespace tilebound::prover
