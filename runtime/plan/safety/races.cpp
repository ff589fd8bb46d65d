#include "runtime/plan/safety/races.h"

#include <algorithm>

#include "runtime/plan/safety/encounters.h"
#include "runtime/plan/safety/packed_points.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using Accesses = std::vector<const ir::Op*>;
using Between = Collision::Between;

/// Whether slices alone tell the lanes apart.
bool has_a_slice_for_each_axis(const ir::Access& access) {
  for (int axis = 0; axis < std::ssize(access.shape); ++axis) {
    const auto follows = [&](const ir::AccessAxis& a) { return a.bound.lane_axis == axis; };
    if (access.shape[axis] > 1 && std::ranges::none_of(access.axes, follows)) return false;
  }
  return true;
}

/// A meeting that must not happen.
struct Hazard {
  Between between;
  const ir::Op& first;
  const ir::Op& second;
  const ir::Op* across = nullptr;
  Grain grain;
};

class RaceChecker {
 public:
  RaceChecker(Symbolic& symbolic, Ledger& ledger)
      : symbolic_(symbolic), program_(symbolic.program()), ledger_(ledger), encounters_(symbolic) {}

  void run() {
    for (const ir::Op& loop : program_.body.ops) {
      if (loop.kind != BlockLoop) continue;
      for (const auto& [storage, accesses] :
           accesses_by_written_storage(program_, loop.regions[0])) {
        const Grain grain =
            is_staged(program_, loop, accesses) ? Grain{} : grain_of(symbolic_, storage);
        for (const ir::Op* op : accesses) {
          if (op->kind == Store) check_lanes(*op, grain);
        }
        if (program_.tensors[storage].kind != ir::Tensor::Kind::Shared)
          check_blocks(loop, accesses, grain);
      }
    }
    for (const auto& [storage, accesses] : accesses_by_written_storage(program_, program_.body)) {
      if (std::ranges::count(program_.tensors, storage, &ir::Tensor::storage) > 1) {
        check_in_place(accesses);
      }
    }
  }

 private:
  static int tensor_of(const ir::Op& op) { return op.as<ir::Access>().tensor; }
  const std::string& name_in(const ir::Op& op) const {
    return program_.tensors[tensor_of(op)].name;
  }

  bool is_assumed_disjoint(int tensor) const {
    return std::ranges::any_of(program_.body.ops, [&](const ir::Op& op) {
      const auto* fact = std::get_if<ir::ContentFact>(&op.attribute);
      return fact && fact->kind == ir::ContentFact::Kind::Disjoint && fact->tensor == tensor;
    });
  }

  void check_lanes(const ir::Op& store, Grain grain) {
    const auto& access = store.as<ir::Access>();
    if (!has_a_slice_for_each_axis(access)) rule_out({Between::Lanes, store, store});
    if (grain.is_byte && owners_of(access).size() > 1) {
      rule_out({Between::Threads, store, store, nullptr, grain});
    }
  }

  void check_blocks(const ir::Op& loop, const Accesses& accesses, Grain grain) {
    if (std::ranges::all_of(accesses, [](const ir::Op* op) { return op->kind == Atomic; })) return;
    if (!grain.is_byte && encounters_.keep_to_their_boxes(accesses, loop)) return;
    for (const ir::Op* writer : accesses) {
      if (!writes(*writer)) continue;
      const bool is_trusted = is_assumed_disjoint(tensor_of(*writer));
      bool is_past_writer = false;
      for (const ir::Op* other : accesses) {
        is_past_writer = is_past_writer || other == writer;
        if (writes(*other) && !is_past_writer) continue;
        if (writer->kind == Atomic && other->kind == Atomic) continue;
        if (is_trusted && tensor_of(*other) == tensor_of(*writer)) continue;
        rule_out({Between::Blocks, *writer, *other, &loop, grain});
      }
    }
  }

  /// The loops inside a block that hold `op`.
  Accesses loops_around(const ir::Op& op) const {
    const Structure& structure = symbolic_.structure();
    Accesses loops;
    for (const ir::Op* loop = structure.loop_around(structure.scope_of(op));
         loop->kind != BlockLoop; loop = structure.loop_around(structure.scope_of(*loop))) {
      loops.push_back(loop);
    }
    return loops;
  }

  /// A load follows a store by standing after it, or by being in a later trip of a common loop.
  void check_in_place(const Accesses& accesses) {
    for (size_t store = 0; store < accesses.size(); ++store) {
      const ir::Op& writer = *accesses[store];
      if (!writes(writer)) continue;
      const Accesses loops = loops_around(writer);
      for (size_t load = 0; load < accesses.size(); ++load) {
        const ir::Op& reader = *accesses[load];
        if (reader.kind == Store || tensor_of(reader) == tensor_of(writer)) continue;
        if (store < load) rule_out({Between::Statements, writer, reader});
        for (const ir::Op* loop : loops_around(reader)) {
          if (std::ranges::count(loops, loop) == 0) continue;
          rule_out({Between::Statements, writer, reader, loop});
        }
      }
    }
  }

  Encounter encounter_in(const Hazard& hazard, Grain grain) {
    Encounter encounter = encounters_.between(hazard.first, hazard.second, hazard.across, grain);
    if (encounter.same_place.is_false()) return encounter;
    ledger_.count_query(hazard.first.location);
    if (hazard.between == Between::Threads) {
      encounter.facts.push_back(encounters_.in_different_threads(hazard.first));
    }
    // The helpers that check facts about contents may not rely on them.
    if (!symbolic_.structure().block_loop_around(hazard.first).as<ir::Grid>().is_helper) {
      encounters_.add_content_facts(encounter);
    }
    return encounter;
  }

  /// Most launches lay packed elements out in the usual way, and then need no solver.
  prover::Formula shortcut_for(const Hazard& hazard) {
    prover::Formula shortcut = symbolic_.context().truth(false);
    const int tensor = tensor_of(hazard.first);
    for (int axis = 0; hazard.grain.is_byte && axis < program_.tensors[tensor].rank(); ++axis) {
      if (encounter_in(hazard, {true, axis}).is_impossible()) {
        shortcut = shortcut || pairs_along(symbolic_, tensor, axis);
      }
    }
    return shortcut;
  }

  void rule_out(const Hazard& hazard) {
    Encounter encounter = encounter_in(hazard, hazard.grain);
    if (encounter.is_impossible()) return;

    const bool is_placed_by_data = ledger_.mentions_data(encounter.same_place);
    Obligation obligation = in_words(hazard, is_placed_by_data);
    obligation.facts = std::move(encounter.facts);
    obligation.goal = !encounter.same_place;
    obligation.shortcut = shortcut_for(hazard);
    obligation.collision = collision_in(hazard);
    // In spite of data, sizes may keep the sides apart if the positions say who is who, and
    // strides may keep bytes apart.
    const auto is_named = [&](prover::Term v) { return mentions(encounter.same_place, v); };
    if (is_placed_by_data && !std::ranges::all_of(encounter.distinguishing, is_named) &&
        !(hazard.grain.is_byte && encounter_in(hazard, {}).is_impossible())) {
      return ledger_.defer_or_refuse(std::move(obligation));
    }
    ledger_.defer(std::move(obligation));
  }

  Collision collision_in(const Hazard& hazard) {
    const auto& [between, first, second, across, grain] = hazard;
    Collision collision = encounters_.collision(first, second, across, grain);
    collision.between = between;
    if (between != Between::Threads) return collision;
    collision.tile = first.as<ir::Access>().shape;
    collision.threads = owners_of(first.as<ir::Access>());
    const int count = symbolic_.structure().block_loop_around(first).as<ir::Grid>().threads;
    for (int64_t& thread : collision.threads) thread = count > 0 ? thread % count : thread;
    return collision;
  }

  Obligation in_words(const Hazard& hazard, bool is_placed_by_data) {
    const auto& [between, first, second, across, grain] = hazard;
    const std::string& name = name_in(first);
    Obligation words{.code = ErrorCode::Race, .location = first.location};
    if (between == Between::Statements) {
      words.code = ErrorCode::Overlap;
      words.location = second.location;
      words.description =
          fmt::format("no load from {} follows a store to it through {}", name_in(second), name);
      words.complaint = fmt::format(
          "`{}` is read after `{}`, which is the same memory, was written", name_in(second), name);
      words.fix = "pass separate tensors, or load before storing";
    } else if (between == Between::Threads) {
      words.code = ErrorCode::Layout;
      words.description = fmt::format("each byte of {} has one writing thread", name);
      words.complaint = fmt::format("two threads of one store write the same byte of `{}`", name);
      words.fix =
          "give both halves of each byte to one thread, or leave the layout to the compiler";
    } else if (between == Between::Lanes) {
      words.description = fmt::format("no two lanes of a store meet in {}", name);
      words.complaint = fmt::format("two lanes of one store write the same element of `{}`", name);
      words.fix = is_placed_by_data
                      ? "state `require(distinct(t))` or `assume(distinct(t))` of the "
                        "tensor that holds the positions, or use an atomic"
                      : "leave out all but one with `where=`, or use an atomic";
    } else {
      words.description = fmt::format("no two blocks meet in {}", name);
      const char* unit = grain.is_byte ? "byte" : "element";
      words.complaint =
          writes(second)
              ? fmt::format("two blocks write the same {} of `{}`", unit, name)
              : fmt::format("one block writes and another reads the same {} of `{}`", unit, name);
      words.fix = fmt::format("{}; `assume(disjoint({}))` takes it on trust",
                              advice_for_blocks(hazard, is_placed_by_data), name);
    }
    return words;
  }

  bool is_placed_by_loads(const ir::Op& first, const ir::Op& second) const {
    const auto is_loaded = [&](const ir::AccessAxis& axis) {
      return symbolic_.structure().origin(axis.bound.start) == Origin::Loaded;
    };
    return std::ranges::any_of(first.as<ir::Access>().axes, is_loaded) ||
           std::ranges::any_of(second.as<ir::Access>().axes, is_loaded);
  }

  std::string advice_for_blocks(const Hazard& hazard, bool is_placed_by_data) {
    const auto& [between, first, second, across, grain] = hazard;
    if (is_placed_by_data && is_placed_by_loads(first, second)) {
      return "state `require(distinct(t))` or `require(ascending(t))` of the tensor that holds the "
             "positions, or use an atomic";
    }
    if (is_placed_by_data) return "take the positions from the coordinates of `for ... in range`";
    if (!writes(second)) return "write to another tensor, or read in a later block loop";
    const auto& access = first.as<ir::Access>();
    for (const ir::AccessAxis& axis : access.axes) {
      const ir::Range* range = symbolic_.structure().range_of(axis.bound.start);
      if (range == nullptr || axis.bound.step != 1 || &first != &second) continue;
      const int64_t extent = access.shape[axis.bound.lane_axis];
      const int64_t step = symbolic_.structure().integer_of(range->step).value_or(0);
      if (step <= 0 || step >= extent) continue;
      return fmt::format("step `{}` by {}, or store {} elements", range->name, extent, step);
    }
    return grain.is_byte ? "start and end each block's elements at the edge of a byte"
                         : "give each block its own elements, or use an atomic";
  }

  Symbolic& symbolic_;
  const ir::Program& program_;
  Ledger& ledger_;
  Encounters encounters_;
};

}  // namespace

void check_races(Symbolic& symbolic, Ledger& ledger) { RaceChecker(symbolic, ledger).run(); }

}  // namespace tilebound::plan
