#include "runtime/prover/nodes.h"

#include <algorithm>

namespace tilebound::prover {
namespace {

size_t mix(size_t hash, Integer value) {
  return (hash ^ static_cast<size_t>(value) ^ (hash >> 29)) * 0x9e3779b97f4a7c15;
}

size_t hash_of(const TermNode& node) {
  size_t hash = mix(static_cast<size_t>(node.kind), node.constant);
  for (const Summand& summand : node.summands) {
    hash = mix(mix(hash, summand.monomial.id()), summand.coefficient);
  }
  for (const Term factor : node.factors) hash = mix(hash, factor.id());
  if (node.a) hash = mix(mix(hash, node.a.id()), node.b.id());
  return node.condition.exists() ? mix(hash, node.condition.id()) : hash;
}

bool matches(const TermNode& pattern, const TermNode& node) {
  if (pattern.kind != node.kind) return false;
  if (node.kind == TermKind::Product) return std::ranges::equal(pattern.factors, node.factors);
  if (node.kind == TermKind::Sum) {
    return pattern.constant == node.constant && std::ranges::equal(pattern.summands, node.summands);
  }
  return pattern.a == node.a && pattern.b == node.b && pattern.condition == node.condition;
}

/// Gathers the variables and the depth of a node from its operands.
struct Inheritance {
  std::vector<Term> variables;
  int depth = 0;

  template <typename Handle>
  void from(Handle operand) {
    if (operand == Handle()) return;
    const auto& node = operand.node();
    variables.insert(variables.end(), node.variables.begin(), node.variables.end());
    depth = std::max(depth, node.depth + 1);
  }
};

}  // namespace

template <typename T>
std::span<T> NodeTable::keep(std::span<const T> items) {
  if (items.empty()) return {};
  T* copy = std::pmr::polymorphic_allocator<T>(&arena_).allocate(items.size());
  std::uninitialized_copy(items.begin(), items.end(), copy);
  return {copy, items.size()};
}

std::span<const Term> NodeTable::keep_variables(std::vector<Term> variables) {
  std::ranges::sort(variables, created_before);
  variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
  return keep<Term>(variables);
}

Term NodeTable::add(TermNode pattern, std::vector<Term> variables) {
  pattern.context = &context_;
  pattern.id = term_count_++;
  TermNode& node = keep<TermNode>({&pattern, 1})[0];
  const Term term(&node);
  const Summand itself{term, 1};
  const bool is_atom = node.kind > TermKind::Product;
  node.summands = keep(node.kind == TermKind::Sum ? node.summands : std::span(&itself, 1));
  node.factors = keep(is_atom ? std::span(&term, 1) : node.factors);
  if (node.kind == TermKind::Variable) {
    node.variables = node.factors;
  } else {
    node.variables = keep_variables(std::move(variables));
  }
  return term;
}

Term NodeTable::intern(TermNode pattern) {
  const size_t hash = hash_of(pattern);
  for (auto [it, end] = terms_.equal_range(hash); it != end; ++it) {
    if (matches(pattern, it->second.node())) return it->second;
  }
  Inheritance inherited;
  for (const auto& [monomial, coefficient] : pattern.summands) {
    inherited.from(monomial);
    pattern.interval = pattern.interval + monomial.interval() * Interval{coefficient, coefficient};
  }
  for (const Term factor : pattern.factors) {
    inherited.from(factor);
    pattern.interval = pattern.interval * factor.interval();
  }
  inherited.from(pattern.a);
  inherited.from(pattern.b);
  inherited.from(pattern.condition);
  pattern.depth = inherited.depth;
  if (pattern.depth > kMaxDepth) return outgrown(inherited.variables, pattern.interval);
  return terms_.emplace(hash, add(pattern, std::move(inherited.variables)))->second;
}

Term NodeTable::sum(Integer constant, std::span<const Summand> summands) {
  if (constant == 0 && summands.size() == 1 && summands[0].coefficient == 1) {
    return summands[0].monomial;
  }
  return intern({.constant = constant, .summands = summands, .interval = {constant, constant}});
}

Term NodeTable::product(std::span<const Term> factors) {
  return intern({.kind = TermKind::Product, .factors = factors, .interval = {1, 1}});
}

Term NodeTable::atom(TermKind kind, Term a, Term b, Formula condition, Interval interval) {
  if (interval.low == interval.high) return sum(interval.low, {});
  return intern({.kind = kind, .a = a, .b = b, .condition = condition, .interval = interval});
}

Term NodeTable::variable(std::string name, Interval range) {
  names_.push_back(std::make_unique<std::string>(std::move(name)));
  return add({.kind = TermKind::Variable, .interval = range, .name = names_.back().get()}, {});
}

Term NodeTable::outgrown(std::span<const Term> operands, Interval interval) {
  Inheritance inherited;
  for (const Term operand : operands) inherited.from(operand);
  return add({.kind = TermKind::Outgrown, .interval = interval}, std::move(inherited.variables));
}

Formula NodeTable::formula(FormulaKind kind, Term term, std::span<const Formula> parts) {
  size_t hash = mix(static_cast<size_t>(kind), term ? term.id() * 8 : 0);
  for (const Formula part : parts) hash = mix(hash, part.id());
  for (auto [it, end] = formulas_.equal_range(hash); it != end; ++it) {
    const FormulaNode& node = it->second.node();
    if (node.kind == kind && node.term == term && std::ranges::equal(node.parts, parts)) {
      return it->second;
    }
  }
  Inheritance inherited;
  inherited.from(term);
  for (const Formula part : parts) inherited.from(part);
  if (!term && inherited.depth > kMaxDepth) return outgrown(inherited.variables, {0, 1}) >= 1;
  const FormulaNode node{.kind = kind,
                         .term = term,
                         .parts = keep(parts),
                         .variables = keep_variables(std::move(inherited.variables)),
                         .context = &context_,
                         .id = static_cast<uint32_t>(formulas_.size()),
                         .depth = inherited.depth};
  return formulas_.emplace(hash, Formula(keep<FormulaNode>({&node, 1}).data()))->second;
}

Context::Context() : nodes_(std::make_unique<NodeTable>(*this)) {}
Context::~Context() = default;

Term Context::constant(Integer value) {
  return is_finite(value) ? nodes_->sum(value, {}) : nodes_->outgrown({}, {});
}

Term Context::variable(std::string name, Interval range) {
  return nodes_->variable(std::move(name), range);
}

Formula Context::truth(bool value) {
  return nodes_->formula(value ? FormulaKind::All : FormulaKind::Any, {}, {});
}

Formula Context::boolean(std::string name) { return variable(std::move(name), {0, 1}) >= 1; }

Context& Term::context() const { return *node_->context; }
uint32_t Term::id() const { return node_->id; }
Interval Term::interval() const { return node_->interval; }
bool Term::is_variable() const { return node_->kind == TermKind::Variable; }

std::optional<Integer> Term::constant() const {
  if (!node_->summands.empty()) return std::nullopt;
  return node_->constant;
}

Context& Formula::context() const { return *node_->context; }
uint32_t Formula::id() const { return node_->id; }
bool Formula::is_true() const { return node_->kind == FormulaKind::All && node_->parts.empty(); }
bool Formula::is_false() const { return node_->kind == FormulaKind::Any && node_->parts.empty(); }

}  // namespace tilebound::prover
