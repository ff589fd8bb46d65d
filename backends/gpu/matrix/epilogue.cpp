#include "backends/gpu/matrix/epilogue.h"

#include <algorithm>

#include "backends/gpu/matrix/transfers.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;

bool has(const std::vector<Transfer>& transfers, const ir::Op* op) {
  return std::ranges::count(transfers, op, &Transfer::op) != 0;
}

/// What follows a product in a trip of its own loop is none.
void find_epilogues(const Nesting& nesting, Pipeline& pipeline) {
  std::map<const ir::Region*, const ir::Op*> last;
  for (const ir::Op* product : nesting.ops()) {
    if (!pipeline.products.contains(product)) continue;
    for (const ir::Op* op = product; op != nullptr; op = nesting.parent(op))
      last[nesting.region(op)] = op;
  }
  for (const auto& [region, op] : last) {
    if (!op->regions.empty() || nesting.outer_loop(op) == nullptr)
      pipeline.epilogues[op] = {op + 1, region->ops.data() + region->ops.size()};
  }
}

/// The storers load it as early as the end of the block before. So this block may write its tensor
/// only by `store`, and only once.
bool can_load_early(const Dataflow& dataflow, const Nesting& nesting, const ir::Access& load,
                    const ir::Op& store) {
  const std::vector<ir::Tensor>& tensors = dataflow.program().tensors;
  return std::ranges::none_of(nesting.ops(), [&](const ir::Op* op) {
    return (op->kind == OpKind::Store || op->kind == OpKind::Atomic) &&
           tensors[op->as<ir::Access>().tensor].storage == tensors[load.tensor].storage &&
           (op != &store || nesting.outer_loop(op) != nullptr);
  });
}

/// A wave must overwrite only what it has read itself, which in a rotated row may be any lane.
bool can_copy(const ir::Access& load, const Layout& layout, int wave_size) {
  const auto cuts_front = [&](const ir::Interval& each) {
    return each.axis == load.vector_axis && each.first;
  };
  const bool splits_rows =
      std::ranges::count(std::span(layout.threads).subspan(bits_for(wave_size)), load.vector_axis,
                         &LaneBit::axis) != 0;
  return layout.replica_mask() == 0 && std::ranges::none_of(load.mask.intervals, cuts_front) &&
         (load.align >= kChunkBytes || !splits_rows);
}

/// A load among `earlier` that can refill the stage of the drain `store`, or null.
const ir::Op* find_refill(const Dataflow& dataflow, const Nesting& nesting,
                          const Schedule& schedule, std::span<const ir::Op> earlier,
                          const ir::Op& store, int wave_size) {
  const auto& stored = store.as<ir::Access>();
  const Layout& layout = schedule.layouts.at(store.operands[0]);
  const auto found = std::ranges::find_if(earlier, [&](const ir::Op& op) {
    if (op.kind != OpKind::Load) return false;
    const auto& load = op.as<ir::Access>();
    return load.shape == stored.shape && load.vector_axis == stored.vector_axis &&
           ir::bits_of(dataflow.dtype_of(op.result())) ==
               ir::bits_of(dataflow.dtype_of(store.operands[0])) &&
           schedule.layouts.at(op.result()) == layout && can_copy(load, layout, wave_size) &&
           can_load_early(dataflow, nesting, load, store) &&
           why_no_transfer(dataflow, nesting, op).empty();
  });
  return found != earlier.end() ? &*found : nullptr;
}

}  // namespace

void plan_epilogues(const Dataflow& dataflow, const Nesting& nesting, const Target& target,
                    int64_t most_refills, Pipeline& pipeline) {
  find_epilogues(nesting, pipeline);
  for (const ir::Op* op : nesting.ops()) {
    if (!pipeline.epilogues.contains(op)) continue;
    // A refill comes after the drain before its own, so that all roles meet them in one order.
    const ir::Op* first = op + 1;
    for (const ir::Op& store : pipeline.epilogues.at(op)) {
      const bool has_drain_inside =
          std::ranges::any_of(pipeline.drains, [&](const Transfer& drain) {
            const ir::Op* holder = drain.op;
            while (holder != nullptr && holder != &store) holder = nesting.parent(holder);
            return holder != nullptr;
          });
      if (!has_drain_inside) continue;
      const std::span earlier(std::exchange(first, &store + 1), &store);
      if (!has(pipeline.drains, &store) || std::ssize(pipeline.refills) >= most_refills) continue;
      if (const ir::Op* load =
              find_refill(dataflow, nesting, pipeline.schedule, earlier, store, target.wave_size))
        pipeline.refills.emplace_back(transfer_of(dataflow, nesting, *load)).store = &store;
    }
  }
  pipeline.has_idle_barriers = std::ranges::all_of(nesting.ops(), [&](const ir::Op* op) {
    return !ir::is_access(op->kind) || is_input(dataflow, nesting, op->as<ir::Access>()) ||
           has(pipeline.drains, op) || has(pipeline.refills, op);
  });
}

}  // namespace tilebound::gpu::matrix
