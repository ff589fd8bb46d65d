#include "runtime/plan/safety/safety.h"

#include "runtime/plan/safety/index_checks.h"
#include "runtime/plan/safety/injectivity.h"
#include "runtime/plan/safety/races.h"

namespace tilebound::plan {
namespace {

using Source = ir::Message::Source;

Obligation obligation_of(Symbolic& symbolic, const ir::Op& require) {
  const auto& message = require.as<ir::Message>();
  Obligation obligation{.goal = symbolic.truth(require.operands[0]),
                        .description = message.text,
                        .complaint = fmt::format("`{}` does not hold", message.text),
                        .fix = message.fix,
                        .location = require.location};
  if (message.source == Source::Derived) {
    obligation.complaint = message.text;
    obligation.description = to_string(obligation.goal);
  } else if (message.source == Source::Pinned) {
    // The program was chosen by this value as the host computed it, so it can only have wrapped.
    obligation.complaint = fmt::format("`{}` does not fit i64", message.text);
    obligation.description.clear();
  }
  for (size_t k = 0; k < message.labels.size(); ++k) {
    const ir::Value value = require.operands[k + 1];
    if (ir::is_float(symbolic.program().type_of(value).dtype)) continue;
    obligation.values.push_back({message.labels[k], symbolic.integer(value)});
  }
  return obligation;
}

void check_require_in_block(Symbolic& symbolic, Ledger& ledger, const ir::Op& require) {
  Obligation obligation = obligation_of(symbolic, require);
  obligation.facts = symbolic.facts_at(require).formulas;
  ledger.count_query(require.location);
  if (prove(obligation.facts, obligation.goal).is_proved()) return;
  if (ledger.mentions_data(obligation.goal) ||
      prove(obligation.facts, !obligation.goal).is_proved()) {
    obligation.code = ErrorCode::Type;
    return ledger.refuse(std::move(obligation));
  }
  ledger.defer(std::move(obligation));
}

void check_requires(Symbolic& symbolic, Ledger& ledger) {
  ir::for_each_op(symbolic.program().body, [&](const ir::Op& op) {
    if (op.kind != ir::OpKind::Require) return;
    if (symbolic.structure().scope_of(op).owner == nullptr) {
      Obligation fact = obligation_of(symbolic, op);
      if (!fact.goal.is_true()) ledger.state(std::move(fact));
    } else {
      check_require_in_block(symbolic, ledger, op);
    }
  });
}

}  // namespace

std::shared_ptr<const LaunchChecks> prove_safety(const ir::Program& program) {
  Deferred deferred{.context = std::make_unique<prover::Context>()};
  Symbolic symbolic(program, *deferred.context);
  Ledger ledger(symbolic, deferred);
  check_requires(symbolic, ledger);
  check_indices(symbolic, ledger);
  check_races(symbolic, ledger);
  for (const ir::Tensor& tensor : program.tensors) {
    if (!tensor.is_parameter()) break;
    deferred.injectivity_proofs.push_back(
        tensor.kind != ir::Tensor::Kind::In ? prove_injective(symbolic, tensor) : std::nullopt);
  }
  return std::make_shared<const LaunchChecks>(program, std::move(deferred));
}

}  // namespace tilebound::plan
