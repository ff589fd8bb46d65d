// The edges of one tile, and how they follow its lanes.
#pragma once

#include "runtime/ir/builder.h"

namespace tilebound::plan {

/// One side of a `Bound`: only `lower` or only `upper` has a value.
///
/// With a lane axis it cuts that axis. Without one, a scalar start makes the whole tile absent or
/// none of it, and an index tile leaves out any lanes.
struct Edge {
  ir::Bound bound;
  /// The lanes beyond it are known to hold 0, as they do after a load.
  bool hides_zeros = false;
  /// Of an index tile: a bit for each axis along which it varies.
  unsigned index_axes = 0;

  bool is_whole_tile() const { return bound.lane_axis == ir::kNoAxis && index_axes == 0; }
  bool cuts(int axis) const { return bound.lane_axis == axis || (index_axes >> axis & 1U) != 0; }
  /// Whether the absent lanes come before the present ones.
  bool is_leading() const { return static_cast<bool>(bound.lower) == (bound.step >= 0); }
  ir::Value limit() const { return bound.lower ? bound.lower : bound.upper; }
};

using Edges = std::vector<Edge>;

const Edge* find_edge(const Edges& edges, const ir::Bound& bound);
/// Adds those of `more` that `edges` lacks.
void add_edges(Edges& edges, const Edges& more);
Edges forget_zeros(Edges edges);
std::vector<ir::Bound> bounds_of(const Edges& edges);

/// The edges after `op`, a broadcast, reshape, permutation or slice that gives a tile of `shape`.
/// Throws where a reshape merges or splits an axis with an edge.
Edges follow_lanes(ir::Builder& builder, const Edges& edges, const ir::Op& op,
                   const ir::Shape& shape);

/// The edges of the other axes, once `axis` of a tile of `shape` is reduced away.
Edges drop_axis(ir::Builder& builder, const Edges& edges, const ir::Shape& shape, int axis);

/// The edges that do not cut `axis`, in a tile whose `axis` now has `extent` lanes.
Edges resize_axis(ir::Builder& builder, const Edges& edges, int axis, int64_t extent);

/// The lanes from the tile's first to the edge, which may lie before the tile or beyond it.
ir::Value distance_to(ir::Builder& builder, const ir::Bound& edge);

/// The error for edges that cannot be followed: `reason`, with the advice to pad.
Error needs_pad(const ir::Builder& builder, std::string_view reason);

/// Adds the obligation that two edges on one side of an axis lie equally far from the first lane.
void require_agreement(ir::Builder& builder, const Edge& a, const Edge& b);

/// The same for every pair of `edges` that cut `axis`, where a reduction is about to use them.
void require_agreement(ir::Builder& builder, const Edges& edges, int axis);

}  // namespace tilebound::plan
