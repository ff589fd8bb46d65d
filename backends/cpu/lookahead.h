// Fetches what the next trip of a loop will load while this one computes.
//
// A block tends to load, then compute on what is in the cache. The processor's own prefetcher idles
// through the second phase, and a tile's short rows defeat it in the first.
#pragma once

#include "backends/cpu/block.h"

namespace tilebound::cpu {

/// How many elements further on the tile of a load lies in the next trip of the loop around it.
/// Absent where it stays, or moves with loaded data. It may lie outside: prefetches never fault.
Val distance_to_next_trip(Block& block, ir::Value load);

/// Whether the pass over `load` that is being written should prefetch its next tile.
bool should_look_ahead(Block& block, ir::Value load);

/// Prefetches each line of `count` elements.
void prefetch_lines(Val start, Element element, int64_t count);

/// Prefetches the next trip's loads for some matrices, a few rows at a time.
class Lookahead {
 public:
  Lookahead(Block& block, const std::vector<ir::Value>& matrices);

  /// Emits part `n` of `parts`.
  void prefetch_part(Val n, int64_t parts) const;

 private:
  struct Rows {
    Val start;
    Val pitch;
    Element element;
    int64_t count;
    int64_t length;
  };

  std::vector<Rows> loads_;
};

}  // namespace tilebound::cpu
