// The tile operations that backends do not have, built from those that they do.
#pragma once

#include "runtime/ir/builder.h"

namespace tilebound::plan {

/// A tile, and the bool tile of its present lanes.
struct PartialTile {
  ir::Value values;
  ir::Value present;
};

/// A `Reduce` along one axis, or along each in turn for `kAllAxes`.
ir::Value reduce(ir::Builder& builder, ir::Value tile, int axis, ir::OpKind combiner);

/// `argmax` for `Max` and `argmin` for `Min`. The absent lanes must hold the combiner's identity.
ir::Value first_extreme(ir::Builder& builder, PartialTile tile, int axis, ir::OpKind combiner);

/// Combines two tiles lane by lane. It must be associative, and need not commute.
using Combiner = std::function<ir::Value(ir::Value earlier, ir::Value later)>;

/// `initial` is combined once, ahead of the present lanes, so it need not be an identity.
ir::Value scan_with(ir::Builder& builder, PartialTile tile, int axis, ir::Value initial,
                    const Combiner& combine);
ir::Value reduce_with(ir::Builder& builder, PartialTile tile, int axis, ir::Value initial,
                      const Combiner& combine);

/// Applies `function`, a region of `source` on two scalars, to each pair of lanes of `a` and `b`.
/// `outer` gives the builder's value for one of `source` from outside the region.
ir::Value apply_to_lanes(ir::Builder& builder, const ir::Program& source,
                         const ir::Region& function, ir::Value a, ir::Value b,
                         const std::function<ir::Value(ir::Value)>& outer);

struct Sorted {
  ir::Value values;
  ir::Value lanes;
};

/// The present lanes of each row must be adjacent. They are sorted where they are or, where
/// `order.keep` is set, moved to the front.
Sorted sort(ir::Builder& builder, PartialTile tile, const ir::Order& order);

}  // namespace tilebound::plan
