// Keeps the tensor cores busy while a loop works on the result of one product to feed the next.
#pragma once

#include "backends/gpu/matrix/pipeline.h"

namespace tilebound::gpu::matrix {

/// In a loop such as attention's, a trip is `first`, work on its result, and `last`, whose sums
/// only the next trip needs, and late. So `last` can be put off until the next trip has started its
/// `first`, and then runs during that trip's work:
///
///     tensor cores:   first(j)  last(j - 1)          first(j + 1)  last(j)
///     threads:                  work(j)                            work(j + 1)
struct Overlap {
  const ir::Op* first = nullptr;
  const ir::Op* last = nullptr;
  /// The op ahead of which the postponed product is awaited.
  const ir::Op* deadline = nullptr;
  /// The load of its `b`, if that may as well happen at the deadline.
  const ir::Op* late_feed = nullptr;
  /// The op from which on, up to `last`, the wave groups take turns; or null.
  const ir::Op* turn = nullptr;
  /// Its sums: in a trip, and after the loop.
  ir::Value carried;
  ir::Value result;
  /// The product of `carried` and a `factor` for each row, if that is the addend of `last`. It is
  /// put off too, and then fills the wait for `first`.
  const ir::Op* rescaling = nullptr;
  ir::Value factor;
  /// A trip's scalars follow from its coordinate, so the one before can make its tests.
  bool has_steady_trips = false;
};

std::optional<Overlap> find_overlap(const Dataflow& dataflow, const Pipeline& pipeline,
                                    const ir::Op& loop);

}  // namespace tilebound::gpu::matrix
