#include "runtime/plan/safety/races.h"

#include <algorithm>

#include "runtime/plan/safety/encounters.h"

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

class RaceChecker {
 public:
  RaceChecker(Symbolic& symbolic, Ledger& ledger)
      : symbolic_(symbolic), program_(symbolic.program()), ledger_(ledger), encounters_(symbolic) {}

  void run() {
    for (const ir::Op& loop : program_.body.ops) {
      if (loop.kind != BlockLoop) continue;
      for (const auto& [storage, accesses] :
           accesses_by_written_storage(program_, loop.regions[0])) {
        for (const ir::Op* op : accesses) {
          if (op->kind != Store || has_a_slice_for_each_axis(op->as<ir::Access>())) continue;
          rule_out(Between::Lanes, *op, *op, nullptr);
        }
        check_blocks(loop, accesses);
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

  void check_blocks(const ir::Op& loop, const Accesses& accesses) {
    if (std::ranges::all_of(accesses, [](const ir::Op* op) { return op->kind == Atomic; })) return;
    if (encounters_.keep_to_their_boxes(accesses, loop)) return;
    for (const ir::Op* writer : accesses) {
      if (!writes(*writer)) continue;
      const bool is_trusted = is_assumed_disjoint(tensor_of(*writer));
      bool is_past_writer = false;
      for (const ir::Op* other : accesses) {
        is_past_writer = is_past_writer || other == writer;
        if (writes(*other) && !is_past_writer) continue;
        if (writer->kind == Atomic && other->kind == Atomic) continue;
        if (is_trusted && tensor_of(*other) == tensor_of(*writer)) continue;
        rule_out(Between::Blocks, *writer, *other, &loop);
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
        if (store < load) rule_out(Between::Statements, writer, reader, nullptr);
        for (const ir::Op* loop : loops_around(reader)) {
          if (std::ranges::count(loops, loop) == 0) continue;
          rule_out(Between::Statements, writer, reader, loop);
        }
      }
    }
  }

  void rule_out(Between between, const ir::Op& first, const ir::Op& second, const ir::Op* across) {
    Encounter encounter = encounters_.between(first, second, across);
    if (encounter.same_element.is_false()) return;
    ledger_.count_query(first.location);
    encounters_.add_content_facts(encounter);
    if (encounter.is_impossible()) return;

    const bool is_placed_by_data = ledger_.mentions_data(encounter.same_element);
    Obligation obligation = in_words(between, first, second, is_placed_by_data);
    obligation.facts = std::move(encounter.facts);
    obligation.goal = !encounter.same_element;
    obligation.collision = encounters_.collision(first, second, across);
    obligation.collision->between = between;
    // Sizes can keep the sides apart in spite of data only if the positions name who is who.
    const bool sizes_may_help = std::ranges::all_of(encounter.distinguishing, [&](prover::Term v) {
      return mentions(encounter.same_element, v);
    });
    if (is_placed_by_data && !sizes_may_help) return ledger_.refuse(std::move(obligation));
    ledger_.defer(std::move(obligation));
  }

  Obligation in_words(Between between, const ir::Op& first, const ir::Op& second,
                      bool is_placed_by_data) {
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
    } else if (between == Between::Lanes) {
      words.description = fmt::format("no two lanes of a store meet in {}", name);
      words.complaint = fmt::format("two lanes of one store write the same element of `{}`", name);
      words.fix = is_placed_by_data
                      ? "state `require(distinct(t))` or `assume(distinct(t))` of the "
                        "tensor that holds the positions, or use an atomic"
                      : "leave out all but one with `where=`, or use an atomic";
    } else {
      words.description = fmt::format("no two blocks meet in {}", name);
      words.complaint =
          writes(second)
              ? fmt::format("two blocks write the same element of `{}`", name)
              : fmt::format("one block writes an element of `{}` that another reads", name);
      words.fix = fmt::format("{}; `assume(disjoint({}))` takes it on trust",
                              advice_for_blocks(first, second, is_placed_by_data), name);
    }
    return words;
  }

  std::string advice_for_blocks(const ir::Op& first, const ir::Op& second, bool is_placed_by_data) {
    if (is_placed_by_data) {
      return "state `require(distinct(t))` or `require(ascending(t))` of the tensor that holds the "
             "positions, or use an atomic";
    }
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
    return "give each block its own elements, or use an atomic";
  }

  Symbolic& symbolic_;
  const ir::Program& program_;
  Ledger& ledger_;
  Encounters encounters_;
};

}  // namespace

void check_races(Symbolic& symbolic, Ledger& ledger) { RaceChecker(symbolic, ledger).run(); }

}  // namespace tilebound::plan
