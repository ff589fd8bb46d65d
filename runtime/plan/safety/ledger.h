// Collects what could not be proved when the kernel was compiled.
#pragma once

#include <unordered_set>

#include "runtime/plan/safety/obligation.h"
#include "runtime/plan/symbolic.h"

namespace tilebound::plan {

class Ledger {
 public:
  Ledger(Symbolic& symbolic, Deferred& deferred);

  /// Whether the host knows the variable's value.
  bool is_size(prover::Term variable) const;
  /// Whether it is neither a size nor the number of a lane, or of a trip that sizes determine.
  bool is_data(prover::Term variable) const;
  bool mentions_data(prover::Formula formula) const;

  /// Adds a fact for the host to check.
  void state(Obligation fact);
  /// Leaves an unproved obligation to the launch, unless no size bears on it or none could pass.
  void defer(Obligation obligation);
  /// Throws the obligation's error, unless a search for a witness proves it after all.
  void refuse(Obligation obligation);
  /// For what data decides: refuses it, unless only wrapping at huge sizes stands in its way.
  void defer_or_refuse(Obligation obligation);

  /// Counts a query against the limit on one kernel's proofs.
  void count_query(Location location);

 private:
  void keep_local_facts(Obligation& obligation);
  void list_size(prover::Term variable);
  prover::Formula find_shortcut(const Obligation& obligation,
                                std::span<const prover::Integer> limits) const;
  void refuse_if_every_launch_fails(const Obligation& obligation);

  Symbolic& symbolic_;
  Deferred& deferred_;
  std::vector<bool> is_on_host_;  ///< By value number.
  std::unordered_set<prover::Formula> launch_facts_;
  std::optional<prover::Outcome> some_launch_;
  int query_count_ = 0;
};

/// The coordinates of the loops around `op`, the outermost first.
std::vector<Named> coordinates_around(Symbolic& symbolic, const ir::Op& op);

}  // namespace tilebound::plan
