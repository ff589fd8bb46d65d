#include "backends/gpu/matrix/block_order.h"

#include <algorithm>

#include "backends/gpu/matrix/cluster.h"

namespace tilebound::gpu::matrix {

using ir::DType;
using ir::OpKind;

int choose_group(const Dataflow& dataflow, const ir::Op& block_loop, const Pipeline& pipeline) {
  constexpr int kGroup = 16;
  const std::vector<int>& order = pipeline.schedule.order;
  if (order.size() < 2) return 1;
  if (const int hint = block_loop.as<ir::Grid>().group; hint > 0) return hint;
  const auto has_own_operand = [&](int range, int other) {
    return std::ranges::any_of(pipeline.feeds, [&](const Transfer& feed) {
      unsigned coordinates = 0;
      for (const ir::AccessAxis& axis : feed.access().axes) {
        coordinates |= dataflow.coordinates_of(axis.bound.start);
      }
      return (coordinates >> range & 1U) != 0 && (coordinates >> other & 1U) == 0;
    });
  };
  return has_own_operand(order[0], order[1]) && has_own_operand(order[1], order[0]) ? kGroup : 1;
}

// Every other round deals the blocks out backwards. Where their work grows along a range, as under
// a causal mask, a hardware block that had a long one then gets a short one.
Register enter_next_block(ThreadBuilder& builder, Values& values, const ir::Op& block_loop,
                          const Pipeline& pipeline, int group, Register round) {
  const std::vector<int>& order = pipeline.schedule.order;
  const std::vector<ir::Range>& ranges = block_loop.as<ir::Grid>().ranges;
  const auto as_u64 = [&](Register value) { return builder.cast(value, DType::U64); };
  const auto times = [&](Register a, Register b) { return builder.binary(OpKind::Mul, a, b); };
  Registers counts;
  Register total = builder.constant(DType::U64, 1);
  for (const int k : order) {
    counts.push_back(as_u64(values.scalar(ranges[k].count)));
    total = times(total, counts.back());
  }

  const Register now = builder.copy({round})[0];
  builder.assign({round}, {builder.binary(OpKind::Add, now, 1)});
  const Register own = builder.pure(Code::BlockId, DType::I64, 0);
  const Register all = builder.pure(Code::BlockCount, DType::I64, 0);
  const Register is_forward = builder.binary(OpKind::Equal, builder.binary(OpKind::And, now, 1), 0);
  const Register mirrored = builder.sub(builder.binary(OpKind::Sub, all, 1), own);
  Register number = as_u64(builder.add(times(now, all), builder.select(is_forward, own, mirrored)));
  builder.leave_if(builder.binary(OpKind::LessEqual, total, number), Code::Break);

  /// Takes the lowest digit off `from`.
  const auto digit = [&](Register& from, Register base) {
    const Register whole = std::exchange(from, builder.binary(OpKind::FloorDiv, from, base));
    return builder.sub(whole, times(from, base));
  };
  const Register place_in_cluster = builder.binary(OpKind::Mod, number, pipeline.cluster);
  Register run_length = counts[0];  // Of the blocks that differ in the neighbours' range alone.
  Register place_in_run;
  Registers trips;
  if (group > 1) {
    Register plane = order.size() == 2 ? number : digit(number, times(counts[0], counts[1]));
    const Register height = builder.binary(OpKind::Min, counts[1], group);
    Register within = digit(plane, times(height, counts[0]));
    const Register first = times(plane, height);
    run_length = builder.binary(OpKind::Min, height, builder.sub(counts[1], first));
    place_in_run = digit(within, run_length);
    trips = {within, builder.add(first, place_in_run)};
  }
  while (trips.size() < order.size()) {
    trips.push_back(trips.size() + 1 == order.size() ? number
                                                     : digit(number, counts[trips.size()]));
  }
  for (size_t k = 0; k < order.size(); ++k) {
    const ir::Range& range = ranges[order[k]];
    const Register distance = times(builder.cast(trips[k], DType::I64), values.scalar(range.step));
    values.define(block_loop.regions[0].arguments[order[k]],
                  builder.add(values.scalar(range.start), distance));
  }
  if (pipeline.cluster == 1) return builder.boolean(false);
  if (!place_in_run) place_in_run = trips[0];
  const Register end =
      builder.binary(OpKind::Add, builder.sub(place_in_run, place_in_cluster), pipeline.cluster);
  return builder.both(
      builder.binary(OpKind::NotEqual, cluster_size(builder), 1),
      builder.both(builder.binary(OpKind::LessEqual, place_in_cluster, place_in_run),
                   builder.binary(OpKind::LessEqual, end, run_length)));
}

}  // namespace tilebound::gpu::matrix
