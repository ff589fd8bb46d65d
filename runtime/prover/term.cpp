// Arithmetic on terms, and the normal forms of terms and formulas.

#include <algorithm>
#include <array>

#include "runtime/prover/nodes.h"

namespace tilebound::prover {
namespace {

NodeTable& table_of(Term term) { return term.context().nodes(); }

/// Orders and merges the summands. Gives no term where the sum outgrows the limits.
Term collect(NodeTable& table, Integer constant, std::vector<Summand> summands) {
  std::ranges::sort(summands, created_before, &Summand::monomial);
  size_t count = 0;
  for (const Summand& summand : summands) {
    if (count > 0 && summands[count - 1].monomial == summand.monomial) {
      Integer& total = summands[count - 1].coefficient;
      total = multiply_add(total, summand.coefficient, 1);
    } else {
      summands[count++] = summand;
    }
  }
  summands.resize(count);
  std::erase_if(summands, [](const Summand& summand) { return summand.coefficient == 0; });
  const bool fits = is_finite(constant) && summands.size() <= kMaxSummands &&
                    std::ranges::all_of(summands, is_finite, &Summand::coefficient);
  return fits ? table.sum(constant, summands) : Term();
}

void append_scaled(std::vector<Summand>& summands, Term term, Integer scale) {
  if (scale == 0) return;
  for (const auto& [monomial, coefficient] : term.node().summands) {
    summands.push_back({monomial, saturating_multiply(coefficient, scale)});
  }
}

Term add_scaled(Term a, Term b, Integer scale) {
  if (b.constant() == 0) return a;
  std::vector<Summand> summands;
  summands.reserve(a.node().summands.size() + b.node().summands.size());
  append_scaled(summands, a, 1);
  append_scaled(summands, b, scale);
  const Integer constant = multiply_add(a.node().constant, b.node().constant, scale);
  if (const Term sum = collect(table_of(a), constant, std::move(summands))) return sum;
  return table_of(a).outgrown(std::array{a, b},
                              a.interval() + b.interval() * Interval{scale, scale});
}

Term multiply(Term a, Term b) {
  const TermNode& x = a.node();
  const TermNode& y = b.node();
  if (x.summands.size() * y.summands.size() > 4 * kMaxSummands) return {};
  std::vector<Summand> summands;
  append_scaled(summands, a, y.constant);
  append_scaled(summands, b, x.constant);
  for (const Summand& left : x.summands) {
    for (const Summand& right : y.summands) {
      std::vector<Term> factors;
      std::ranges::merge(left.monomial.node().factors, right.monomial.node().factors,
                         std::back_inserter(factors), created_before);
      if (factors.size() > kMaxDegree) return {};
      summands.push_back(
          {table_of(a).product(factors), saturating_multiply(left.coefficient, right.coefficient)});
    }
  }
  return collect(table_of(a), saturating_multiply(x.constant, y.constant), std::move(summands));
}

/// Multiples of the divisor leave the dividend, and a factor common to the rest cancels, so that
/// `(8 * i + 4 * j + 9) // 8` is `i + j // 2 + 1`. The two ways to write a quotient that rounds up,
/// `-(-n // 8)` and `(n + 7) // 8`, give one term.
Term divide_by_constant(TermKind kind, Term dividend, Integer divisor) {
  NodeTable& table = table_of(dividend);
  std::vector<Summand> wholes;
  std::vector<Summand> parts;
  for (const auto& [monomial, coefficient] : dividend.node().summands) {
    if (floor_mod(coefficient, divisor) == 0) {
      wholes.push_back({monomial, floor_div(coefficient, divisor)});
    } else {
      parts.push_back({monomial, coefficient});
    }
  }
  const auto is_negative = [](const Summand& part) { return part.coefficient < 0; };
  if (!parts.empty() && std::ranges::all_of(parts, is_negative)) {
    const Term mirrored = divide_by_constant(kind, divisor - 1 - dividend, divisor);
    return kind == TermKind::Quotient ? -mirrored : divisor - 1 - mirrored;
  }
  const Integer offset = floor_mod(dividend.node().constant, divisor);
  const Term rest = table.sum(offset, parts);
  const Integer common = gcd(content_of(rest), divisor);
  const Term a = divide_coefficients(rest, common);
  const Term b = table.sum(divisor / common, {});
  const Interval quotients = floor_div(a.interval(), b.interval());
  if (kind == TermKind::Quotient) {
    return table.sum(floor_div(dividend.node().constant, divisor), wholes) +
           table.atom(kind, a, b, {}, quotients);
  }
  if (quotients.low == quotients.high) return rest - table.sum(divisor, {}) * quotients.low;
  return table.atom(kind, a, b, {}, floor_mod(a.interval(), b.interval())) * common +
         offset % common;
}

Term extreme(TermKind kind, Term a, Term b) {
  const bool is_min = kind == TermKind::Min;
  const Interval gap = (b - a).interval();
  if (gap.low >= 0) return is_min ? a : b;
  if (gap.high <= 0) return is_min ? b : a;
  const Interval range{apply(kind, a.interval().low, b.interval().low, false),
                       apply(kind, a.interval().high, b.interval().high, false)};
  if (created_before(b, a)) std::swap(a, b);
  return table_of(a).atom(kind, a, b, {}, range);
}

Formula join(FormulaKind kind, Formula a, Formula b) {
  std::vector<Formula> parts;
  for (const Formula operand : {a, b}) {
    const FormulaNode& node = operand.node();
    if (node.kind == kind) {
      parts.insert(parts.end(), node.parts.begin(), node.parts.end());
    } else if (operand.is_true() || operand.is_false()) {
      return operand;
    } else {
      parts.push_back(operand);
    }
  }
  std::ranges::sort(parts, {}, &Formula::id);
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
  return parts.size() == 1 ? parts[0] : a.context().nodes().formula(kind, {}, parts);
}

Formula negate(Formula formula) {
  const FormulaNode& node = formula.node();
  if (node.kind == FormulaKind::NotNegative) return node.term < 0;
  if (node.kind == FormulaKind::Zero) return compare(FormulaKind::NotZero, node.term);
  if (node.kind == FormulaKind::NotZero) return compare(FormulaKind::Zero, node.term);
  const bool was_any = node.kind == FormulaKind::Any;
  Formula result = formula.context().truth(was_any);
  for (const Formula part : node.parts) result = was_any ? result && !part : result || !part;
  return result;
}

}  // namespace

Integer content_of(Term term) {
  Integer content = 0;
  for (const Summand& summand : term.node().summands) content = gcd(content, summand.coefficient);
  return content;
}

Term divide_coefficients(Term term, Integer divisor) {
  if (divisor == 1) return term;
  std::vector<Summand> summands(term.node().summands.begin(), term.node().summands.end());
  for (Summand& summand : summands) summand.coefficient = floor_div(summand.coefficient, divisor);
  return table_of(term).sum(floor_div(term.node().constant, divisor), summands);
}

Term operator+(Term a, Term b) { return add_scaled(a, b, 1); }
Term operator-(Term a, Term b) { return add_scaled(a, b, -1); }
Term operator-(Term a) { return divide_coefficients(a, -1); }

Term operator*(Term a, Term b) {
  if (a.constant() == 1) return b;
  if (b.constant() == 1) return a;
  if (const Term product = multiply(a, b)) return product;
  return table_of(a).outgrown(std::array{a, b}, a.interval() * b.interval());
}

Term floor_div(Term a, Term b) {
  if (const auto divisor = b.constant()) {
    if (*divisor == 0) return b;
    return divide_by_constant(TermKind::Quotient, *divisor < 0 ? -a : a, magnitude(*divisor));
  }
  return table_of(a).atom(TermKind::Quotient, a, b, {}, floor_div(a.interval(), b.interval()));
}

Term floor_mod(Term a, Term b) {
  if (const auto divisor = b.constant()) {
    if (*divisor == 0) return b;
    if (*divisor < 0) return -divide_by_constant(TermKind::Remainder, -a, -*divisor);
    return divide_by_constant(TermKind::Remainder, a, *divisor);
  }
  return table_of(a).atom(TermKind::Remainder, a, b, {}, floor_mod(a.interval(), b.interval()));
}

Term min(Term a, Term b) { return extreme(TermKind::Min, a, b); }
Term max(Term a, Term b) { return extreme(TermKind::Max, a, b); }

Term select(Formula condition, Term a, Term b) {
  if (condition.is_true() || a == b) return a;
  if (condition.is_false()) return b;
  return table_of(a).atom(TermKind::Select, a, b, condition, hull(a.interval(), b.interval()));
}

Term apply(TermKind kind, Term a, Term b, Formula condition) {
  switch (kind) {
    case TermKind::Quotient: return floor_div(a, b);
    case TermKind::Remainder: return floor_mod(a, b);
    case TermKind::Select: return select(condition, a, b);
    default: return extreme(kind, a, b);
  }
}

Integer apply(TermKind kind, Integer a, Integer b, bool condition) {
  switch (kind) {
    case TermKind::Quotient: return floor_div(a, b);
    case TermKind::Remainder: return floor_mod(a, b);
    case TermKind::Min: return std::min(a, b);
    case TermKind::Max: return std::max(a, b);
    default: return condition ? a : b;
  }
}

Formula compare(FormulaKind kind, Term term) {
  Context& context = term.context();
  const Interval range = term.interval();
  Integer divisor = content_of(term);
  if (kind == FormulaKind::NotNegative) {
    if (range.low >= 0 || range.high < 0) return context.truth(range.low >= 0);
  } else {
    if (range == Interval{0, 0}) return context.truth(kind == FormulaKind::Zero);
    if (!range.contains(0) || floor_mod(term.node().constant, divisor) != 0) {
      return context.truth(kind == FormulaKind::NotZero);
    }
    if (term.node().summands[0].coefficient < 0) divisor = -divisor;
  }
  return context.nodes().formula(kind, divide_coefficients(term, divisor), {});
}

Formula operator<=(Term a, Term b) { return compare(FormulaKind::NotNegative, b - a); }
Formula operator<(Term a, Term b) { return compare(FormulaKind::NotNegative, b - a - 1); }
Formula equal(Term a, Term b) { return compare(FormulaKind::Zero, a - b); }
Formula not_equal(Term a, Term b) { return compare(FormulaKind::NotZero, a - b); }
Formula operator&&(Formula a, Formula b) { return join(FormulaKind::All, a, b); }
Formula operator||(Formula a, Formula b) { return join(FormulaKind::Any, a, b); }

Formula operator!(Formula a) {
  auto& negations = a.context().nodes().negations;
  if (const auto known = negations.find(a); known != negations.end()) return known->second;
  const Formula negation = negate(a);
  negations.emplace(a, negation);
  negations.emplace(negation, a);
  return negation;
}

}  // namespace tilebound::prover
