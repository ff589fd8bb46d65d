#include "backends/gpu/matrix/boxes.h"

#include <algorithm>
#include <numeric>

#include "backends/gpu/matrix/accumulation.h"
#include "backends/gpu/matrix/cluster.h"
#include "backends/gpu/matrix/interior.h"
#include "backends/gpu/matrix/stacking.h"
#include "backends/gpu/matrix/transfers.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using ir::OpKind;

constexpr int64_t kSliverRows = 32;
constexpr size_t kMaxMaps = 16;

/// From one row of a matrix to the next, along its tensor's axis.
int64_t row_step(const Transfer& feed) { return feed.access().axes[feed.map_axes[1]].bound.step; }

/// Blocks that share the tile get equally many boxes, if its rows allow.
int64_t box_rows(const Transfer& feed) {
  constexpr int64_t kLeastBox = 8;
  const Panels& panels = feed.panels;
  if (is_stacked(feed.access())) return panels.rows();
  if (feed.parted_axis == 1 - panels.inner_axis) return kPartColumns;
  const int64_t abreast = panels.bytes() / panels.panel_bytes();
  const int64_t parts = feed.sharers / std::gcd(abreast, feed.sharers);
  const int64_t rows = panels.rows() / std::gcd(panels.rows() / kLeastBox, parts);
  return rows <= kMaxBoxSpan ? rows : std::gcd(rows, kMaxBoxSpan);
}

TensorMap tensor_map_of(const Dataflow& dataflow, const Values& values, const Transfer& feed,
                        int64_t rows) {
  const ir::Tensor& tensor = dataflow.program().tensors[feed.access().tensor];
  TensorMap map{feed.access().tensor, feed.panels.element_bytes()};
  for (const int axis : feed.map_axes) {
    TensorMap::Axis& added = map.axes.emplace_back(values.slot_of(tensor.lengths[axis]),
                                                   values.slot_of(tensor.strides[axis]));
    const ir::Bound& bound = feed.access().axes[axis].bound;
    if (bound.lane_axis == ir::kNoAxis) continue;
    added.box = static_cast<int>(feed.access().shape[bound.lane_axis]);
    added.step = static_cast<int>(bound.step);
  }
  map.is_packed = ir::is_packed(tensor.dtype);
  map.axes[0].box = feed.panels.row_bytes() / map.element_bytes;
  if (!is_stacked(feed.access())) map.axes[1].box = static_cast<int>(rows);
  map.rounds_to_tf32 = feed.is_tf32;
  return map;
}

/// Whether the tile may end early along `axis`, and then does so in every trip of a block. Parts
/// serve a narrow edge already.
bool has_steady_end(const Dataflow& dataflow, const Nesting& nesting, const Transfer& feed,
                    int axis) {
  const auto is_steady = [&](ir::Value value) {
    const ir::Op* op = dataflow.definition(value);
    return !nesting.contains(op) || (op->regions.empty() && nesting.outer_loop(op) == nullptr);
  };
  return feed.is_in_loop && feed.parted_axis == ir::kNoAxis &&
         std::ranges::any_of(feed.access().mask.intervals, [&](const ir::Interval& each) {
           return each.axis == axis && each.end && is_steady(each.end);
         });
}

/// Where the tile starts along each axis of the tensor map, in elements. A box that starts further
/// out than the limit lies wholly outside the tensor, as it does there.
Registers corner_of(const Crew& crew, const Transfer& feed) {
  ThreadBuilder& builder = crew.block.builder;
  const ir::Value guard = feed.access().mask.guard;
  Registers corner;
  for (const int axis : feed.map_axes) {
    const ir::Bound& bound = feed.access().axes[axis].bound;
    Register start = crew.values.scalar(bound.start);
    if (guard || bound.low != ir::Check::Proven)
      start = builder.binary(OpKind::Max, start, -kMaxMapPosition);
    if (guard || bound.high != ir::Check::Proven)
      start = builder.binary(OpKind::Min, start, kMaxMapPosition);
    corner.push_back(builder.cast(start, DType::I32));
  }
  if (guard)
    corner[1] = builder.select(crew.values.scalar(guard), corner[1], builder.i32(-kMaxMapPosition));
  return corner;
}

/// Which boxes of a tile one thread starts.
struct Boxes {
  int map;
  int64_t rows;  ///< Of each.
  Panels covered;
  Register address;
  Registers corner;
  bool is_multicast = false;
};

Boxes all_boxes(const Crew& crew, const Transfer& feed, const Stage& stage) {
  return {feed.map, box_rows(feed), feed.panels, stage.address, corner_of(crew, feed)};
}

Boxes shared_boxes(const Crew& crew, const Transfer& feed, const Stage& stage) {
  Boxes boxes = all_boxes(crew, feed, stage);
  boxes.is_multicast = true;
  return boxes;
}

Boxes boxes_of_part(const Crew& crew, const Transfer& feed, const Stage& stage) {
  Boxes boxes = all_boxes(crew, feed, stage);
  boxes.covered.type.shape[feed.parted_axis] = kPartColumns;
  ThreadBuilder& builder = crew.block.builder;
  const bool parts_rows = feed.parted_axis != feed.panels.inner_axis;
  Register& start = boxes.corner[parts_rows ? 1 : 0];
  start = builder.add(
      start, builder.binary(OpKind::Mul, crew.task.first_column, parts_rows ? row_step(feed) : 1));
  boxes.address = stage.tile.address_from(feed.parted_axis, crew.task.first_column);
  return boxes;
}

/// The first panel alone, or the first few rows.
Boxes boxes_of_sliver(const Crew& crew, const Transfer& feed, const Stage& stage) {
  Boxes boxes = all_boxes(crew, feed, stage);
  const auto& [axis, lanes, map] = *feed.sliver;
  boxes.map = map;
  boxes.covered.type.shape[axis] = lanes;
  if (axis != feed.panels.inner_axis) boxes.rows = lanes;
  return boxes;
}

void start_boxes(ThreadBuilder& builder, const Transfer& feed, const Stage& stage, Boxes boxes) {
  const Panels& covered = boxes.covered;
  builder.emit({.code = Code::Arrive, .operands = {stage.handover, builder.i32(covered.bytes())}});
  // Packed elements count as bytes.
  const int64_t per_unit = ir::is_packed(covered.type.dtype) ? 2 : 1;
  Registers& corner = boxes.corner;
  corner[0] = builder.binary(OpKind::FloorDiv, corner[0], per_unit);
  int64_t number = 0;
  for (int64_t column = 0; column < covered.columns(); column += feed.panels.panel_columns()) {
    for (int64_t row = 0; row < covered.rows(); row += boxes.rows) {
      Instruction box{.code = Code::CopyBox,
                      .operands = {boxes.address, stage.handover,
                                   builder.binary(OpKind::Add, corner[0], column / per_unit),
                                   builder.binary(OpKind::Add, corner[1], row * row_step(feed))},
                      .immediate = feed.panels.plain_offset(row, column),
                      .map = boxes.map,
                      .is_multicast = boxes.is_multicast};
      if (boxes.is_multicast) {
        box.when = builder.binary(OpKind::Equal, cluster_rank(builder, feed.sharers),
                                  number++ % feed.sharers);
      }
      box.operands.insert(box.operands.end(), corner.begin() + 2, corner.end());
      builder.emit(std::move(box));
    }
  }
}

/// All but one comparison is the same in every trip. Whatever else came between the wait for a
/// stage and its boxes would delay the products.
Register needs_only_sliver(const Crew& crew, const Transfer& feed, Register fills) {
  ThreadBuilder& builder = crew.block.builder;
  if (!feed.sliver) return builder.boolean(false);
  const MaskRegisters mask = crew.values.mask(feed.access().mask, {feed.panels.type.shape});
  const Register is_thin =
      builder.binary(OpKind::LessEqual, mask.intervals[feed.sliver->axis].end, feed.sliver->lanes);
  const Register first = builder.select(is_thin, builder.i32(feed.stages), builder.i32(INT32_MAX));
  return builder.binary(OpKind::LessEqual, first, fills);
}

}  // namespace

std::vector<TensorMap> plan_boxes(const Dataflow& dataflow, const Nesting& nesting,
                                  const Values& values, std::vector<Transfer>& feeds) {
  std::vector<TensorMap> maps;
  const auto number = [&](const Transfer& feed, int64_t rows) {
    const TensorMap map = tensor_map_of(dataflow, values, feed, rows);
    if (std::ranges::count(maps, map) == 0) maps.push_back(map);
    return static_cast<int>(std::ranges::find(maps, map) - maps.begin());
  };
  for (Transfer& feed : feeds) {
    if (!feed.map_axes.empty()) feed.map = number(feed, box_rows(feed));
  }
  for (Transfer& feed : feeds) {
    if (feed.map_axes.empty() || is_stacked(feed.access()) || maps.size() == kMaxMaps) continue;
    const Panels& panels = feed.panels;
    const int inner = panels.inner_axis;
    if (panels.rows() > 2 * kSliverRows && has_steady_end(dataflow, nesting, feed, 1 - inner)) {
      feed.sliver = {1 - inner, kSliverRows, number(feed, kSliverRows)};
    } else if (panels.columns() > panels.panel_columns() &&
               has_steady_end(dataflow, nesting, feed, inner)) {
      feed.sliver = {inner, panels.panel_columns(), feed.map};
    }
  }
  return maps;
}

bool is_always_boxed(const Dataflow& dataflow, const Transfer& feed) {
  const auto clips = [&](const ir::Interval& each) {
    return engine_clips(dataflow, feed.access(), each.axis);
  };
  return !feed.map_axes.empty() && std::ranges::all_of(feed.access().mask.intervals, clips);
}

Register uses_engine(Block& block, Values& values, const Dataflow& dataflow, const Transfer& feed) {
  ThreadBuilder& builder = block.builder;
  if (feed.map_axes.empty()) return builder.boolean(false);
  ir::Mask unknown = feed.access().mask;
  unknown.guard = {};  // Where it is false, the box is put outside the tensor.
  std::erase_if(unknown.intervals, [&](const ir::Interval& interval) {
    return engine_clips(dataflow, feed.access(), interval.axis);
  });
  return builder.both(builder.pure(Code::HasTensorMap, DType::Bool, feed.map),
                      leaves_none_out(builder, values, unknown, feed.access().shape));
}

void copy_boxes(const Crew& crew, const Transfer& feed, const Stage& stage, Register fills) {
  ThreadBuilder& builder = crew.block.builder;
  const auto starting = [&](auto* choose) {
    return [&, choose] { start_boxes(builder, feed, stage, choose(crew, feed, stage)); };
  };
  const Register is_sliver = needs_only_sliver(crew, feed, fills);
  const auto copy_own = [&] {
    builder.branch(feed.parted_axis != ir::kNoAxis ? crew.task.is_part : builder.boolean(false),
                   starting(boxes_of_part), starting(all_boxes));
  };
  // Blocks that are abreast have the same edge, so both fetch a sliver or neither does.
  const auto copy = [&] {
    builder.branch(is_sliver, starting(boxes_of_sliver), [&] {
      builder.branch(feed.sharers > 1 ? crew.task.is_abreast : builder.boolean(false),
                     starting(shared_boxes), copy_own);
    });
  };
  const int wave = crew.block.wave_size;
  const Register is_first_wave = crew.threads == wave
                                     ? builder.boolean(true)
                                     : builder.binary(OpKind::Less, crew.thread, wave);
  // The copy engine is not ordered behind the loads of the threads that gave this stage back. Their
  // own fence would do too, but would hold up their products.
  if (feed.is_touched_by_threads) builder.emit({.code = Code::FenceShared});
  // No thread may still be waiting for this stage when it comes round again.
  builder.emit({.code = Code::Barrier, .scope = Scope::Wave});
  builder.branch(builder.emit({.code = Code::Elect}, {DType::Bool})[0], [&] {
    builder.branch(is_first_wave, copy,
                   [&] { builder.emit({.code = Code::Arrive, .operands = {stage.handover}}); });
  });
}

}  // namespace tilebound::gpu::matrix
