#include "runtime/plan/safety/ledger.h"

#include <algorithm>

namespace tilebound::plan {
namespace {

using prover::Formula;
using prover::Integer;
using prover::Term;

constexpr int kMaxQueries = 50'000;
constexpr size_t kMaxDeferred = 2'000;
/// For searches whose failure costs only time at a launch.
constexpr int64_t kLittleFuel = 10'000;
/// Sizes below these keep a product of two, three or four of them within 64 bits.
constexpr std::array<Integer, 4> kSmallSizes = {INT32_MAX, 1 << 20, 1 << 15, 1 << 7};

}  // namespace

Ledger::Ledger(Symbolic& symbolic, Deferred& deferred)
    : symbolic_(symbolic),
      deferred_(deferred),
      is_on_host_(symbolic.program().types.size()),
      launch_facts_(symbolic.launch_facts().formulas.begin(),
                    symbolic.launch_facts().formulas.end()) {
  const ir::Program& program = symbolic.program();
  for (const ir::Value input : program.body.arguments) is_on_host_[input.id] = true;
  for (const ir::Op& op : program.body.ops) {
    if (op.kind != ir::OpKind::Constant && !ir::is_elementwise(op.kind)) continue;
    is_on_host_[op.result().id] =
        std::ranges::all_of(op.operands, [&](ir::Value v) -> bool { return is_on_host_[v.id]; });
  }
}

bool Ledger::is_size(Term variable) const {
  return is_on_host_[symbolic_.describe(variable).value.id];
}

bool Ledger::is_data(Term variable) const {
  const Variable& described = symbolic_.describe(variable);
  if (described.kind == Variable::Kind::Trip) {
    return symbolic_.structure().origin(described.value) == Origin::Loaded;
  }
  return described.kind != Variable::Kind::Lane && !is_size(variable);
}

bool Ledger::mentions_data(Formula formula) const {
  return std::ranges::any_of(variables_of(formula), [&](Term v) { return is_data(v); });
}

void Ledger::count_query(Location location) {
  if (++query_count_ <= kMaxQueries && deferred_.derived.size() < kMaxDeferred) return;
  throw Error(ErrorCode::Limit,
              "a kernel's safety may take {} proofs, of which {} may wait for the launch",
              kMaxQueries, kMaxDeferred)
      .at(location)
      .with_fix("unroll less, or access whole tiles");
}

void Ledger::list_size(Term variable) {
  if (std::ranges::count(deferred_.sizes, variable, &Deferred::Size::variable) != 0) return;
  const Variable& described = symbolic_.describe(variable);
  deferred_.sizes.push_back({variable, described.value, described.kind == Variable::Kind::Half});
}

void Ledger::state(Obligation fact) {
  fact.shortcut = fact.goal;
  fact.sizes = variables_of(fact.goal);
  for (const Term size : fact.sizes) list_size(size);
  for (const Named& shown : fact.values) {
    for (const Term size : variables_of(shown.value)) list_size(size);
  }
  deferred_.stated.push_back(std::move(fact));
}

/// The facts of the whole launch are checked first, so they need not be kept.
void Ledger::keep_local_facts(Obligation& obligation) {
  std::erase_if(obligation.facts, [&](Formula fact) { return launch_facts_.contains(fact); });
  obligation.sizes.clear();
  std::unordered_set<Term> seen;
  const auto note_variables = [&](Formula formula) {
    for (const Term variable : variables_of(formula)) {
      if (is_size(variable) && seen.insert(variable).second) obligation.sizes.push_back(variable);
      obligation.involves_data = obligation.involves_data || is_data(variable);
    }
  };
  std::ranges::for_each(obligation.facts, note_variables);
  note_variables(obligation.goal);
  std::ranges::sort(obligation.sizes, {}, &Term::id);
}

/// The goal itself will do if it is about the sizes alone. Otherwise the prover is asked whether
/// small sizes would, and its proof says which of them matter.
Formula Ledger::find_shortcut(const Obligation& obligation, std::span<const Integer> limits) const {
  prover::Context& context = symbolic_.context();
  if (std::ranges::all_of(variables_of(obligation.goal), [&](Term v) { return is_size(v); })) {
    return obligation.goal;
  }
  for (const Integer limit : limits) {
    std::vector<Formula> facts;
    for (const Term size : obligation.sizes) facts.push_back(size <= limit && size >= -limit);
    facts.insert(facts.end(), obligation.facts.begin(), obligation.facts.end());
    const prover::Outcome outcome = prove(facts, obligation.goal, {.fuel = kLittleFuel});
    if (!outcome.is_proved()) continue;
    Formula shortcut = context.truth(true);
    for (const size_t used : outcome.facts_used) {
      if (used < obligation.sizes.size()) shortcut = shortcut && facts[used];
    }
    return shortcut;
  }
  return context.truth(false);
}

/// Takes a witness at any one launch, and asks whether its blocks and lanes fail at all of them.
void Ledger::refuse_if_every_launch_fails(const Obligation& obligation) {
  const std::vector<Formula>& stated = symbolic_.launch_facts().formulas;
  if (!some_launch_)
    some_launch_ = prove_impossible(stated, {.find_witness = true, .fuel = kLittleFuel});
  if (obligation.involves_data || some_launch_->verdict != prover::Verdict::Refuted) return;
  prover::Assignment sizes;
  for (const Term size : obligation.sizes) {
    sizes.values.emplace_back(size, some_launch_->witness.value_of(size));
  }
  const prover::Outcome outcome = decide(obligation, sizes, kLittleFuel);
  if (outcome.verdict != prover::Verdict::Refuted) return;

  prover::Context& context = symbolic_.context();
  prover::Substitution frozen(context, [&](Term variable) {
    return is_size(variable) ? variable : context.constant(outcome.witness.value_of(variable));
  });
  Formula fails = !frozen(obligation.goal);
  for (const Formula fact : obligation.facts) fails = fails && frozen(fact);
  if (!prove(stated, fails, {.fuel = kLittleFuel}).is_proved()) return;
  throw refusal(obligation, sizes, &outcome.witness);
}

void Ledger::defer_or_refuse(Obligation obligation) {
  Obligation local = obligation;
  keep_local_facts(local);
  local.shortcut = find_shortcut(local, std::span(kSmallSizes).first(1));
  if (local.shortcut.is_false()) return refuse(std::move(obligation));
  defer(std::move(local));
}

void Ledger::defer(Obligation obligation) {
  keep_local_facts(obligation);
  if (obligation.sizes.empty()) return enforce(obligation, {});
  const auto is_same = [&](const Obligation& other) {
    return other.goal == obligation.goal && other.facts == obligation.facts;
  };
  if (std::ranges::any_of(deferred_.derived, is_same)) return;
  refuse_if_every_launch_fails(obligation);
  if (!obligation.shortcut.exists()) obligation.shortcut = find_shortcut(obligation, kSmallSizes);
  for (const Term size : variables_of(obligation.shortcut)) list_size(size);
  for (const Term size : obligation.sizes) list_size(size);
  std::vector<Term> shown;
  for (const Named& named : obligation.values) shown.push_back(named.value);
  if (const auto& collision = obligation.collision) {
    shown.insert(shown.end(), collision->shape.begin(), collision->shape.end());
    if (collision->byte) shown.push_back(collision->byte);
  }
  for (const Term term : shown) {
    for (const Term variable : variables_of(term)) {
      if (is_size(variable)) list_size(variable);
    }
  }
  deferred_.derived.push_back(std::move(obligation));
}

void Ledger::refuse(Obligation obligation) {
  const prover::Outcome outcome = prove(obligation.facts, obligation.goal, {.find_witness = true});
  if (outcome.is_proved()) return;
  keep_local_facts(obligation);
  const bool has_witness = outcome.verdict == prover::Verdict::Refuted;
  throw refusal(obligation, {}, has_witness ? &outcome.witness : nullptr);
}

std::vector<Named> coordinates_around(Symbolic& symbolic, const ir::Op& op) {
  const Structure& structure = symbolic.structure();
  std::vector<Named> coordinates;
  for (const ir::Op* loop = &op; (loop = structure.loop_around(structure.scope_of(*loop)));) {
    const std::vector<ir::Value>& arguments = loop->regions[0].arguments;
    for (auto argument = arguments.rbegin(); argument != arguments.rend(); ++argument) {
      if (const ir::Range* range = structure.range_of(*argument)) {
        coordinates.push_back({range->name, symbolic.integer(*argument)});
      }
    }
  }
  std::ranges::reverse(coordinates);
  return coordinates;
}

}  // namespace tilebound::plan
