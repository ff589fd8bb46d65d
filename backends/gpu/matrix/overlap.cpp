#include "backends/gpu/matrix/overlap.h"

#include <algorithm>

#include "runtime/ir/uses.h"

namespace tilebound::gpu::matrix {
namespace {

bool uses(const ir::Op& op, ir::Value value) {
  bool found = false;
  ir::for_each_operand(op, [&](ir::Value operand) { found |= operand == value; });
  return found;
}

/// Other scalars are computed at the start of the trip.
bool gives_late_scalar(const Dataflow& dataflow, const ir::Op& op) {
  return !op.results.empty() && dataflow.shape_of(op.result()).empty() &&
         !ir::is_elementwise(op.kind) && op.kind != ir::OpKind::Constant;
}

/// Its `b` stays in a stage of its own for a trip longer, so the ring needs another.
bool can_wait(const Pipeline& pipeline, const ir::Op& dot) {
  const ProductPlan& product = pipeline.products.at(&dot);
  const ir::Op* load = product.operands[1].load;
  const auto feed = std::ranges::find(pipeline.feeds, load, &Transfer::op);
  return product.operands[0].load == nullptr && feed->last_use == &dot && feed->stages > 1 &&
         pipeline.schedule.layouts.at(dot.result()) == product.layout;
}

/// The registers that the postponed product holds while the first has its own.
int64_t words_in_flight(const ProductShape& first, const ProductShape& last, int threads) {
  return (first.rows * first.columns + last.rows * last.columns +
          last.rows * last.depth * ir::bytes_of(last.element) / 4) /
         threads;
}

/// With a narrow `last` the work outweighs the products, and most of it is exponentials. Two wave
/// groups would fall into step there, and then leave that unit idle together.
const ir::Op* find_turn(const Dataflow& dataflow, const ir::Op* first, const ir::Op* last) {
  constexpr int64_t kMostColumns = 64;
  if (dataflow.shape_of(last->result())[1] > kMostColumns) return nullptr;
  const ir::Op* found = std::find_if(first, last, [&](const ir::Op& op) {
    return (op.kind == ir::OpKind::Exp || op.kind == ir::OpKind::Exp2) &&
           dataflow.is_held(op.result()) &&
           dataflow.shape_of(op.result()) == dataflow.shape_of(first->result());
  });
  return found != last ? found : nullptr;
}

/// The best deadline: the first fold after the work on the operand of `last`, or else `last`. Its
/// shuffles take long, and packing that operand fills their gaps, but must follow the deadline.
const ir::Op* find_tail(const Dataflow& dataflow, const ir::Op* first, const ir::Op* last) {
  const ir::Op* work = dataflow.definition(last->operands[0]);
  while (work->kind == ir::OpKind::Cast || work->kind == ir::OpKind::Pad)
    work = dataflow.definition(work->operands[0]);
  const auto is_work = [&](const ir::Op& op) { return &op == work; };
  return std::ranges::find(std::find_if(first, last, is_work), last, ir::OpKind::Reduce,
                           &ir::Op::kind);
}

/// If `op` multiplies f32 `sums` by a tile that is the same along each row, that tile.
ir::Value find_row_factor(const Dataflow& dataflow, const ir::Op& op, ir::Value sums) {
  if (op.kind != ir::OpKind::Mul || dataflow.dtype_of(sums) != ir::DType::F32) return {};
  const ir::Value factor = op.operands[op.operands[0] == sums ? 1 : 0];
  const ir::Op* repeat = dataflow.definition(factor);
  if (repeat->kind != ir::OpKind::Broadcast) return {};
  const ir::Shape& from = dataflow.shape_of(repeat->operands[0]);
  return from.empty() || from.back() == 1 ? factor : ir::Value{};
}

}  // namespace

std::optional<Overlap> find_overlap(const Dataflow& dataflow, const Pipeline& pipeline,
                                    const ir::Op& loop) {
  constexpr int64_t kMaxWordsInFlight = 176;
  const ir::Region& region = loop.regions[0];
  std::vector<const ir::Op*> dots;
  for (const ir::Op& op : region.ops) {
    if (!op.regions.empty() || op.kind == ir::OpKind::Check) return std::nullopt;
    if (op.kind != ir::OpKind::Dot) continue;
    const auto product = pipeline.products.find(&op);
    if (product == pipeline.products.end() || !product->second.is_group() ||
        product->second.stages_own_b() || ir::bits_of(product->second.shape.element) == 8) {
      return std::nullopt;
    }
    dots.push_back(&op);
  }
  if (dots.size() != 2 || !can_wait(pipeline, *dots[1])) return std::nullopt;
  if (words_in_flight(pipeline.products.at(dots[0]).shape, pipeline.products.at(dots[1]).shape,
                      pipeline.schedule.threads) > kMaxWordsInFlight) {
    return std::nullopt;
  }

  const ir::Value sums = dots[1]->result();
  std::map<ir::Value, int> counts = ir::count_uses(region);
  const size_t k = std::ranges::find(region.yields, sums) - region.yields.begin();
  if (k == region.yields.size() || counts[sums] != 1) return std::nullopt;
  const ir::Value carried = region.arguments[region.arguments.size() - region.yields.size() + k];
  const auto user =
      std::ranges::find_if(region.ops, [&](const ir::Op& op) { return uses(op, carried); });
  if (user == region.ops.end() || &*user <= dots[0]) return std::nullopt;
  const ir::Value addend = dots[1]->operands[2];
  const bool only_feeds_addend =
      counts[carried] == 1 && counts[addend] == 1 && dataflow.definition(addend) == &*user;
  const auto is_scalar = [&](ir::Value each) { return dataflow.shape_of(each).empty(); };
  const bool has_steady_trips =
      loop.kind == ir::OpKind::For && std::ranges::none_of(loop.results, is_scalar);
  // In a loop's only overlapped form, the vendor's compiler would add a wait to the rescaling.
  const ir::Value factor = only_feeds_addend && has_steady_trips
                               ? find_row_factor(dataflow, *user, carried)
                               : ir::Value{};
  const ir::Op* deadline =
      std::min(factor ? dots[1] : &*user, find_tail(dataflow, dots[0], dots[1]));
  const ir::Op* load = pipeline.products.at(dots[1]).operands[1].load;
  const bool can_move =
      pipeline.only_staged.contains(load->result()) &&
      std::ranges::count(pipeline.products.at(dots[0]).operands, load, &Staged::load) == 0 &&
      (load < deadline || std::none_of(
                              region.ops.data(), load,
                              [&](const ir::Op& op) { return gives_late_scalar(dataflow, op); }));
  return Overlap{dots[0],
                 dots[1],
                 deadline,
                 can_move ? load : nullptr,
                 find_turn(dataflow, dots[0], dots[1]),
                 carried,
                 loop.results[k],
                 factor ? &*user : nullptr,
                 factor,
                 has_steady_trips};
}

}  // namespace tilebound::gpu::matrix
