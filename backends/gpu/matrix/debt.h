// The product of an `Overlap` that a trip leaves to the next one.
#pragma once

#include "backends/gpu/matrix/overlap.h"
#include "backends/gpu/matrix/ring.h"
#include "backends/gpu/values.h"

namespace tilebound::gpu::matrix {

/// It keeps all that the product needs in variables, so it is made ahead of the loop. Wherever
/// `sums` is taken, that is the overlap's `carried` or its `result`, whose slots are changed in
/// place.
class Debt {
 public:
  Debt(Block& block, Values& values, const Pipeline& pipeline, const Task& task,
       const Overlap& overlap, GroupProduct product);

  const Overlap& overlap() const { return overlap_; }
  Register is_owed() const { return block_.builder.copy({is_owed_})[0]; }
  /// Whether it is the debt that gives back the stages of `feed`.
  bool holds(const Transfer& feed) const { return &feed == &feed_; }

  /// Keeps the trip's operands and factors. The last debt must have been awaited.
  void incur(const Tile& a, const Stage& b);
  /// Rescales the sums, and starts the product.
  void start(ir::Value sums) const;
  /// Waits for the product, and gives its stage back. The trip must then `incur`, or the loop be
  /// over.
  void await(ir::Value sums) const;
  /// Starts and awaits it, unless no trip has run yet.
  void pay(ir::Value sums) const;

 private:
  void rescale(const Registers& sums) const;

  Block& block_;
  Values& values_;
  Task task_;
  Overlap overlap_;
  GroupProduct product_;
  const ProductPlan& plan_;
  const Transfer& feed_;  ///< Of its `b`.

  Register is_owed_;
  Register address_;  ///< Of the stage of its `b`.
  Register handover_;
  Registers words_;
  Registers factors_;  ///< For each of a thread's rows, if the sums are rescaled.
};

}  // namespace tilebound::gpu::matrix
