// The tests that choose among the forms of a trip.
#pragma once

#include "backends/gpu/matrix/interior.h"
#include "backends/gpu/matrix/pipeline.h"

namespace tilebound::gpu::matrix {

/// For the start of a trip of `loop`, which has no region inside it.
class TripTests {
 public:
  TripTests(Block& block, Values& values, const Dataflow& dataflow, const Pipeline& pipeline,
            const ir::Op& loop)
      : block_(block), values_(values), dataflow_(dataflow), pipeline_(pipeline), loop_(loop) {}

  /// It also computes those of the trip's scalars that do not have to wait for its work.
  Shortcuts shortcuts() const;
  /// Whether no `Pad` among them has anything to do.
  Register has_no_edge(const Shortcuts& shortcuts) const;

  /// Whether all shortcuts will apply in the next trip, and every feed that `is_always_boxed` has
  /// its tensor map. Only for an `Overlap` that `has_steady_trips`.
  Register next_is_steady() const;

 private:
  Block& block_;
  Values& values_;
  const Dataflow& dataflow_;
  const Pipeline& pipeline_;
  const ir::Op& loop_;
};

}  // namespace tilebound::gpu::matrix
