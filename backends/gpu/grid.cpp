#include "backends/gpu/grid.h"

namespace tilebound::gpu {

using ir::DType;
using ir::OpKind;

// Each range has a hardware axis of its own while there are enough, and then no block divides.
// Blocks that share a hardware block all lie along one axis, or a short range would leave most of
// it idle.
void enter_block(Block& block, Values& values, const ir::Op& block_loop, const Schedule& schedule,
                 int64_t shared_stride, Recipe& recipe) {
  ThreadBuilder& builder = block.builder;
  const std::vector<ir::Range>& ranges = block_loop.as<ir::Grid>().ranges;
  const bool is_grouped = schedule.blocks_per_group > 1;
  std::array<std::vector<int>, 3> ranges_on;
  for (size_t k = 0; k < schedule.order.size(); ++k) {
    ranges_on[is_grouped ? 0 : std::min<size_t>(k, 2)].push_back(schedule.order[k]);
  }

  const Register thread =
      builder.bounded(builder.pure(Code::ThreadId, DType::I32, 0), 0, recipe.threads - 1);
  const Register place =
      is_grouped ? builder.binary(OpKind::FloorDiv, thread, block.threads) : builder.i32(0);
  block.thread = is_grouped ? builder.binary(OpKind::Mod, thread, block.threads) : thread;
  block.shared_base = builder.binary(OpKind::Mul, place, shared_stride);

  for (size_t axis = 0; axis < ranges_on.size(); ++axis) {
    Register number = builder.pure(Code::BlockId, DType::I64, static_cast<int64_t>(axis));
    number = builder.add(builder.binary(OpKind::Mul, number, schedule.blocks_per_group),
                         builder.cast(place, DType::I64));
    number = builder.cast(number, DType::U64);
    for (const int k : ranges_on[axis]) {
      const ir::Range& range = ranges[k];
      recipe.counts[axis].push_back(values.slot_of(range.count));
      const Register count = builder.cast(values.scalar(range.count), DType::U64);
      Register trip = number;
      if (k != ranges_on[axis].back()) {
        number = builder.binary(OpKind::FloorDiv, number, count);
        trip = builder.sub(trip, builder.binary(OpKind::Mul, number, count));
      } else if (is_grouped) {
        builder.leave_if(builder.binary(OpKind::LessEqual, count, trip), Code::Return);
      }
      const Register distance =
          builder.binary(OpKind::Mul, builder.cast(trip, DType::I64), values.scalar(range.step));
      values.define(block_loop.regions[0].arguments[k],
                    builder.add(values.scalar(range.start), distance));
    }
  }
}

std::string describe_grid(const ir::Op& block_loop, const Schedule& schedule, const Recipe& recipe,
                          std::string_view hints) {
  const auto& grid = block_loop.as<ir::Grid>();
  std::string text =
      fmt::format("block loop at line {}: {} thread{} a block", block_loop.location.line,
                  schedule.threads, schedule.threads == 1 ? "" : "s");
  if (grid.threads != 0 && grid.threads != schedule.threads) {
    text += fmt::format(" (the nearest to `threads={}` that suits its tiles)", grid.threads);
  }
  if (schedule.blocks_per_group > 1) {
    text += fmt::format(", {} blocks a hardware block", schedule.blocks_per_group);
  }
  text += fmt::format(", {} bytes of shared memory\n", recipe.shared_bytes);
  if (schedule.order.size() > 1) {
    text +=
        fmt::format("  neighbouring blocks differ in `{}`\n", grid.ranges[schedule.order[0]].name);
  }
  if (grid.stages != 0 || grid.group != 0 || grid.cluster != 0) {
    text += fmt::format("  `stages=`, `group=` and `cluster=` {}\n", hints);
  }
  return text;
}

}  // namespace tilebound::gpu
