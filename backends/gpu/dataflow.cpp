#include "backends/gpu/dataflow.h"

#include <algorithm>
#include <bit>

namespace tilebound::gpu {
namespace {

/// The most ops in a formula, counted as a tree. It bounds what each use computes again.
constexpr int kMaxFormulaSize = 64;

/// That of which argument `k` of the op's region is the coordinate, or null.
const ir::Range* range_of(const ir::Op& op, size_t k) {
  if (op.kind == ir::OpKind::BlockLoop) return &op.as<ir::Grid>().ranges.at(k);
  return op.kind == ir::OpKind::For && k == 0 ? &op.as<ir::Range>() : nullptr;
}

/// Whether it gives an `Index` from others.
bool keeps_index(ir::OpKind kind) {
  using enum ir::OpKind;
  return kind == Constant || kind == Arange || kind == Add || kind == Sub || kind == Mul ||
         kind == Min || kind == Max || moves_lanes(kind);
}

}  // namespace

Dataflow::Dataflow(const ir::Program& program)
    : program_(program), facts_(program.types.size()), is_written_(program.tensors.size()) {
  for (const ir::Tensor& tensor : program.tensors) {
    for (const ir::Value length : tensor.lengths) facts_[length.id].is_index = true;
  }
  ir::for_each_op(program.body, [&](const ir::Op& op) { visit(op); });
  find_narrowed(program.body);
}

bool Dataflow::is_read_only(int tensor) const {
  return !is_written_[program_.tensors[tensor].storage];
}

std::optional<ir::Bits> Dataflow::constant_of(ir::Value value) const {
  const ir::Op* op = definition(value);
  while (op != nullptr && moves_lanes(op->kind)) op = definition(op->operands[0]);
  if (op == nullptr || op->kind != ir::OpKind::Constant) return std::nullopt;
  return op->as<ir::Literal>().bits;
}

ir::Value Dataflow::incremented_by(const ir::Op& op) const {
  if (op.kind != ir::OpKind::Add || dtype_of(op.result()) != ir::DType::F32) return {};
  for (const int k : {0, 1}) {
    if (constant_of(op.operands[k]) == std::bit_cast<uint32_t>(1.0F)) return op.operands[1 - k];
  }
  return {};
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
      if (const ir::Range* range = range_of(op, k))
        fact.is_index = is_index(range->start) && is_index(range->stop) && is_index(range->step);
    }
  }
  for (const ir::Value result : op.results) {
    Fact& fact = facts_[result.id];
    fact.definition = &op;
    fact.coordinates = coordinates;
    fact.is_index =
        keeps_index(op.kind) && dtype_of(result) == ir::DType::I64 &&
        std::ranges::all_of(op.operands, [&](ir::Value each) { return is_index(each); });
    if (!shape_of(result).empty()) fact.formula_size = formula_size(op);
  }
  if (op.kind == ir::OpKind::Store || op.kind == ir::OpKind::Atomic) {
    is_written_[program_.tensors[op.as<ir::Access>().tensor].storage] = true;
  }
}

/// Backward, so that all uses of a result are seen before its operands.
void Dataflow::find_narrowed(const ir::Region& region) {
  const auto keep_wide = [&](ir::Value value) { facts_[value.id].is_only_narrowed = false; };
  const auto keep_exact = [&](ir::Value value) { facts_[value.id].is_only_incremented = false; };
  std::ranges::for_each(region.yields, keep_wide);
  std::ranges::for_each(region.yields, keep_exact);
  for (auto op = region.ops.rbegin(); op != region.ops.rend(); ++op) {
    for (const ir::Region& inner : op->regions) find_narrowed(inner);
    const bool narrows = op->kind == ir::OpKind::Cast && ir::is_float(dtype_of(op->result())) &&
                         ir::bits_of(dtype_of(op->result())) <= 16;
    const bool passes = op->kind == ir::OpKind::Mul && is_only_narrowed(op->result());
    if (!narrows && !passes) ir::for_each_operand(*op, keep_wide);
    if (!incremented_by(*op) || !is_only_narrowed(op->result()))
      ir::for_each_operand(*op, keep_exact);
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
