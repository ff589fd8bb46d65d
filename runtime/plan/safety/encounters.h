// When two accesses reach one element, as formulas.
#pragma once

#include "runtime/plan/safety/obligation.h"
#include "runtime/plan/safety/packing.h"

namespace tilebound::plan {

/// Two executions that reach one element, or one byte.
struct Encounter {
  /// Both happen, and they are different executions.
  std::vector<prover::Formula> facts;
  prover::Formula same_place;
  /// The variables, of the first execution, that tell it from the second.
  std::vector<prover::Term> distinguishing;

  bool is_impossible() const;
};

/// An encounter is *across* a loop when its two sides are in different trips of that loop and in
/// the same trip of those around it: in any two blocks of a block loop, and otherwise the first
/// side in an earlier trip. The second side then speaks of copies of the variables that the loop
/// changes. Across no loop, both sides are in the same trip of every loop that holds them both.
class Encounters {
 public:
  explicit Encounters(Symbolic& symbolic) : symbolic_(symbolic) {}

  /// An access meets itself across no loop where two of its lanes meet.
  Encounter between(const ir::Op& first, const ir::Op& second, const ir::Op* across, Grain grain);
  /// The lanes of a store that `between` speaks of, where their threads may differ.
  prover::Formula in_different_threads(const ir::Op& store);
  /// For the message about that encounter.
  Collision collision(const ir::Op& first, const ir::Op& second, const ir::Op* across, Grain grain);

  /// A quick test of many accesses at once: all lie in one box, and the boxes of two trips are
  /// disjoint.
  bool keep_to_their_boxes(std::span<const ir::Op* const> accesses, const ir::Op& across);

  /// Adds what is known about the loaded values that the encounter mentions.
  void add_content_facts(Encounter& encounter);

 private:
  /// The variables of the side `across` stands for: the originals if it is null, else copies.
  template <typename Handle>
  Handle seen(const ir::Op* across, Handle original) {
    return across != nullptr ? copier_for(*across)(original) : original;
  }
  prover::Substitution& copier_for(const ir::Op& loop);
  bool changes_with(prover::Term variable, const ir::Op& loop) const;

  const Lane& lane_of(const ir::Op& access, int side);
  std::vector<prover::Term> position_of(const ir::Op& access, const Lane& lane);
  void add_facts(Encounter& encounter, const Facts& facts, const ir::Op* across);
  void add_different_trips(Encounter& encounter, const ir::Op& loop, bool is_symmetric);
  void add_same_place(Encounter& encounter, const ir::Op& first, const ir::Op& second,
                      const ir::Op* across, Grain grain);
  Collision::Party party(const ir::Op& access, int side, const ir::Op* across);

  Symbolic& symbolic_;
  std::map<std::pair<int, ir::Shape>, Lane> lanes_;
  std::unordered_map<const ir::Op*, std::unique_ptr<prover::Substitution>> copiers_;
  std::unordered_map<prover::Term, const ir::Op*> copied_across_;
};

inline bool writes(const ir::Op& access) { return access.kind != ir::OpKind::Load; }

inline int storage_of(const ir::Program& program, const ir::Op& access) {
  return program.tensors[access.as<ir::Access>().tensor].storage;
}

/// The accesses in `region`, at any depth, to each storage that one of them writes.
std::map<int, std::vector<const ir::Op*>> accesses_by_written_storage(const ir::Program& program,
                                                                      const ir::Region& region);

}  // namespace tilebound::plan
