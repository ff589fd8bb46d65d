#include "backends/gpu/schedule.h"

#include <algorithm>

namespace tilebound::gpu {
namespace {

using ir::OpKind;

/// A tile this small stays in one thread.
constexpr int64_t kMaxLanesOfOneThread = 4;
/// Hardware blocks of this size fill a multiprocessor, which takes few blocks at a time.
constexpr int kGroupThreads = 128;
/// A wider wave takes no more, since each test of its lanes fills more of its scalar registers.
constexpr int64_t kReducedLanesOfWave = 1024;
/// A scan holds several values for each lane, and exchanges each with other threads.
constexpr int64_t kMostScannedLanesOfThread = 16;

/// What the body of a block loop asks of its threads.
struct Demand {
  int64_t lanes = 1;  ///< Of the largest tile.
  Location location;
  int64_t lanes_per_thread = 1;
  bool has_shared_tensor = false;
};

/// A thread needs several loads in flight, and work to set against what it pays once for each
/// fold or product. Past that, more threads hide more latency.
int64_t lanes_per_thread_for(const Dataflow& dataflow, const ir::Op& op, const Target& target) {
  if (op.kind == OpKind::Dot || op.kind == OpKind::Reduce) {
    const int registers = dataflow.dtype_of(op.result()) == ir::DType::F64 ? 2 : 1;
    if (op.kind == OpKind::Reduce) return kReducedLanesOfWave / target.wave_size / registers;
    // The compilers of the other targets keep more of the operands in registers beside the sums.
    return target.has_roles ? 64 : 32 / registers;
  }
  if (op.kind == OpKind::Permute && dataflow.is_held(op.result())) return 16;
  if (!ir::is_access(op.kind) || op.as<ir::Access>().shape.empty()) return 1;
  const ir::DType dtype = dataflow.program().tensors[op.as<ir::Access>().tensor].dtype;
  if (ir::is_packed(dtype)) return 2 * kVectorBytes;
  return std::clamp(2 * kVectorBytes / ir::bytes_of(dtype), 4, 16);
}

Demand measure_demand(const Dataflow& dataflow, const ir::Region& body, const Target& target) {
  Demand demand;
  bool has_scan = false;
  ir::for_each_op(body, [&](const ir::Op& op) {
    const auto weigh = [&](ir::Value value) {
      const int64_t lanes = ir::lane_count(dataflow.shape_of(value));
      if (lanes <= demand.lanes) return;
      demand.lanes = lanes;
      demand.location = op.location;
    };
    std::ranges::for_each(op.operands, weigh);
    std::ranges::for_each(op.results, weigh);
    if (ir::is_access(op.kind)) {
      const ir::Tensor& tensor = dataflow.program().tensors[op.as<ir::Access>().tensor];
      demand.has_shared_tensor |= tensor.kind == ir::Tensor::Kind::Shared;
    }
    demand.lanes_per_thread =
        std::max(demand.lanes_per_thread, lanes_per_thread_for(dataflow, op, target));
    has_scan |= op.kind == OpKind::Scan;
  });
  if (has_scan)
    demand.lanes_per_thread = std::min(demand.lanes_per_thread, kMostScannedLanesOfThread);
  return demand;
}

int choose_threads(const Demand& demand, int hint, const Target& target) {
  if (demand.lanes > kMaxLanesPerThread * target.max_threads) {
    throw Error(ErrorCode::Limit, "a tile has {} lanes, and a block on this GPU holds at most {}",
                demand.lanes, kMaxLanesPerThread * target.max_threads)
        .at(demand.location)
        .with_fix("loop over smaller tiles");
  }
  const bool is_tiny = demand.lanes <= (hint == 0 ? kMaxLanesOfOneThread : 1);
  if (is_tiny && !demand.has_shared_tensor) return 1;
  const auto threads_at = [&](int64_t lanes_per_thread) {
    return int64_t{1} << bits_for((demand.lanes - 1) / lanes_per_thread + 1);
  };
  // The most threads leave each too few registers, and have the slowest barriers.
  const int64_t wanted =
      hint > 0 ? int64_t{1} << bits_for(hint)
               : std::min<int64_t>(threads_at(demand.lanes_per_thread), target.max_threads / 2);
  return static_cast<int>(std::clamp<int64_t>(std::max(wanted, threads_at(kMaxLanesPerThread)),
                                              target.wave_size, target.max_threads));
}

/// The coordinates that move the first store along consecutive elements.
unsigned coordinates_along_stores(const Dataflow& dataflow, const ir::Region& body) {
  unsigned coordinates = 0;
  ir::for_each_op(body, [&](const ir::Op& op) {
    if (op.kind != OpKind::Store || coordinates != 0) return;
    for (const ir::AccessAxis& axis : op.as<ir::Access>().axes) {
      const ir::Op* stride = dataflow.definition(axis.stride);
      if (stride && stride->kind == OpKind::Constant && stride->as<ir::Literal>().bits == 1) {
        coordinates |= dataflow.coordinates_of(axis.bound.start);
      }
    }
  });
  return coordinates;
}

}  // namespace

// Blocks that run together should write neighbouring bytes: the cache then joins their halves of
// a line, where memory would have to read the line to change a part of it.
std::vector<int> choose_order(const Dataflow& dataflow, const ir::Op& block_loop) {
  std::vector<int> order;
  for (size_t k = block_loop.as<ir::Grid>().ranges.size(); k-- > 0;) {
    order.push_back(static_cast<int>(k));
  }
  const unsigned along_stores = coordinates_along_stores(dataflow, block_loop.regions[0]);
  std::ranges::stable_partition(order, [&](int k) { return (along_stores >> k & 1U) != 0; });
  return order;
}

Schedule make_schedule(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target) {
  const ir::Region& body = block_loop.regions[0];
  Schedule schedule;
  schedule.threads = choose_threads(measure_demand(dataflow, body, target),
                                    block_loop.as<ir::Grid>().threads, target);
  if (schedule.threads <= target.wave_size) {
    schedule.blocks_per_group = kGroupThreads / schedule.threads;
  }
  schedule.order = choose_order(dataflow, block_loop);
  assign_layouts(dataflow, body, target, schedule);
  return schedule;
}

bool is_long_row(const ir::Access& access, const ir::Tensor& tensor) {
  constexpr int64_t kLeastBytes = 1024;  // Or half bytes.
  const int axis = access.vector_axis;
  const int bytes = ir::bytes_of(tensor.dtype);
  return tensor.kind != ir::Tensor::Kind::Shared && bytes <= 4 && axis != ir::kNoAxis &&
         axis == single_row_axis(access.shape) && access.shape[axis] * bytes >= kLeastBytes;
}

bool is_stored_by_address(const Dataflow& dataflow, const ir::Op& op) {
  constexpr int kWordLanes = 8;
  constexpr int64_t kShortestRow = 64;
  constexpr int64_t kMostLanes = 32768;  // They take room in shared memory.
  const auto& access = op.as<ir::Access>();
  const ir::Tensor& tensor = dataflow.program().tensors[access.tensor];
  const auto is_gathered = [&](const ir::AccessAxis& axis) {
    return !dataflow.shape_of(axis.bound.start).empty();
  };
  return op.kind == OpKind::Store && ir::is_packed(tensor.dtype) &&
         tensor.kind != ir::Tensor::Kind::Shared && access.placement == ir::Placement{} &&
         !access.mask.lanes && access.vector_axis != ir::kNoAxis && access.vector < kWordLanes &&
         access.shape[access.vector_axis] >= kShortestRow &&
         ir::lane_count(access.shape) <= kMostLanes &&
         std::ranges::none_of(access.axes, is_gathered);
}

}  // namespace tilebound::gpu
