// Obligations as SMT-LIB, for comparing the prover with other solvers.

#include <fmt/core.h>

#include <unordered_set>

#include "runtime/prover/nodes.h"
#include "runtime/prover/prover.h"

namespace tilebound::prover {
namespace {

// SMT-LIB's division is Euclidean, and unspecified for a divisor of 0.
constexpr const char* kPreamble =
    "(define-fun Quotient ((a Int) (b Int)) Int\n"
    "  (ite (= b 0) 0 (ite (> b 0) (div a b) (div (- a) (- b)))))\n"
    "(define-fun Remainder ((a Int) (b Int)) Int\n"
    "  (ite (= b 0) 0 (ite (> b 0) (mod a b) (- (mod (- a) (- b))))))\n"
    "(define-fun Min ((a Int) (b Int)) Int (ite (< a b) a b))\n"
    "(define-fun Max ((a Int) (b Int)) Int (ite (< a b) b a))\n";

std::string literal(Integer value) {
  return value < 0 ? fmt::format("(- {})", -value) : to_string(value);
}

/// Defines each node once, under a name made from its id.
class Script {
 public:
  std::string text = kPreamble;

  std::string name(Term term) {
    if (const auto value = term.constant()) return literal(*value);
    std::string symbol = fmt::format("t{}", term.id());
    if (!terms_.insert(term).second) return symbol;
    const TermNode& node = term.node();
    if (node.kind != TermKind::Variable && node.kind != TermKind::Outgrown) {
      text += fmt::format("(define-fun {} () Int {})\n", symbol, definition(node));
      return symbol;
    }
    text += fmt::format("(declare-const {} Int)\n", symbol);
    const auto [low, high] = node.interval;
    if (is_finite(low)) text += fmt::format("(assert (>= {} {}))\n", symbol, literal(low));
    if (is_finite(high)) text += fmt::format("(assert (<= {} {}))\n", symbol, literal(high));
    return symbol;
  }

  std::string name(Formula formula) {
    const FormulaNode& node = formula.node();
    if (node.kind == FormulaKind::NotNegative) return "(>= " + name(node.term) + " 0)";
    if (node.kind == FormulaKind::Zero) return "(= " + name(node.term) + " 0)";
    if (node.kind == FormulaKind::NotZero) return "(distinct " + name(node.term) + " 0)";
    if (node.parts.empty()) return formula.is_true() ? "true" : "false";
    std::string symbol = fmt::format("f{}", formula.id());
    if (!formulas_.insert(formula).second) return symbol;
    std::string body = node.kind == FormulaKind::All ? "and" : "or";
    for (const Formula part : node.parts) body += " " + name(part);
    text += fmt::format("(define-fun {} () Bool ({}))\n", symbol, body);
    return symbol;
  }

 private:
  std::string definition(const TermNode& node) {
    std::string body;
    switch (node.kind) {
      case TermKind::Sum:
        for (const auto& [monomial, coefficient] : node.summands) {
          body += fmt::format(" (* {} {})", literal(coefficient), name(monomial));
        }
        return "(+ " + literal(node.constant) + body + ")";
      case TermKind::Product:
        for (const Term factor : node.factors) body += " " + name(factor);
        return "(*" + body + ")";
      case TermKind::Quotient: body = "Quotient"; break;
      case TermKind::Remainder: body = "Remainder"; break;
      case TermKind::Min: body = "Min"; break;
      case TermKind::Max: body = "Max"; break;
      default: body = "ite " + name(node.condition);
    }
    return fmt::format("({} {} {})", body, name(node.a), name(node.b));
  }

  std::unordered_set<Term> terms_;
  std::unordered_set<Formula> formulas_;
};

}  // namespace

std::string to_smtlib(std::span<const Formula> facts, Formula goal) {
  Script script;
  std::string assertions;
  for (const Formula fact : facts) assertions += "(assert " + script.name(fact) + ")\n";
  assertions += "(assert (not " + script.name(goal) + "))\n";
  return script.text + assertions + "(check-sat)\n";
}

}  // namespace tilebound::prover
