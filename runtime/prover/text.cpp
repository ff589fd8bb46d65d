// Terms and formulas as Python would write them.

#include <fmt/core.h>

#include "runtime/prover/nodes.h"

namespace tilebound::prover {
namespace {

/// A term shares its parts, so its text could be exponentially longer than the term.
constexpr int kMaxPrintedParts = 200;

class Printer {
 public:
  std::string print(Term term) {
    const TermNode& node = term.node();
    const std::string added = side(node, 1, node.constant > 0 ? node.constant : 0);
    std::string text = added == "0" && term.constant() != 0 ? "" : added;
    const auto subtract = [&](const std::string& part) {
      text += (text.empty() ? "-" : " - ") + part;
    };
    for (const auto& [monomial, coefficient] : node.summands) {
      if (coefficient < 0) subtract(scaled(monomial, -coefficient, text.empty()));
    }
    if (node.constant < 0) subtract(to_string(-node.constant));
    return text;
  }

  std::string print(Formula formula) {
    const FormulaNode& node = formula.node();
    if (--parts_left_ < 0) return "...";
    if (node.term) return comparison(node.kind, node.term.node());
    if (node.parts.empty()) return formula.is_true() ? "True" : "False";
    std::string text;
    for (const Formula part : node.parts) {
      if (!text.empty()) text += node.kind == FormulaKind::All ? " and " : " or ";
      text += part.node().kind == FormulaKind::Any ? "(" + print(part) + ")" : print(part);
    }
    return text;
  }

 private:
  std::string comparison(FormulaKind kind, const TermNode& node) {
    const char* relation = kind == FormulaKind::Zero      ? "=="
                           : kind == FormulaKind::NotZero ? "!="
                                                          : ">=";
    const std::string left = side(node, 1, 0);
    const std::string right = side(node, -1, 0);
    if (right == "0") return fmt::format("{} {} {}", left, relation, -node.constant);
    if (left == "0") return fmt::format("{} <= {}", right, node.constant);
    if (kind == FormulaKind::NotNegative && node.constant == -1) return left + " > " + right;
    return fmt::format("{} {} {}", side(node, 1, std::max<Integer>(node.constant, 0)), relation,
                       side(node, -1, std::max<Integer>(-node.constant, 0)));
  }

  /// The summands of one sign, without it, and `constant`.
  std::string side(const TermNode& node, int sign, Integer constant) {
    std::string text;
    for (const auto& [monomial, coefficient] : node.summands) {
      if (coefficient * sign < 0) continue;
      text += (text.empty() ? "" : " + ") + scaled(monomial, coefficient * sign, false);
    }
    if (text.empty()) return to_string(constant);
    return constant == 0 ? text : text + " + " + to_string(constant);
  }

  std::string scaled(Term monomial, Integer coefficient, bool follows_minus_sign) {
    const std::span<const Term> factors = monomial.node().factors;
    const bool is_alone = coefficient == 1 && factors.size() == 1 && !follows_minus_sign;
    std::string text = coefficient == 1 ? "" : to_string(coefficient);
    for (const Term factor : factors) {
      text += (text.empty() ? "" : " * ") + (is_alone ? atom(factor.node()) : operand(factor));
    }
    return text;
  }

  std::string operand(Term term) {
    const TermKind kind = term.node().kind;
    const bool binds_tightly =
        kind == TermKind::Variable || kind >= TermKind::Min || term.constant().value_or(-1) >= 0;
    return binds_tightly ? print(term) : "(" + print(term) + ")";
  }

  std::string atom(const TermNode& node) {
    if (--parts_left_ < 0) return "...";
    switch (node.kind) {
      case TermKind::Variable: return *node.name;
      case TermKind::Quotient: return operand(node.a) + " // " + operand(node.b);
      case TermKind::Remainder: return operand(node.a) + " % " + operand(node.b);
      case TermKind::Min: return fmt::format("min({}, {})", print(node.a), print(node.b));
      case TermKind::Max: return fmt::format("max({}, {})", print(node.a), print(node.b));
      case TermKind::Select:
        return fmt::format("({} if {} else {})", print(node.a), print(node.condition),
                           print(node.b));
      default: return "...";
    }
  }

  int parts_left_ = kMaxPrintedParts;
};

}  // namespace

std::string to_string(Term term) { return Printer().print(term); }
std::string to_string(Formula formula) { return Printer().print(formula); }

}  // namespace tilebound::prover
