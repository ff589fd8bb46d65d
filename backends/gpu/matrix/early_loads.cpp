#include "backends/gpu/matrix/early_loads.h"

#include <algorithm>
#include <set>

#include "backends/gpu/matrix/accumulation.h"
#include "backends/gpu/matrix/transfers.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;
using ir::Value;

constexpr int64_t kSpareWords = 64;
constexpr int64_t kMostSumWords = 144;

bool has_registers_to_spare(const Dataflow& dataflow, const ir::Op& block_loop, const ir::Op& dot,
                            const Target& target) {
  const int threads = computing_threads(dataflow, block_loop, target);
  if (!why_no_product(dataflow, dot, target, threads).empty()) return false;
  const ProductShape shape(dataflow, dot, target);
  return why_no_group_product(shape, target, threads).empty() && !is_f8(shape.element) &&
         shape.rows * shape.columns <= kMostSumWords * threads &&
         is_loaded(dataflow, dot.operands[0]) && is_loaded(dataflow, dot.operands[1]);
}

/// If it lies along the sums' rows, which four threads share.
int64_t words_of(const Dataflow& dataflow, const ir::Op& load) {
  const auto& access = load.as<ir::Access>();
  const int bytes = ir::bytes_of(dataflow.dtype_of(load.result()));
  return access.shape[0] / 4 * std::max(bytes, access.vector > 1 ? 2 : 4) / 4;
}

/// Adds the results of the loads that move ahead of `loop`, and of the scalars that place them.
void choose(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& loop,
            std::set<Value>& moved) {
  const std::vector<ir::Op>& ops = nesting.region(&loop)->ops;
  const std::span after(&loop + 1, ops.data() + ops.size());
  const auto is_transcendental = [&](const ir::Op& op) {
    return op.kind >= OpKind::Exp && op.kind <= OpKind::Erf && dataflow.is_held(op.result());
  };
  if (std::ranges::any_of(after, is_transcendental)) return;
  std::set<Value> late(loop.results.begin(), loop.results.end());
  std::set<Value> early;
  int64_t words = 0;
  for (const ir::Op& op : after) {
    if (op.kind == OpKind::Check) break;  // It may be what keeps a later load in bounds.
    bool can_move = true;
    ir::for_each_operand(op, [&](Value operand) { can_move &= !late.contains(operand); });
    if (op.kind == OpKind::Load) {
      can_move &= dataflow.shape_of(op.result()).size() == 1 &&
                  is_input(dataflow, nesting, op.as<ir::Access>()) &&
                  words + words_of(dataflow, op) <= kSpareWords;
      if (can_move) words += words_of(dataflow, op);
    } else {
      can_move &= ir::is_elementwise(op.kind) && dataflow.shape_of(op.result()).empty();
    }
    (can_move ? early : late).insert(op.results.begin(), op.results.end());
  }
  if (words > 0) moved.merge(early);
}

void move_up(ir::Region& region, const std::set<Value>& moved) {
  const auto moves = [&](const ir::Op& op) {
    return op.results.size() == 1 && moved.contains(op.result());
  };
  auto loop = region.ops.end();
  for (auto op = region.ops.begin(); op != region.ops.end(); ++op) {
    for (ir::Region& inner : op->regions) move_up(inner, moved);
    if (std::ranges::any_of(op->regions, ir::has_product)) loop = op;
  }
  std::stable_partition(loop, region.ops.end(), moves);
}

}  // namespace

void load_vectors_early(ir::Program& program, const Target& target) {
  if (!target.has_group_products) return;
  const Dataflow dataflow(program);
  std::set<Value> moved;
  for (const ir::Op& block_loop : program.body.ops) {
    if (block_loop.kind != OpKind::BlockLoop) continue;
    const Nesting nesting(block_loop.regions[0]);
    const std::vector<Accumulation> all = find_accumulations(nesting);
    if (all.size() == 1 && all[0].loop != all[0].dot &&
        has_registers_to_spare(dataflow, block_loop, *all[0].dot, target)) {
      choose(dataflow, nesting, *all[0].loop, moved);
    }
  }
  if (!moved.empty()) move_up(program.body, moved);
}

}  // namespace tilebound::gpu::matrix
