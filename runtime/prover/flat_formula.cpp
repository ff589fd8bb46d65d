#include "runtime/prover/flat_formula.h"

#include <algorithm>
#include <map>

#include "runtime/prover/nodes.h"

namespace tilebound::prover {

class FlatFormula::Flattener {
 public:
  Flattener(FlatFormula& flat, std::span<const Term> inputs) : flat_(flat) {
    for (const Term input : inputs) atoms_.emplace(input, static_cast<Register>(atoms_.size()));
  }

  /// A truth value is 0 or 1, so "all" is a minimum and "any" a maximum.
  Register of(Formula formula) {
    if (const auto known = formulas_.find(formula); known != formulas_.end()) return known->second;
    const FormulaNode& node = formula.node();
    if (node.term) {
      const Operation relation = node.kind == FormulaKind::NotNegative ? Operation::AtLeast
                                 : node.kind == FormulaKind::Zero      ? Operation::Equal
                                                                       : Operation::NotEqual;
      const Register left = sum(node.term, 1, true);
      return formulas_[formula] = add({relation, false, left, sum(node.term, -1, true)});
    }
    const bool is_all = node.kind == FormulaKind::All;
    Register result = constant(is_all ? 1 : 0);
    for (const Formula part : node.parts) {
      result = add({is_all ? Operation::Min : Operation::Max, false, result, of(part)});
    }
    return formulas_[formula] = result;
  }

 private:
  Register add(const Step& step) {
    flat_.steps_.push_back(step);
    return static_cast<Register>(flat_.input_count_ + flat_.steps_.size() - 1);
  }

  Register constant(Integer value) {
    const auto [entry, is_new] = constants_.try_emplace(value);
    if (is_new) entry->second = add({.operation = Operation::Constant, .constant = value});
    return entry->second;
  }

  Register multiply_add(Register a, Register b, Register c) {
    return add({Operation::MultiplyAdd, false, a, b, c});
  }

  /// Of `sign * term`. Comparing its positive part with its negative part makes `a == b` one step.
  Register sum(Term term, int sign, bool positive_part_only) {
    const auto is_wanted = [&](Integer n) { return positive_part_only ? n * sign > 0 : n != 0; };
    std::optional<Register> total;
    if (is_wanted(term.node().constant)) total = constant(term.node().constant * sign);
    for (const auto& [monomial, coefficient] : term.node().summands) {
      if (!is_wanted(coefficient)) continue;
      const std::span<const Term> factors = monomial.node().factors;
      Register product = atom(factors[0]);
      for (const Term factor : factors.subspan(1)) {
        const Register next = atom(factor);
        product = multiply_add(constant(0), product, next);
      }
      if (total || coefficient != sign) {
        const Register scale = constant(coefficient * sign);
        product = multiply_add(total ? *total : constant(0), product, scale);
      }
      total = product;
    }
    return total ? *total : constant(0);
  }

  Register atom(Term term) {
    if (const auto known = atoms_.find(term); known != atoms_.end()) return known->second;
    const TermNode& node = term.node();
    if (!node.a) {
      flat_.can_pass_ = false;
      return 0;
    }
    Step step{Operation::Select, false, sum(node.a, 1, false), sum(node.b, 1, false)};
    switch (node.kind) {
      case TermKind::Quotient: step.operation = Operation::Quotient; break;
      case TermKind::Remainder: step.operation = Operation::Remainder; break;
      case TermKind::Min: step.operation = Operation::Min; break;
      case TermKind::Max: step.operation = Operation::Max; break;
      default: step.c = of(node.condition);
    }
    return atoms_[term] = add(step);
  }

  FlatFormula& flat_;
  std::unordered_map<Term, Register> atoms_;
  std::unordered_map<Formula, Register> formulas_;
  std::map<Integer, Register> constants_;
};

FlatFormula::FlatFormula(std::span<const Term> inputs, std::span<const Formula> formulas)
    : input_count_(inputs.size()) {
  Flattener flattener(*this, inputs);
  for (const Formula formula : formulas) {
    for (const Formula part : conjuncts_of(formula)) {
      const Register result = flattener.of(part);
      steps_[result - input_count_].must_hold = true;
    }
  }
  if (input_count_ + steps_.size() > kMaxRegisters) can_pass_ = false;
}

bool FlatFormula::holds(Registers& registers) const {
  if (!can_pass_) return false;
  Integer* next = registers.data() + input_count_;
  for (const Step& step : steps_) {
    const Integer& a = registers[step.a];
    const Integer& b = registers[step.b];
    Integer result = step.constant;
    switch (step.operation) {
      case Operation::Constant: break;
      case Operation::MultiplyAdd:
        result = multiply_add(a, b, registers[step.c]);
        if (!is_finite(result)) return false;
        break;
      case Operation::Quotient: result = floor_div(a, b); break;
      case Operation::Remainder: result = floor_mod(a, b); break;
      case Operation::Min: result = std::min(a, b); break;
      case Operation::Max: result = std::max(a, b); break;
      case Operation::Select: result = registers[step.c] != 0 ? a : b; break;
      case Operation::AtLeast: result = a >= b ? 1 : 0; break;
      case Operation::Equal: result = a == b ? 1 : 0; break;
      case Operation::NotEqual: result = a != b ? 1 : 0; break;
    }
    if (step.must_hold && result == 0) return false;
    *next++ = result;
  }
  return true;
}

}  // namespace tilebound::prover
