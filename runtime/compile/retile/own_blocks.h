// What a scalar that drifts would be in the author's blocks, computed in a block of another step.
#pragma once

#include "runtime/compile/retile/lane_flow.h"
#include "runtime/ir/builder.h"

namespace tilebound::compile::retile {

/// The author's blocks that have lanes in the new block. Lanes past the last of them count as its.
class OwnBlocks {
 public:
  using Mapping = std::function<ir::Value(ir::Value)>;

  /// The new block has `step`, and is open in `builder`. `mapped` gives its value for a scalar of
  /// the author's.
  OwnBlocks(const LaneFlow& flow, int64_t step, ir::Builder& builder, Mapping mapped)
      : flow_(flow), step_(step), builder_(builder), mapped_(std::move(mapped)) {}

  ir::Value in_first(ir::Value scalar) const;
  /// What `scalar` is in each of them, combined by `Min`, `Max`, `And` or `Or`.
  ir::Value over_all(ir::OpKind kind, ir::Value scalar) const;
  /// A tile of `shape`, whose lanes along the stretched `axis` hold it for their own blocks.
  ir::Value by_lane(ir::Value scalar, const ir::Shape& shape, int axis) const;

 private:
  /// The coordinate of the block that covers `offset` from the new one's. It may be a tile.
  ir::Value origin_at(ir::Value offset) const;
  ir::Value evaluate(ir::Value scalar, ir::Value origin) const;

  const LaneFlow& flow_;
  int64_t step_;
  ir::Builder& builder_;
  Mapping mapped_;
};

}  // namespace tilebound::compile::retile
