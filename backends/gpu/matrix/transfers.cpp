#include "backends/gpu/matrix/transfers.h"

#include <algorithm>

#include "backends/gpu/matrix/stacking.h"
#include "backends/gpu/recipe.h"
#include "runtime/ir/uses.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;

const ir::Tensor& tensor_of(const Dataflow& dataflow, const ir::Access& access) {
  return dataflow.program().tensors[access.tensor];
}

/// Whether `store` puts only zeros from `end` on along `axis`: it copies a load that ends there.
bool stores_zeros_from(const Dataflow& dataflow, const ir::Op& store, size_t axis, ir::Value end) {
  if (store.kind != OpKind::Store || store.as<ir::Access>().offset) return false;
  const ir::Op* source = dataflow.definition(store.operands[0]);
  if (source == nullptr || source->kind != OpKind::Load) return false;
  const ir::Bound& to = store.as<ir::Access>().axes[axis].bound;
  return std::ranges::any_of(source->as<ir::Access>().axes, [&](const ir::AccessAxis& each) {
    const ir::Bound& from = each.bound;
    return from.start == to.start && from.lane_axis == to.lane_axis && from.step == to.step &&
           from.upper == end;
  });
}

/// Whether the tensor ends at `end` along `axis`, or has only zeros from there on.
bool is_blank_from(const Dataflow& dataflow, const ir::Tensor& tensor, size_t axis, ir::Value end) {
  if (end == tensor.lengths[axis]) return true;
  bool is_blank = tensor.kind == ir::Tensor::Kind::Scratch && !tensor.starts_as_zeros;
  ir::for_each_op(dataflow.program().body, [&](const ir::Op& op) {
    if (!is_blank || !ir::is_access(op.kind) || op.kind == OpKind::Load) return;
    if (tensor_of(dataflow, op.as<ir::Access>()).storage == tensor.storage)
      is_blank = stores_zeros_from(dataflow, op, axis, end);
  });
  return is_blank;
}

/// A matrix with consecutive rows may take several boxes, and any other tile is a single one.
bool engine_steps(const ir::Access& access, const ir::Bound& bound) {
  if (bound.lane_axis == access.vector_axis) return bound.step == 1;
  if (bound.step == 1 && !is_stacked(access)) return true;
  return bound.step >= 1 && bound.step <= kMaxBoxStep &&
         access.shape[bound.lane_axis] * bound.step <= kMaxBoxSpan;
}

}  // namespace

std::string why_no_transfer(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& op) {
  const auto& access = op.as<ir::Access>();
  const ir::Tensor& tensor = tensor_of(dataflow, access);
  if (tensor.kind == ir::Tensor::Kind::Shared) return "the tensor is in shared memory";
  if (access.vector_axis == ir::kNoAxis) return "no axis is known to be consecutive";
  if (const auto [type, inner_axis] = panels_of(access, tensor.dtype);
      !Panels::can_hold(type, inner_axis)) {
    return fmt::format("it is no matrix in multiples of 8 rows of {} bytes", kProductBytes);
  }
  if (!slice(dataflow, nesting, {&op})) {
    return "its place, its mask, or a branch or check round it depends on a tile or a written "
           "value";
  }
  return {};
}

std::string why_no_feed(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& load) {
  const auto& access = load.as<ir::Access>();
  if (std::string why = why_no_transfer(dataflow, nesting, load); !why.empty()) return why;
  if (!is_input(dataflow, nesting, access)) return "this block loop writes the tensor";
  if (access.align < kChunkBytes) {
    return fmt::format("its rows are only known to be aligned to {} bytes", access.align);
  }
  const int bits = ir::bits_of(tensor_of(dataflow, access).dtype);
  const auto cuts = [&](const ir::Interval& interval) {
    return interval.axis == access.vector_axis &&
           interval.multiple * bits % (interval.first ? 8 * kChunkBytes : 8) != 0;
  };
  if (std::ranges::any_of(access.mask.intervals, cuts)) {
    return "an edge may cut off the front of a vector, or half a byte";
  }
  return {};
}

std::string why_no_drain(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& store) {
  // The storers lag behind, so nothing in the block may depend on their having finished.
  const ir::Op* loop = nesting.outer_loop(&store);
  const std::vector<const ir::Op*>& ops = nesting.ops();
  // One tile still follows another, since all of them have left the one stage before it is filled.
  const int storage = tensor_of(dataflow, store.as<ir::Access>()).storage;
  const auto meets = [&](const ir::Op* op) {
    return op != &store && ir::is_access(op->kind) &&
           tensor_of(dataflow, op->as<ir::Access>()).storage == storage;
  };
  if (std::ranges::any_of(ops, meets) &&
      std::any_of(std::ranges::find(ops, loop != nullptr ? loop : &store), ops.end(),
                  [](const ir::Op* op) { return op->kind == OpKind::Barrier; })) {
    return "a later access may have to wait for it";
  }
  return why_no_transfer(dataflow, nesting, store);
}

bool wants_drain(const Dataflow& dataflow, const Schedule& schedule, const ir::Op& store) {
  constexpr int64_t kLeastLanes = 1024;
  const auto& access = store.as<ir::Access>();
  if (access.shape.size() != 2 && !is_stacked(access)) return false;
  if (ir::lane_count(access.shape) < kLeastLanes) return false;
  if (!dataflow.is_held(store.operands[0]) || ir::is_packed(tensor_of(dataflow, access).dtype))
    return false;
  const int64_t run = schedule.layouts.at(store.operands[0]).run(access.vector_axis);
  return access.align < kChunkBytes ||
         run * ir::bytes_of(tensor_of(dataflow, access).dtype) < kChunkBytes;
}

std::vector<int> tensor_map_axes(const Dataflow& dataflow, const ir::Access& access) {
  constexpr size_t kMaxAxes = 5;
  const ir::Tensor& tensor = tensor_of(dataflow, access);
  if (access.offset || access.axes.size() > kMaxAxes) return {};
  std::vector<int> lane_axes = {access.vector_axis};
  for (int each = static_cast<int>(access.shape.size()); each-- > 0;) {
    if (each != access.vector_axis) lane_axes.push_back(each);
  }
  lane_axes.push_back(ir::kNoAxis);
  std::vector<int> axes;
  for (const int lane_axis : lane_axes) {
    const size_t before = axes.size();
    for (int axis = tensor.rank(); axis-- > 0;) {
      const ir::Bound& bound = access.axes[axis].bound;
      if (bound.lane_axis != lane_axis) continue;
      if (lane_axis != ir::kNoAxis && !engine_steps(access, bound)) return {};
      axes.push_back(axis);
    }
    if (lane_axis != ir::kNoAxis && axes.size() != before + 1) return {};
  }
  return dataflow.constant_of(tensor.strides[axes[0]]) == 1U ? axes : std::vector<int>{};
}

bool engine_clips(const Dataflow& dataflow, const ir::Access& access, int axis) {
  if (!access.inherited.empty()) return false;
  for (size_t k = 0; k < access.axes.size(); ++k) {
    const ir::Bound& bound = access.axes[k].bound;
    if (bound.lane_axis != axis) continue;
    if (bound.low != ir::Check::Proven && !is_zero(dataflow, bound.lower)) return false;
    if (bound.high != ir::Check::Proven &&
        !is_blank_from(dataflow, tensor_of(dataflow, access), k, bound.upper)) {
      return false;
    }
  }
  return true;
}

bool pads_nothing(const Dataflow& dataflow, const ir::Op& pad, const ir::Op& load,
                  bool is_transposed) {
  const ir::Mask& mask = pad.as<ir::Padding>().mask;
  const ir::Mask& loaded = load.as<ir::Access>().mask;
  if (!is_zero(dataflow, pad.operands[1]) || mask.lanes) return false;
  if (dataflow.shape_of(pad.result()).size() != dataflow.shape_of(load.result()).size())
    return false;
  if (mask.guard && mask.guard != loaded.guard) return false;
  return std::ranges::all_of(mask.intervals, [&](const ir::Interval& interval) {
    return std::ranges::any_of(loaded.intervals, [&](const ir::Interval& own) {
      return (own.axis == interval.axis) != is_transposed &&
             (!interval.first || interval.first == own.first) &&
             (!interval.end || interval.end == own.end);
    });
  });
}

bool is_idle(const Dataflow& dataflow, const ir::Op& pad) {
  if (!dataflow.is_held(pad.operands[0])) return false;
  const ir::Op* source = dataflow.definition(pad.operands[0]);
  const bool is_matrix = dataflow.shape_of(pad.result()).size() == 2;
  bool is_transposed = false;
  for (; is_matrix && source->kind == OpKind::Permute;
       source = dataflow.definition(source->operands[0])) {
    is_transposed ^= source->as<ir::Permutation>().order[0] == 1;
  }
  return source->kind == OpKind::Load && pads_nothing(dataflow, pad, *source, is_transposed);
}

bool is_loaded(const Dataflow& dataflow, ir::Value tile) {
  return ir::load_behind(dataflow, tile) != nullptr;
}

bool is_zero(const Dataflow& dataflow, ir::Value value) {
  return dataflow.constant_of(value) == 0U;
}

}  // namespace tilebound::gpu::matrix
