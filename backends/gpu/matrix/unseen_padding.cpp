#include "backends/gpu/matrix/unseen_padding.h"

#include <algorithm>
#include <map>
#include <set>

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;
using ir::Value;

/// Only the lanes inside all of these are seen.
using Seen = std::vector<ir::Interval>;

bool has(const Seen& seen, const ir::Interval& wanted) {
  return std::ranges::any_of(seen, [&](const ir::Interval& each) {
    return each.axis == wanted.axis && each.first == wanted.first && each.end == wanted.end;
  });
}

class Watcher {
 public:
  /// A loop passes what is seen of a carried value to the trip before. Intervals only ever drop
  /// out, so the passes end.
  explicit Watcher(const ir::Program& program) : program_(program) {
    while (std::exchange(has_changed_, false)) visit(program.body);
  }

  bool hides(Value tile, const ir::Interval& interval) const {
    return seen_.contains(tile) && has(seen_.at(tile), interval);
  }

 private:
  void see(Value value, const Seen& seen) {
    const auto [known, is_new] = seen_.try_emplace(value, seen);
    const auto is_lost = [&](const ir::Interval& each) { return !has(seen, each); };
    has_changed_ |= is_new || std::erase_if(known->second, is_lost) > 0;
  }

  void pass(Value from, Value to) {
    if (seen_.contains(from)) see(to, seen_.at(from));
  }

  void visit(const ir::Region& region) {
    for (auto op = region.ops.rbegin(); op != region.ops.rend(); ++op) {
      if (op->kind == OpKind::If || op->kind == OpKind::For || op->kind == OpKind::Loop) {
        visit_control(*op);
      } else {
        visit_plain(*op);
      }
    }
  }

  void visit_control(const ir::Op& op) {
    for (const ir::Region& region : op.regions) {
      for (size_t k = 0; k < op.results.size(); ++k) pass(op.results[k], region.yields[k]);
      visit(region);
    }
    if (op.kind == OpKind::If) return;
    // An interval that is computed in the loop is another in the next trip.
    const ir::Region& body = op.regions[0];
    std::set<Value> inner(body.arguments.begin(), body.arguments.end());
    ir::for_each_op(
        body, [&](const ir::Op& each) { inner.insert(each.results.begin(), each.results.end()); });
    for (size_t k = 0; k < op.results.size(); ++k) {
      const Value carried = body.arguments[body.arguments.size() - body.yields.size() + k];
      pass(op.results[k], op.operands[k]);
      if (!seen_.contains(carried)) continue;
      Seen seen = seen_.at(carried);
      std::erase_if(seen, [&](const ir::Interval& each) {
        return inner.contains(each.first) || inner.contains(each.end);
      });
      see(body.yields[k], seen);
      see(op.operands[k], seen);
    }
  }

  void visit_plain(const ir::Op& op) {
    for (const ir::Region& region : op.regions) {
      for (const Value yield : region.yields) see(yield, {});
      visit(region);
    }
    const bool is_pure = ir::is_pure(op.kind) && op.results.size() == 1;
    if (is_pure && !seen_.contains(op.result()) && !program_.type_of(op.result()).is_scalar())
      return;
    size_t place = 0;
    ir::for_each_operand(op, [&](Value operand) {
      Seen seen;
      if (op.kind == OpKind::Store && place == 0) seen = op.as<ir::Access>().mask.intervals;
      if (is_pure && seen_.contains(op.result()) && !program_.type_of(operand).is_scalar()) {
        for (ir::Interval interval : seen_.at(op.result())) {
          interval.axis = source_axis(op, place, interval.axis);
          if (interval.axis != ir::kNoAxis) seen.push_back(interval);
        }
      }
      see(operand, seen);
      ++place;
    });
  }

  /// The axis of operand number `place` whose lanes reach only their like along the result's
  /// `axis`.
  int source_axis(const ir::Op& op, size_t place, int axis) const {
    if (ir::is_elementwise(op.kind) || (op.kind == OpKind::Pad && place == 0)) return axis;
    const ir::Shape& from = program_.type_of(op.operands[0]).shape;
    const ir::Shape& to = program_.type_of(op.result()).shape;
    switch (op.kind) {
      case OpKind::Broadcast: return from[axis] == to[axis] ? axis : ir::kNoAxis;
      case OpKind::Reshape: return ir::axis_after_reshape(to, from, axis);
      case OpKind::Permute: return static_cast<int>(op.as<ir::Permutation>().order[axis]);
      case OpKind::Reduce: return axis < op.as<ir::Fold>().axis ? axis : axis + 1;
      case OpKind::Dot: return place == 2 || std::cmp_equal(place, axis) ? axis : ir::kNoAxis;
      default: return ir::kNoAxis;
    }
  }

  const ir::Program& program_;
  std::map<Value, Seen> seen_;  ///< A value with no entry has not been seen at all.
  bool has_changed_ = true;
};

void drop(const Watcher& watcher, ir::Region& region) {
  for (ir::Op& op : region.ops) {
    for (ir::Region& inner : op.regions) drop(watcher, inner);
    if (op.kind != OpKind::Pad) continue;
    std::erase_if(op.as<ir::Padding>().mask.intervals,
                  [&](const ir::Interval& each) { return watcher.hides(op.result(), each); });
  }
}

}  // namespace

void drop_unseen_padding(ir::Program& program) { drop(Watcher(program), program.body); }

}  // namespace tilebound::gpu::matrix
