#include "backends/gpu/matrix/block_order.h"

#include <algorithm>
#include <span>

#include "backends/gpu/matrix/accumulation.h"
#include "backends/gpu/matrix/cluster.h"

namespace tilebound::gpu::matrix {

using ir::DType;
using ir::OpKind;

int choose_group(const Dataflow& dataflow, const ir::Op& block_loop, const Pipeline& pipeline) {
  // 12 measured best where blocks keep in step, and 16 in clusters, which must divide it, and where
  // each block first looks its operands up.
  int most = wanted_cluster(block_loop.as<ir::Grid>()) > 1 ? 16 : 12;
  ir::for_each_op(block_loop.regions[0], [&](const ir::Op& op) {
    if (op.kind == OpKind::Load && op.as<ir::Access>().shape.empty()) most = 16;
  });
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
  return has_own_operand(order[0], order[1]) && has_own_operand(order[1], order[0]) ? most : 1;
}

// The order is: the whole blocks, the parts of those that are cut, and the blocks of a narrow edge.
// A part reads all of the left operand, and so takes far more than its share of the time. The last
// round's blocks are therefore cut only where all parts still fit that round.
BlockOrder::BlockOrder(ThreadBuilder& builder, Values& values, const ir::Op& block_loop,
                       const Pipeline& pipeline, int group)
    : builder_(builder),
      values_(values),
      block_loop_(block_loop),
      pipeline_(pipeline),
      group_(group),
      edge_blocks_(builder.constant(DType::U64, 0)),
      blocks_(builder.constant(DType::U64, 1)) {
  for (const int k : pipeline.schedule.order) {
    const ir::Value count = block_loop.as<ir::Grid>().ranges[k].count;
    counts_.push_back(builder.cast(values.scalar(count), DType::U64));
  }
  if (group > 1) height_ = even_height();
  if (pipeline.has_edge_parts) set_edge_aside();
  for (const Register count : counts_) blocks_ = builder.binary(OpKind::Mul, blocks_, count);
  whole_blocks_ = blocks_;
  if (pipeline.parts == 1) return;
  const Register all = builder.cast(builder.pure(Code::BlockCount, DType::I64, 0), DType::U64);
  const Register last = builder.binary(OpKind::Mod, blocks_, all);
  const Register parts =
      builder.add(builder.binary(OpKind::Mul, last, pipeline.parts), edge_blocks_);
  whole_blocks_ = builder.select(builder.binary(OpKind::LessEqual, parts, all),
                                 builder.sub(blocks_, last), blocks_);
}

// A low last group would fetch a whole operand from memory for a few blocks, which then hold up the
// last round. So 33 neighbours in groups of up to 16 make three of 11.
Register BlockOrder::even_height() const {
  const auto pieces = [&](Register whole, Register piece) {
    const Register last = builder_.binary(OpKind::Sub, whole, 1);
    return builder_.binary(OpKind::Add, builder_.binary(OpKind::FloorDiv, last, piece), 1);
  };
  const Register groups = pieces(counts_[1], builder_.constant(DType::U64, group_));
  const Register clusters =
      pieces(pieces(counts_[1], groups), builder_.constant(DType::U64, pipeline_.cluster));
  return builder_.binary(OpKind::Min, counts_[1],
                         builder_.binary(OpKind::Mul, clusters, pipeline_.cluster));
}

void BlockOrder::set_edge_aside() {
  const ir::Range& range = block_loop_.as<ir::Grid>().ranges[pipeline_.schedule.order[0]];
  const Register trip = builder_.binary(OpKind::Sub, values_.scalar(range.count), 1);
  const Register start = builder_.add(
      values_.scalar(range.start), builder_.binary(OpKind::Mul, trip, values_.scalar(range.step)));
  const Register is_narrow = builder_.binary(OpKind::LessEqual, values_.scalar(range.stop),
                                             builder_.binary(OpKind::Add, start, kPartColumns));
  edge_blocks_ = builder_.cast(is_narrow, DType::U64);
  counts_[0] = builder_.sub(counts_[0], edge_blocks_);
  for (const Register count : std::span(counts_).subspan(1))
    edge_blocks_ = builder_.binary(OpKind::Mul, edge_blocks_, count);
}

Task BlockOrder::enter_next(Register round) const {
  Register number = deal(round);
  const Register first_edge = builder_.add(
      whole_blocks_,
      builder_.binary(OpKind::Mul, builder_.sub(blocks_, whole_blocks_), pipeline_.parts));
  const Register end = builder_.add(first_edge, edge_blocks_);
  builder_.leave_if(builder_.binary(OpKind::LessEqual, end, number), Code::Break);
  const Register later = builder_.binary(OpKind::Or, number, 1);  // Of a pair.
  const Register is_edge = pipeline_.has_edge_parts
                               ? builder_.binary(OpKind::LessEqual, first_edge, number)
                               : builder_.boolean(false);
  const Register is_in_pair = pipeline_.cluster == 2
                                  ? builder_.binary(OpKind::Equal, cluster_size(builder_), 2)
                                  : builder_.boolean(false);
  Task task{.is_alone = builder_.both(is_in_pair, builder_.binary(OpKind::Equal, later, end)),
            .is_part = builder_.boolean(false),
            .first_column = builder_.i32(0)};
  if (pipeline_.parts > 1) {
    task.is_part = builder_.binary(OpKind::LessEqual, whole_blocks_, number);
    const Register part = builder_.cast(builder_.sub(number, whole_blocks_), DType::U32);
    const Register block =
        builder_.cast(builder_.binary(OpKind::FloorDiv, part, pipeline_.parts), DType::U64);
    const Register place =
        builder_.cast(builder_.binary(OpKind::Mod, part, pipeline_.parts), DType::I32);
    task.first_column = builder_.select(is_edge, builder_.i32(0),
                                        builder_.binary(OpKind::Mul, place, kPartColumns));
    number =
        builder_.select(is_edge, builder_.sub(number, first_edge),
                        builder_.select(task.is_part, builder_.add(whole_blocks_, block), number));
  }
  task.is_abreast = is_abreast(number, define_coordinates(number, is_edge));
  if (pipeline_.parts > 1)
    task.is_abreast =
        builder_.both(task.is_abreast, builder_.binary(OpKind::Less, later, whole_blocks_));
  return task;
}

// Every other round deals the blocks out backwards. Where their work grows along a range, as under
// a causal mask, a hardware block that had a long one then gets a short one.
Register BlockOrder::deal(Register round) const {
  const Register now = builder_.copy({round})[0];
  builder_.assign({round}, {builder_.binary(OpKind::Add, now, 1)});
  const Register own = builder_.pure(Code::BlockId, DType::I64, 0);
  const Register all = builder_.pure(Code::BlockCount, DType::I64, 0);
  const Register is_forward =
      builder_.binary(OpKind::Equal, builder_.binary(OpKind::And, now, 1), 0);
  const Register mirrored = builder_.sub(builder_.binary(OpKind::Sub, all, 1), own);
  return builder_.cast(builder_.add(builder_.binary(OpKind::Mul, now, all),
                                    builder_.select(is_forward, own, mirrored)),
                       DType::U64);
}

BlockOrder::Run BlockOrder::define_coordinates(Register number, Register is_edge) const {
  Registers counts = counts_;
  counts[0] = builder_.select(is_edge, builder_.constant(DType::U64, 1), counts[0]);
  const std::vector<int>& order = pipeline_.schedule.order;
  const auto times = [&](Register a, Register b) { return builder_.binary(OpKind::Mul, a, b); };
  /// Takes the lowest digit off `from`.
  const auto digit = [&](Register& from, Register base) {
    const Register whole = std::exchange(from, builder_.binary(OpKind::FloorDiv, from, base));
    return builder_.sub(whole, times(from, base));
  };
  Run run;
  Registers trips;
  if (group_ > 1) {
    Register plane = order.size() == 2 ? number : digit(number, times(counts[0], counts[1]));
    Register within = digit(plane, times(height_, counts[0]));
    const Register first = times(plane, height_);
    run.length = builder_.binary(OpKind::Min, height_, builder_.sub(counts[1], first));
    run.place = digit(within, run.length);
    trips = {within, builder_.add(first, run.place)};
  }
  while (trips.size() < order.size()) {
    trips.push_back(trips.size() + 1 == order.size() ? number
                                                     : digit(number, counts[trips.size()]));
  }
  trips[0] = builder_.select(is_edge, counts_[0], trips[0]);
  for (size_t k = 0; k < order.size(); ++k) {
    const ir::Range& range = block_loop_.as<ir::Grid>().ranges[order[k]];
    const Register distance =
        times(builder_.cast(trips[k], DType::I64), values_.scalar(range.step));
    values_.define(block_loop_.regions[0].arguments[order[k]],
                   builder_.add(values_.scalar(range.start), distance));
  }
  return group_ > 1 ? run : Run{counts_[0], trips[0]};
}

Register BlockOrder::is_abreast(Register number, Run run) const {
  if (pipeline_.cluster == 1) return builder_.boolean(false);
  const Register before = builder_.binary(OpKind::Mod, number, pipeline_.cluster);
  const Register end =
      builder_.binary(OpKind::Add, builder_.sub(run.place, before), pipeline_.cluster);
  const Register is_in_run = builder_.both(builder_.binary(OpKind::LessEqual, before, run.place),
                                           builder_.binary(OpKind::LessEqual, end, run.length));
  return builder_.both(builder_.binary(OpKind::NotEqual, cluster_size(builder_), 1), is_in_run);
}

}  // namespace tilebound::gpu::matrix
