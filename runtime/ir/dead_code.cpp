#include "runtime/ir/dead_code.h"

#include <algorithm>
#include <unordered_set>

namespace tilebound::ir {
namespace {

bool is_control(OpKind kind) { return kind >= OpKind::If && kind <= OpKind::BlockLoop; }

bool has_effect(OpKind kind) { return !is_pure(kind) && !is_control(kind) && kind != OpKind::Load; }

/// The region argument that carries result 0.
size_t first_carried(const Op& op) { return op.kind == OpKind::For ? 1 : 0; }

/// Marks what the effects need, from a work list, so that each op is visited once.
class Liveness {
 public:
  explicit Liveness(const Program& program)
      : live_values_(program.types.size()), sources_(program.types.size()) {
    index(program.body, nullptr);
    for (const Value value : program.body.yields) need(value);
    for (const Tensor& tensor : program.tensors) {
      for (const Value length : tensor.lengths) need(length);
      for (const Value stride : tensor.strides) need(stride);
    }
    while (!pending_.empty()) {
      const Source source = sources_[pending_.back().id];
      pending_.pop_back();
      if (source.op == nullptr) continue;
      keep(*source.op);
      if (is_control(source.op->kind)) keep_result(*source.op, source.result);
    }
  }

  bool is_live(Value value) const { return live_values_[value.id]; }
  bool is_live(const Op& op) const { return live_ops_.contains(&op); }

 private:
  struct Source {
    const Op* op = nullptr;
    size_t result = 0;
  };

  /// Returns whether the region has an effect.
  bool index(const Region& region, const Op* owner) {
    if (owner != nullptr && (owner->kind == OpKind::For || owner->kind == OpKind::Loop)) {
      for (size_t k = 0; k < owner->results.size(); ++k) {
        sources_[region.arguments[first_carried(*owner) + k].id] = {owner, k};
      }
    }
    bool any_effect = false;
    for (const Op& op : region.ops) {
      for (size_t k = 0; k < op.results.size(); ++k) sources_[op.results[k].id] = {&op, k};
      bool effect = has_effect(op.kind);
      for (const Region& inner : op.regions) effect |= index(inner, &op);
      if (effect) keep(op);
      any_effect |= effect;
    }
    return any_effect;
  }

  void need(Value value) {
    if (!value || live_values_[value.id]) return;
    live_values_[value.id] = true;
    pending_.push_back(value);
  }

  void keep(const Op& op) {
    if (!live_ops_.insert(&op).second) return;
    const bool carries = op.kind == OpKind::For || op.kind == OpKind::Loop;
    if (!carries) {
      for_each_operand(op, [&](Value value) { need(value); });
    } else if (const auto* range = std::get_if<Range>(&op.attribute)) {
      for (const Value value : {range->start, range->stop, range->step, range->count}) need(value);
    }
    for (const Region& region : op.regions) {
      need(region.leave);
      if (is_control(op.kind)) continue;
      for (const Value value : region.yields) need(value);
    }
  }

  void keep_result(const Op& op, size_t k) {
    need(op.results[k]);
    for (const Region& region : op.regions) need(region.yields[k]);
    if (op.kind != OpKind::If) need(op.operands[k]);
  }

  std::vector<bool> live_values_;
  std::vector<Source> sources_;
  std::unordered_set<const Op*> live_ops_;
  std::vector<Value> pending_;
};

void drop_dead_results(Op& op, const Liveness& liveness) {
  const std::vector<Value> results = op.results;
  const auto drop = [&](std::vector<Value>& values, size_t first) {
    size_t kept = first;
    for (size_t k = 0; k < results.size(); ++k) {
      if (liveness.is_live(results[k])) values[kept++] = values[first + k];
    }
    values.resize(kept);
  };
  drop(op.results, 0);
  for (Region& region : op.regions) drop(region.yields, 0);
  if (op.kind == OpKind::If) return;
  drop(op.operands, 0);
  drop(op.regions[0].arguments, first_carried(op));
}

void sweep(Region& region, const Liveness& liveness) {
  std::vector<Op> kept;
  kept.reserve(region.ops.size());
  for (Op& op : region.ops) {
    if (!liveness.is_live(op)) continue;
    if (is_control(op.kind) && !op.results.empty()) drop_dead_results(op, liveness);
    for (Region& inner : op.regions) sweep(inner, liveness);
    kept.push_back(std::move(op));
  }
  region.ops = std::move(kept);
}

}  // namespace

void remove_dead_code(Program& program) { sweep(program.body, Liveness(program)); }

}  // namespace tilebound::ir
