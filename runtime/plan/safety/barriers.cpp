// A block is walked in order, with the accesses that no barrier has yet ordered. A barrier goes
// before the first access that may conflict with one of those; before a loop rather than inside it;
// and at the end of a loop's body if one trip may conflict with a later one.

#include <algorithm>
#include <unordered_set>

#include "runtime/plan/safety/encounters.h"
#include "runtime/plan/safety/safety.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using Accesses = std::vector<const ir::Op*>;

/// Past this many pairs a barrier is placed unasked, so that time stays linear in the accesses.
constexpr size_t kMaxUnordered = 32;
constexpr size_t kMaxPairs = kMaxUnordered * kMaxUnordered;

struct Unordered {
  Accesses accesses;
  /// Some path from the start of the innermost loop's body has passed no barrier.
  bool reaches_back = true;

  void pass_barrier() { *this = {{}, false}; }
  void merge(const Accesses& others) {
    for (const ir::Op* op : others) {
      if (std::ranges::count(accesses, op) == 0) accesses.push_back(op);
    }
  }
};

class BarrierPlacer {
 public:
  explicit BarrierPlacer(const ir::Program& program)
      : program_(program), symbolic_(program, context_), encounters_(symbolic_) {
    for (int k = 0; k < std::ssize(program.tensors); ++k) grains_.push_back(grain_of(symbolic_, k));
    const auto use = [&](ir::Value value) { used_.insert(value.id); };
    ir::for_each_op(program.body, [&](const ir::Op& op) {
      ir::for_each_operand(op, use);
      for (const ir::Region& region : op.regions) std::ranges::for_each(region.yields, use);
    });
    for (const ir::Op& loop : program.body.ops) {
      if (loop.kind != BlockLoop) continue;
      written_ = accesses_by_written_storage(program, loop.regions[0]);
      Unordered unordered;
      Accesses exposed;
      walk(loop.regions[0], unordered, exposed);
    }
  }

  std::unordered_set<const ir::Op*> before;
  std::unordered_set<const ir::Region*> at_end;

 private:
  bool matters(const ir::Op& op) const {
    return ir::is_access(op.kind) && written_.contains(storage_of(program_, op));
  }

  bool commute(const ir::Op& a, const ir::Op& b) const {
    if (a.kind == Load && b.kind == Load) return true;
    if (a.kind != Atomic || b.kind != Atomic) return false;
    const ir::AtomicKind kind = a.as<ir::Access>().atomic;
    return kind == b.as<ir::Access>().atomic && kind < ir::AtomicKind::Exchange &&
           !used_.contains(a.result().id) && !used_.contains(b.result().id);
  }

  bool conflict(const Accesses& earlier, const Accesses& later, const ir::Op* across) {
    size_t pairs = 0;
    for (const ir::Op* a : earlier) {
      for (const ir::Op* b : later) {
        if (storage_of(program_, *a) != storage_of(program_, *b) || commute(*a, *b)) continue;
        if (++pairs > kMaxPairs ||
            !encounters_.between(*a, *b, across, grains_[storage_of(program_, *a)]).is_impossible())
          return true;
      }
    }
    return false;
  }

  void order_before(const ir::Op& op, const Accesses& accesses, Unordered& unordered) {
    if (accesses.empty()) return;
    if (unordered.accesses.size() < kMaxUnordered &&
        !conflict(unordered.accesses, accesses, nullptr)) {
      return;
    }
    before.insert(&op);
    unordered.pass_barrier();
  }

  /// `exposed` gathers the accesses that an earlier trip's may reach with no barrier between.
  void walk(const ir::Region& region, Unordered& unordered, Accesses& exposed) {
    for (const ir::Op& op : region.ops) {
      if (matters(op)) {
        order_before(op, {&op}, unordered);
        if (unordered.reaches_back) exposed.push_back(&op);
        unordered.accesses.push_back(&op);
      } else if (op.kind == If) {
        Unordered otherwise = unordered;
        walk(op.regions[0], unordered, exposed);
        walk(op.regions[1], otherwise, exposed);
        unordered.merge(otherwise.accesses);
        unordered.reaches_back = unordered.reaches_back || otherwise.reaches_back;
      } else if (op.kind == For || op.kind == Loop) {
        walk_loop(op, unordered, exposed);
      }
    }
  }

  void walk_loop(const ir::Op& loop, Unordered& unordered, Accesses& exposed) {
    Unordered at_bottom;
    Accesses at_top;
    walk(loop.regions[0], at_bottom, at_top);
    if (conflict(at_bottom.accesses, at_top, &loop)) {
      at_end.insert(&loop.regions[0]);
      at_bottom.pass_barrier();
    }
    order_before(loop, at_top, unordered);
    if (unordered.reaches_back) exposed.insert(exposed.end(), at_top.begin(), at_top.end());
    unordered.merge(at_bottom.accesses);
  }

  const ir::Program& program_;
  prover::Context context_;
  Symbolic symbolic_;
  Encounters encounters_;
  std::unordered_set<uint32_t> used_;
  std::map<int, Accesses> written_;
  std::vector<Grain> grains_;  ///< By tensor.
};

void insert_barriers(ir::Region& region, const BarrierPlacer& places) {
  std::vector<ir::Op> ops;
  for (ir::Op& op : region.ops) {
    for (ir::Region& inner : op.regions) insert_barriers(inner, places);
    if (places.before.contains(&op)) ops.push_back({.kind = Barrier, .location = op.location});
    ops.push_back(std::move(op));
  }
  if (places.at_end.contains(&region)) {
    ops.push_back({.kind = Barrier, .location = ops.back().location});
  }
  region.ops = std::move(ops);
}

}  // namespace

void place_barriers(ir::Program& program) { insert_barriers(program.body, BarrierPlacer(program)); }

}  // namespace tilebound::plan
