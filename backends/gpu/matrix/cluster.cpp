#include "backends/gpu/matrix/cluster.h"

#include <algorithm>

#include "backends/gpu/matrix/block_order.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;

bool can_share(const Dataflow& dataflow, const Nesting& nesting, const Transfer& feed, int range) {
  const ir::Region& body = nesting.body();
  if (feed.map_axes.empty() || feed.is_touched_by_threads) return false;
  if (scalars_behind(dataflow, nesting, feed.op).contains(body.arguments[range])) return false;
  const std::set<ir::Value> control = scalars_behind(dataflow, nesting, nesting.parent(feed.op));
  return std::ranges::none_of(body.arguments,
                              [&](ir::Value coordinate) { return control.contains(coordinate); });
}

}  // namespace

std::string plan_cluster(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                         const Target& target, int group, Pipeline& pipeline) {
  const auto& grid = block_loop.as<ir::Grid>();
  const int size = wanted_cluster(grid);
  if (size <= 1) return {};
  if (size > target.max_cluster) return "this target has no clusters";
  if (std::ranges::count(nesting.ops(), OpKind::Check, &ir::Op::kind) != 0) {
    return "a `check` could stop one block while the others wait for it";
  }
  const auto shared_bytes = [&](int range) {
    int64_t bytes = 0;
    for (const Transfer& feed : pipeline.feeds)
      bytes += can_share(dataflow, nesting, feed, range) ? feed.panels.bytes() : 0;
    return bytes;
  };
  std::vector<int>& order = pipeline.schedule.order;
  if (group > 1 && shared_bytes(order[0]) > shared_bytes(order[1])) std::swap(order[0], order[1]);
  const int range = neighbours_range(pipeline, group);
  for (Transfer& feed : pipeline.feeds) {
    if (!can_share(dataflow, nesting, feed, range)) continue;
    feed.sharers = pipeline.cluster = size;
  }
  if (pipeline.cluster > 1) return {};
  return fmt::format(
      "no tile that goes from the copy engine straight to wgmma, equally often in every block, is "
      "the same for neighbours in `{}`",
      grid.ranges[range].name);
}

Register cluster_size(ThreadBuilder& builder) {
  return builder.pure(Code::ClusterSize, ir::DType::I32, 0);
}

// The vendor's compiler would repeat a division by the launch's size in every trip.
Register cluster_rank(ThreadBuilder& builder, int planned_size) {
  const Register id = builder.cast(builder.pure(Code::BlockId, ir::DType::I64, 0), ir::DType::U32);
  return builder.cast(builder.binary(OpKind::Mod, id, planned_size), ir::DType::I32);
}

}  // namespace tilebound::gpu::matrix
