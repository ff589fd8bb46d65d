#include "runtime/compile/bundle/formulas.h"

#include "runtime/prover/nodes.h"

namespace tilebound::compile::bundle {
namespace {

using prover::Formula;
using prover::FormulaKind;
using prover::Integer;
using prover::Term;
using prover::TermKind;

struct Number {
  Integer value = 0;
};

/// What it refers to stands before it.
struct Node {
  bool is_term = true;
  TermKind term_kind = TermKind::Sum;
  FormulaKind formula_kind = FormulaKind::All;
  std::string name;
  /// A sum's constant and then its coefficients, or the range of a variable or an outgrown term.
  std::vector<Number> numbers;
  std::vector<uint32_t> terms;
  std::vector<uint32_t> formulas;
};

template <typename Archive>
void transfer(Archive& archive, Number& number) {
  auto high = static_cast<int64_t>(number.value >> 64);
  auto low = static_cast<uint64_t>(number.value);
  archive(high, low);
  number.value = Integer{high} << 64 | low;
  archive.expect(-prover::kInfinity <= number.value && number.value <= prover::kInfinity,
                 "no magnitude is past 2^125");
}

template <typename Archive>
void transfer(Archive& archive, Node& node) {
  archive(node.is_term);
  if (node.is_term) {
    using enum TermKind;
    archive.one_of(node.term_kind,
                   {Sum, Product, Variable, Quotient, Remainder, Min, Max, Select, Outgrown});
  } else {
    using enum FormulaKind;
    archive.one_of(node.formula_kind, {NotNegative, Zero, NotZero, All, Any});
  }
  archive(node.name, node.numbers, node.terms, node.formulas);
}

std::vector<Term> operands_of(Term term) {
  const prover::TermNode& node = term.node();
  switch (node.kind) {
    case TermKind::Variable: return {};
    case TermKind::Product: return {node.factors.begin(), node.factors.end()};
    case TermKind::Outgrown: return variables_of(term);
    case TermKind::Sum: break;
    default: return {node.a, node.b};
  }
  std::vector<Term> monomials;
  for (const prover::Summand& summand : node.summands) monomials.push_back(summand.monomial);
  return monomials;
}

/// Lists each node after those that it refers to, and numbers it.
class Lister {
 public:
  Lister(std::unordered_map<Term, uint32_t>& terms, std::unordered_map<Formula, uint32_t>& formulas)
      : terms_(terms), formulas_(formulas) {}

  uint32_t list(Term term) {
    if (terms_.at(term) != 0) return terms_.at(term);
    const prover::TermNode& source = term.node();
    Node node = {.term_kind = source.kind};
    for (const Term operand : operands_of(term)) node.terms.push_back(list(operand));
    if (source.condition.exists()) node.formulas = {list(source.condition)};
    if (source.kind == TermKind::Sum) {
      node.numbers = {{source.constant}};
      for (const auto& summand : source.summands) node.numbers.push_back({summand.coefficient});
    } else if (source.kind == TermKind::Variable || source.kind == TermKind::Outgrown) {
      node.numbers = {{source.interval.low}, {source.interval.high}};
      if (term.is_variable()) node.name = name_of(term);
    }
    nodes.push_back(std::move(node));
    return terms_.at(term) = ++term_count_;
  }

  uint32_t list(Formula formula) {
    if (formulas_.at(formula) != 0) return formulas_.at(formula);
    const prover::FormulaNode& source = formula.node();
    Node node = {.is_term = false, .formula_kind = source.kind};
    if (source.term) node.terms = {list(source.term)};
    for (const Formula part : source.parts) node.formulas.push_back(list(part));
    nodes.push_back(std::move(node));
    return formulas_.at(formula) = ++formula_count_;
  }

  std::vector<Node> nodes;

 private:
  std::unordered_map<Term, uint32_t>& terms_;
  std::unordered_map<Formula, uint32_t>& formulas_;
  uint32_t term_count_ = 0;
  uint32_t formula_count_ = 0;
};

template <typename Handle>
std::vector<Handle> look_up(const Reader& archive, const std::vector<uint32_t>& numbers,
                            const std::vector<Handle>& known) {
  std::vector<Handle> found;
  for (const uint32_t number : numbers) {
    archive.expect(number > 0 && number < known.size(), "a node's operands stand before it");
    found.push_back(known[number]);
  }
  return found;
}

Term build_term(const Reader& archive, prover::Context& context, const Node& node,
                const std::vector<Term>& terms, const std::vector<Formula>& formulas) {
  const TermKind kind = node.term_kind;
  if (kind == TermKind::Sum) {
    archive.expect(node.numbers.size() == terms.size() + 1, "each summand has a coefficient");
    Term sum = context.constant(node.numbers[0].value);
    for (size_t k = 0; k < terms.size(); ++k) sum = sum + terms[k] * node.numbers[k + 1].value;
    return sum;
  }
  if (kind == TermKind::Product) {
    Term product = context.constant(1);
    for (const Term factor : terms) product = product * factor;
    return product;
  }
  if (kind == TermKind::Variable || kind == TermKind::Outgrown) {
    archive.expect(node.numbers.size() == 2, "a range has two ends");
    const prover::Interval range = {node.numbers[0].value, node.numbers[1].value};
    archive.expect(
        !range.is_empty() && range.low < prover::kInfinity && range.high > -prover::kInfinity,
        "a range holds a number");
    return kind == TermKind::Variable ? context.variable(node.name, range)
                                      : context.nodes().outgrown(terms, range);
  }
  archive.expect(terms.size() == 2 && formulas.size() == (kind == TermKind::Select ? 1 : 0),
                 "each operation has its operands");
  return apply(kind, terms[0], terms[1], formulas.empty() ? Formula() : formulas[0]);
}

Formula build_formula(const Reader& archive, prover::Context& context, FormulaKind kind,
                      const std::vector<Term>& terms, const std::vector<Formula>& parts) {
  if (kind != FormulaKind::All && kind != FormulaKind::Any) {
    archive.expect(terms.size() == 1, "a comparison has one term");
    return compare(kind, terms[0]);
  }
  const bool is_all = kind == FormulaKind::All;
  Formula whole = context.truth(is_all);
  for (const Formula part : parts) whole = is_all ? whole && part : whole || part;
  return whole;
}

template <typename Handle>
void read_reference(Reader& archive, Handle& handle, const std::vector<Handle>& known) {
  uint32_t number = 0;
  archive(number);
  archive.expect(number < known.size(), "each term and formula is in the table");
  handle = known[number];
}

}  // namespace

void FormulaWriter::note(Term term) {
  if (!term || !terms_.emplace(term, 0).second) return;
  for (const Term operand : operands_of(term)) note(operand);
  note(term.node().condition);
}

void FormulaWriter::note(Formula formula) {
  if (!formula.exists() || !formulas_.emplace(formula, 0).second) return;
  note(formula.node().term);
  for (const Formula part : formula.node().parts) note(part);
}

void FormulaWriter::refer(Writer& archive, Term term) {
  note(term);
  archive(term ? terms_.at(term) : 0U);
}

void FormulaWriter::refer(Writer& archive, Formula formula) {
  note(formula);
  archive(formula.exists() ? formulas_.at(formula) : 0U);
}

// In order of creation, which decides the normal forms and so the solver's steps.
void FormulaWriter::write_table(Writer& archive) {
  Lister lister(terms_, formulas_);
  const auto list_all = [&]<typename Handle>(const std::unordered_map<Handle, uint32_t>& noted) {
    std::vector<Handle> handles;
    for (const auto& entry : noted) handles.push_back(entry.first);
    std::ranges::sort(handles, {}, &Handle::id);
    for (const Handle handle : handles) lister.list(handle);
  };
  list_all(terms_);
  list_all(formulas_);
  archive(lister.nodes);
}

FormulaReader::FormulaReader(Reader& archive, prover::Context& context) {
  std::vector<Node> nodes;
  archive(nodes);
  for (const Node& node : nodes) {
    const std::vector<Term> terms = look_up(archive, node.terms, terms_);
    const std::vector<Formula> formulas = look_up(archive, node.formulas, formulas_);
    if (node.is_term) {
      terms_.push_back(build_term(archive, context, node, terms, formulas));
    } else {
      formulas_.push_back(build_formula(archive, context, node.formula_kind, terms, formulas));
    }
  }
}

void FormulaReader::refer(Reader& archive, Term& term) const {
  read_reference(archive, term, terms_);
}

void FormulaReader::refer(Reader& archive, Formula& formula) const {
  read_reference(archive, formula, formulas_);
}

}  // namespace tilebound::compile::bundle
