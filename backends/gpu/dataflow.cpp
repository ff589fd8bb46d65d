#include "backends/gpu/dataflow.h"

namespace tilebound::gpu {
namespace {

/// The most ops in a formula, counted as a tree. It bounds what each use computes again.
constexpr int kMaxFormulaSize = 64;

}  // namespace

Dataflow::Dataflow(const ir::Program& program)
    : program_(program), facts_(program.types.size()), is_written_(program.tensors.size()) {
  ir::for_each_op(program.body, [&](const ir::Op& op) { visit(op); });
  find_narrowed(program.body);
}

bool Dataflow::is_read_only(int tensor) const {
  return !is_written_[program_.tensors[tensor].storage];
}

void Dataflow::visit(const ir::Op& op) {
  unsigned coordinates = 0;
  const auto use = [&](ir::Value value) {
    Fact& fact = facts_[value.id];
    fact.is_used = true;
    coordinates |= fact.coordinates;
  };
  ir::for_each_operand(op, use);
  for (const ir::Region& region : op.regions) {
    for (const ir::Value yield : region.yields) use(yield);
    use(region.leave);
    for (size_t k = 0; k < region.arguments.size(); ++k) {
      Fact& fact = facts_[region.arguments[k].id];
      fact.definition = &op;
      fact.coordinates = op.kind == ir::OpKind::BlockLoop ? 1U << k : coordinates;
    }
  }
  for (const ir::Value result : op.results) {
    Fact& fact = facts_[result.id];
    fact.definition = &op;
    fact.coordinates = coordinates;
    if (!shape_of(result).empty()) fact.formula_size = formula_size(op);
  }
  if (op.kind == ir::OpKind::Store || op.kind == ir::OpKind::Atomic) {
    is_written_[program_.tensors[op.as<ir::Access>().tensor].storage] = true;
  }
}

/// Backward, so that all uses of a result are seen before its operands.
void Dataflow::find_narrowed(const ir::Region& region) {
  const auto keep_wide = [&](ir::Value value) { facts_[value.id].is_only_narrowed = false; };
  for (const ir::Value yield : region.yields) keep_wide(yield);
  for (auto op = region.ops.rbegin(); op != region.ops.rend(); ++op) {
    for (const ir::Region& inner : op->regions) find_narrowed(inner);
    const bool narrows = op->kind == ir::OpKind::Cast && ir::is_float(dtype_of(op->result())) &&
                         ir::bits_of(dtype_of(op->result())) <= 16;
    const bool passes = op->kind == ir::OpKind::Mul && is_only_narrowed(op->result());
    if (!narrows && !passes) ir::for_each_operand(*op, keep_wide);
  }
}

int Dataflow::formula_size(const ir::Op& op) const {
  if (op.kind != ir::OpKind::Arange && !ir::is_elementwise(op.kind) && !moves_lanes(op.kind)) {
    return 0;
  }
  int size = 1;
  for (const ir::Value operand : op.operands) {
    if (is_held(operand)) return 0;
    size += facts_[operand.id].formula_size;
  }
  return size <= kMaxFormulaSize ? size : 0;
}

}  // namespace tilebound::gpu
