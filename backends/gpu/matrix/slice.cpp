#include "backends/gpu/matrix/slice.h"

#include <algorithm>

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;
using ir::Value;

size_t first_carried(const ir::Op& op) { return op.kind == OpKind::For ? 1 : 0; }

class Slicer {
 public:
  Slicer(const Dataflow& dataflow, const Nesting& nesting)
      : dataflow_(dataflow), nesting_(nesting) {}

  void keep(const ir::Op* op) {
    for (; op != nullptr && kept_.insert(op).second; op = nesting_.parent(op)) {
      if (op->kind == OpKind::Check || op->kind == OpKind::If) {
        pending_.push_back(op->operands[0]);
        continue;
      }
      if (!op->regions.empty()) pending_.push_back(op->regions[0].leave);
      const bool has_data = op->kind == OpKind::Store || !op->regions.empty();
      ir::for_each_operand(
          ir::Op{op->kind, has_data ? std::vector<Value>{} : op->operands, {}, op->attribute},
          [&](Value operand) { pending_.push_back(operand); });
    }
  }

  /// Returns false if the kept ops need what the slice cannot have.
  bool close() {
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      if (!value || !needed_.insert(value).second) continue;
      const ir::Op* op = dataflow_.definition(value);
      if (!nesting_.contains(op)) continue;
      if (!dataflow_.shape_of(value).empty() || op->kind == OpKind::Atomic) return false;
      if (op->kind == OpKind::Load && !is_input(dataflow_, nesting_, op->as<ir::Access>())) {
        return false;
      }
      keep(op);
      if (!op->regions.empty()) need_carried(*op, value);
    }
    return true;
  }

  const std::set<Value>& needed() const { return needed_; }

  ir::Region copy(const ir::Region& region) const {
    ir::Region result{.arguments = region.arguments, .leave = region.leave};
    for (const ir::Op& op : region.ops) {
      if (!kept_.contains(&op)) continue;
      result.ops.push_back(op.regions.empty() ? op : copy_nest(op));
    }
    return result;
  }

 private:
  /// `value` is a result of `op`, or an argument of its region.
  void need_carried(const ir::Op& op, Value value) {
    const bool is_loop = op.kind != OpKind::If;
    for (size_t k = 0; k < op.results.size(); ++k) {
      const bool is_argument = is_loop && op.regions[0].arguments[k + first_carried(op)] == value;
      if (op.results[k] != value && !is_argument) continue;
      pending_.push_back(op.results[k]);
      if (is_loop) pending_.push_back(op.operands[k]);
      for (const ir::Region& region : op.regions) pending_.push_back(region.yields[k]);
    }
  }

  ir::Op copy_nest(const ir::Op& op) const {
    const bool is_loop = op.kind != OpKind::If;
    ir::Op result{.kind = op.kind, .attribute = op.attribute, .location = op.location};
    if (!is_loop) result.operands = op.operands;
    for (const ir::Region& region : op.regions) {
      result.regions.push_back(copy(region));
      result.regions.back().arguments.resize(first_carried(op));
    }
    for (size_t k = 0; k < op.results.size(); ++k) {
      if (!needed_.contains(op.results[k])) continue;
      result.results.push_back(op.results[k]);
      for (size_t r = 0; r < op.regions.size(); ++r) {
        result.regions[r].yields.push_back(op.regions[r].yields[k]);
      }
      if (!is_loop) continue;
      result.operands.push_back(op.operands[k]);
      result.regions[0].arguments.push_back(op.regions[0].arguments[k + first_carried(op)]);
    }
    return result;
  }

  const Dataflow& dataflow_;
  const Nesting& nesting_;
  std::set<const ir::Op*> kept_;
  std::set<Value> needed_;
  std::vector<Value> pending_;
};

}  // namespace

Nesting::Nesting(const ir::Region& body) : body_(body) { visit(nullptr, body); }

void Nesting::visit(const ir::Op* parent, const ir::Region& region) {
  for (const ir::Op& op : region.ops) {
    ops_.push_back(&op);
    places_.emplace(&op, Place{parent, &region});
    for (const ir::Region& inner : op.regions) visit(&op, inner);
  }
}

const ir::Op* Nesting::outer_loop(const ir::Op* op) const {
  const ir::Op* loop = nullptr;
  while ((op = parent(op)) != nullptr) {
    if (op->kind != OpKind::If) loop = op;
  }
  return loop;
}

bool is_input(const Dataflow& dataflow, const Nesting& nesting, const ir::Access& access) {
  const std::vector<ir::Tensor>& tensors = dataflow.program().tensors;
  if (tensors[access.tensor].kind == ir::Tensor::Kind::Shared) return false;
  return dataflow.is_read_only(access.tensor) ||
         std::ranges::none_of(nesting.ops(), [&](const ir::Op* op) {
           return (op->kind == OpKind::Store || op->kind == OpKind::Atomic) &&
                  tensors[op->as<ir::Access>().tensor].storage == tensors[access.tensor].storage;
         });
}

std::optional<ir::Region> slice(const Dataflow& dataflow, const Nesting& nesting,
                                const std::vector<const ir::Op*>& accesses) {
  Slicer slicer(dataflow, nesting);
  for (const ir::Op* op : nesting.ops()) {
    if (op->kind == OpKind::Check) slicer.keep(op);
  }
  for (const ir::Op* access : accesses) slicer.keep(access);
  if (!slicer.close()) return std::nullopt;
  return slicer.copy(nesting.body());
}

std::set<Value> scalars_behind(const Dataflow& dataflow, const Nesting& nesting, const ir::Op* op) {
  Slicer slicer(dataflow, nesting);
  slicer.keep(op);
  ensure(slicer.close(), "an op has no slice");
  return slicer.needed();
}

}  // namespace tilebound::gpu::matrix
