#include "backends/gpu/matrix/accumulation.h"

#include <algorithm>

#include "backends/gpu/matrix/stacking.h"
#include "backends/gpu/matrix/transfers.h"
#include "runtime/ir/uses.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;
using ir::Value;

/// Four threads share a row of the sums.
constexpr size_t kPartSlots = kPartColumns / 4;

/// Goes outward for as long as a loop carries the sums and nothing else uses them.
Accumulation find_accumulation(const Nesting& nesting, std::map<Value, int>& uses,
                               const ir::Op& dot) {
  Accumulation found{.dot = &dot, .loop = &dot, .first = dot.operands[2], .last = dot.result()};
  while (const ir::Op* loop = nesting.parent(found.loop)) {
    if (loop->kind == OpKind::If || uses[found.first] != 1 || uses[found.last] != 1) break;
    const ir::Region& region = loop->regions[0];
    const size_t place = std::ranges::find(region.yields, found.last) - region.yields.begin();
    const size_t counters = region.arguments.size() - region.yields.size();
    if (place == region.yields.size() || region.arguments[counters + place] != found.first) break;
    found.loop = loop;
    found.carried.push_back(std::exchange(found.first, loop->operands[place]));
    found.carried.push_back(std::exchange(found.last, loop->results[place]));
  }
  return found;
}

/// Whether the sums go lane by lane into drains, and those are all that the block does.
bool has_separate_columns(const Dataflow& dataflow, const Nesting& nesting,
                          const Pipeline& pipeline) {
  const Value sums = pipeline.accumulation->last;
  std::set<Value> from_sums = {sums};
  for (const ir::Op* op : nesting.ops()) {
    if (op->kind == OpKind::Store) {
      const auto drain = std::ranges::find(pipeline.drains, op, &Transfer::op);
      if (drain == pipeline.drains.end() || drain->panels.type.shape != dataflow.shape_of(sums))
        return false;
      continue;
    }
    if (op->kind == OpKind::Atomic || op->kind == OpKind::Print) return false;
    if (op->kind == OpKind::Load && !is_input(dataflow, nesting, op->as<ir::Access>()))
      return false;
    bool takes_sums = false;
    ir::for_each_operand(*op, [&](Value operand) { takes_sums |= from_sums.contains(operand); });
    if (!takes_sums) continue;
    const bool keeps_columns = op->kind == OpKind::Reshape &&
                               dataflow.shape_of(op->result()).back() == dataflow.shape_of(sums)[1];
    if (!ir::is_elementwise(op->kind) && op->kind != OpKind::Pad && !keeps_columns) return false;
    from_sums.insert(op->result());
  }
  return std::ranges::none_of(nesting.ops(), [&](const ir::Op* op) {
    return std::ranges::any_of(op->regions, [&](const ir::Region& region) {
      return std::ranges::any_of(region.yields,
                                 [&](Value each) { return from_sums.contains(each); });
    });
  });
}

/// Whether its columns start at the coordinate of `range`, and are cut off where that stops.
bool has_columns_along(const ir::Access& access, const ir::Op& block_loop, int range) {
  return std::ranges::any_of(access.axes, [&](const ir::AccessAxis& axis) {
    const ir::Bound& bound = axis.bound;
    return bound.lane_axis == std::ssize(access.shape) - 1 && bound.step == 1 &&
           bound.high == ir::Check::Lane && bound.start == block_loop.regions[0].arguments[range] &&
           bound.upper == block_loop.as<ir::Grid>().ranges[range].stop;
  });
}

}  // namespace

std::vector<Accumulation> find_accumulations(const Nesting& nesting) {
  std::map<Value, int> uses = ir::count_uses(nesting.body());
  std::vector<Accumulation> all;
  for (const ir::Op* op : nesting.ops()) {
    if (op->kind == OpKind::Dot) all.push_back(find_accumulation(nesting, uses, *op));
  }
  return all;
}

void plan_accumulation(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                       Pipeline& pipeline) {
  if (pipeline.products.size() != 1) return;
  const auto& [dot, product] = *pipeline.products.begin();
  if (!product.is_group() || is_f8(product.shape.element)) return;
  for (Accumulation& each : find_accumulations(nesting)) {
    if (each.dot == dot && each.loop != dot) pipeline.accumulation = std::move(each);
  }

  const auto [load, is_transposed] = product.operands[1];
  const int64_t columns = product.shape.columns;
  if (!pipeline.accumulation || pipeline.cluster > 2 || columns % kPartColumns != 0 ||
      columns == kPartColumns || !is_zero(dataflow, pipeline.accumulation->first) ||
      load == nullptr || load == product.operands[0].load || is_stacked(load->as<ir::Access>()) ||
      !pipeline.only_staged.contains(load->result()) ||
      !has_separate_columns(dataflow, nesting, pipeline)) {
    return;
  }
  pipeline.parts = static_cast<int>(columns / kPartColumns);
  std::ranges::find(pipeline.feeds, load, &Transfer::op)->parted_axis = is_transposed ? 0 : 1;
  for (Transfer& drain : pipeline.drains) drain.parted_axis = 1;
  pipeline.has_edge_parts = std::ranges::all_of(pipeline.drains, [&](const Transfer& drain) {
    return has_columns_along(drain.access(), block_loop, pipeline.schedule.order[0]);
  });
}

Accumulator::Accumulator(Block& block, Values& values, const Pipeline& pipeline, const Task& task)
    : block_(block),
      values_(values),
      plan_(*pipeline.accumulation),
      product_(pipeline.products.at(plan_.dot)),
      task_(task),
      sums_(block.builder.copy(values.tile(plan_.first, product_.layout).slots)) {}

size_t Accumulator::in_part(size_t slot) const {
  const auto row_slots = static_cast<size_t>(product_.shape.columns / 4);
  return slot / row_slots * row_slots + slot % row_slots % kPartSlots;
}

void Accumulator::add(const GroupProduct& product, const Operand& a, const PanelTile& b) {
  ThreadBuilder& builder = block_.builder;
  const auto* shared = std::get_if<PanelTile>(&a);
  const Registers words = shared ? Registers{} : builder.copy(product.words_of(std::get<Tile>(a)));
  const auto run = [&](const PanelTile& right, Registers sums, int64_t width) {
    product.start(shared, words, right, sums, 0, width);
    product.await(sums, words, 0);
  };
  const auto run_part = [&] {
    Registers own;
    for (size_t slot = 0; slot < sums_.size(); ++slot) {
      if (in_part(slot) == slot) own.push_back(sums_[slot]);
    }
    run({block_, b.panels(), b.address_from(1, task_.first_column)}, own, kPartColumns);
  };
  builder.branch(task_.is_part, run_part, [&] { run(b, sums_, product_.shape.columns); });
  // The loops still carry their own copy, which nothing needs.
  values_.define(plan_.dot->result(), values_.tile(plan_.dot->operands[2]));
}

void Accumulator::finish() {
  block_.builder.branch(task_.is_part, [&] {
    // Without an effect the branch would become a selection for each sum, in whole blocks too.
    block_.builder.emit({.code = Code::Barrier, .scope = Scope::Wave});
    for (size_t slot = 0; slot < sums_.size(); ++slot) {
      if (in_part(slot) != slot) block_.builder.assign({sums_[slot]}, {sums_[in_part(slot)]});
    }
  });
  values_.define(plan_.last, Tile{product_.layout, sums_});
}

}  // namespace tilebound::gpu::matrix
