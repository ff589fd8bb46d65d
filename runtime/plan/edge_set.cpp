#include "runtime/plan/edge_set.h"

#include <algorithm>
#include <bit>

#include "runtime/plan/structure.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;

constexpr const char* kPadAdvice = "give the absent lanes a value first, with `pad(tile, value)`";

/// Where `axis` of the operand of `op` ends up, or `kNoAxis`.
int axis_after(const ir::Builder& builder, const ir::Op& op, const ir::Shape& shape, int axis) {
  if (op.kind == Permute) {
    const std::vector<int64_t>& order = op.as<ir::Permutation>().order;
    return static_cast<int>(std::ranges::find(order, axis) - order.begin());
  }
  const ir::Shape from = builder.type_of(op.operands[0]).shape;
  if (op.kind == Broadcast) return from[axis] == shape[axis] ? axis : ir::kNoAxis;
  const int target = op.kind == Reshape ? ir::axis_after_reshape(from, shape, axis) : axis;
  if (target == ir::kNoAxis && from[axis] > 1)
    throw needs_pad(builder, "this reshape merges or splits an axis that has an edge");
  return target;
}

}  // namespace

const Edge* find_edge(const Edges& edges, const ir::Bound& bound) {
  const auto found = std::ranges::find(edges, bound, &Edge::bound);
  return found == edges.end() ? nullptr : &*found;
}

void add_edges(Edges& edges, const Edges& more) {
  for (const Edge& edge : more) {
    if (find_edge(edges, edge.bound) == nullptr) edges.push_back(edge);
  }
}

Edges forget_zeros(Edges edges) {
  for (Edge& edge : edges) edge.hides_zeros = false;
  return edges;
}

std::vector<ir::Bound> bounds_of(const Edges& edges) {
  std::vector<ir::Bound> bounds;
  for (const Edge& edge : edges) bounds.push_back(edge.bound);
  return bounds;
}

Edges follow_lanes(ir::Builder& builder, const Edges& edges, const ir::Op& op,
                   const ir::Shape& shape) {
  Edges moved;
  if (shape.empty()) return moved;
  for (Edge edge : edges) {
    ir::Bound& bound = edge.bound;
    if (edge.index_axes != 0) {
      bound.start = builder.pure(op.kind, {bound.start}, {ir::DType::I64, shape}, op.attribute);
      unsigned axes = 0;
      for (int axis = 0; axis < ir::kMaxRank; ++axis) {
        const int target = edge.cuts(axis) ? axis_after(builder, op, shape, axis) : ir::kNoAxis;
        if (target != ir::kNoAxis) axes |= 1U << target;
      }
      edge.index_axes = axes;
      if (axes == 0) {
        const ir::Window first{ir::Shape(shape.size(), 0), ir::Shape(shape.size(), 1)};
        bound.start = builder.reshape(
            builder.pure(Slice, {bound.start}, {ir::DType::I64, first.steps}, first), {});
      }
    } else if (bound.lane_axis != ir::kNoAxis && op.kind == Slice) {
      const auto& window = op.as<ir::Window>();
      bound.start = builder.binary(Add, bound.start,
                                   builder.integer(bound.step * window.starts[bound.lane_axis]));
      if (shape[bound.lane_axis] > 1) bound.step *= window.steps[bound.lane_axis];
    } else if (bound.lane_axis != ir::kNoAxis) {
      bound.lane_axis = axis_after(builder, op, shape, bound.lane_axis);
      if (bound.lane_axis == ir::kNoAxis) bound.step = 0;
    }
    add_edges(moved, {edge});
  }
  return moved;
}

Edges resize_axis(ir::Builder& builder, const Edges& edges, int axis, int64_t extent) {
  Edges kept;
  for (Edge edge : edges) {
    if (edge.cuts(axis)) continue;
    if (edge.index_axes != 0) {
      ir::Type type = builder.type_of(edge.bound.start);
      type.shape[axis] = 1;
      const ir::Window first{ir::Shape(type.shape.size(), 0), ir::Shape(type.shape.size(), 1)};
      const ir::Value line = builder.pure(Slice, {edge.bound.start}, type, first);
      type.shape[axis] = extent;
      edge.bound.start = builder.broadcast(line, type.shape);
    }
    edge.hides_zeros = false;
    kept.push_back(edge);
  }
  return kept;
}

Edges drop_axis(ir::Builder& builder, const Edges& edges, const ir::Shape& shape, int axis) {
  ir::Shape rest = shape;
  rest.erase(rest.begin() + axis);
  if (rest.empty()) return {};
  Edges kept = resize_axis(builder, edges, axis, 1);
  for (Edge& edge : kept) {
    if (edge.bound.lane_axis > axis) --edge.bound.lane_axis;
    if (edge.index_axes == 0) continue;
    edge.bound.start = builder.reshape(edge.bound.start, rest);
    const unsigned before = (1U << axis) - 1;
    edge.index_axes = (edge.index_axes & before) | (edge.index_axes >> 1 & ~before);
  }
  return kept;
}

ir::Value distance_to(ir::Builder& builder, const ir::Bound& edge) {
  const ir::Value gap = builder.binary(Sub, edge.lower ? edge.lower : edge.upper, edge.start);
  if (edge.lane_axis == ir::kNoAxis) return gap;
  const ir::Value rounding = builder.integer(edge.step > 0 ? edge.step - 1 : edge.step);
  return builder.binary(FloorDiv, builder.binary(Add, gap, rounding), builder.integer(edge.step));
}

Error needs_pad(const ir::Builder& builder, std::string_view reason) {
  return Error(ErrorCode::Type, "{}", reason).at(builder.location).with_fix(kPadAdvice);
}

void require_agreement(ir::Builder& builder, const Edge& a, const Edge& b) {
  if (a.bound == b.bound) return;
  const bool differ_only_in_limit =
      a.bound.start == b.bound.start && a.bound.step == 1 && b.bound.step == 1;
  const ir::Value first = differ_only_in_limit ? a.limit() : distance_to(builder, a.bound);
  const ir::Value second = differ_only_in_limit ? b.limit() : distance_to(builder, b.bound);
  const ir::Value agree = builder.binary(Equal, first, second);
  if (builder.constant_of(agree) == ir::Bits{1}) return;

  ir::Message message{
      .text = "edges that meet must lie equally far from the tile's first lane",
      .labels = {builder.program().names[first.id], builder.program().names[second.id]},
      .fix = kPadAdvice,
      .source = ir::Message::Source::Derived};
  if (message.labels[0].empty() || message.labels[1].empty()) {
    message.labels = {"one edge", "the other"};
  } else {
    message.text += fmt::format(": {} == {}", message.labels[1], message.labels[0]);
  }
  builder.add(Require, {agree, first, second}, {}, std::move(message));
}

void require_agreement(ir::Builder& builder, const Edges& edges, int axis) {
  for (const bool leading : {true, false}) {
    const Edge* first = nullptr;
    for (const Edge& edge : edges) {
      if (std::popcount(edge.index_axes) > 1) {
        throw needs_pad(builder,
                        "this tile comes from an index tile that varies along several axes and may "
                        "fall outside");
      }
      if (edge.bound.lane_axis != axis || edge.is_leading() != leading) continue;
      if (first == nullptr) first = &edge;
      require_agreement(builder, *first, edge);
    }
  }
}

}  // namespace tilebound::plan
