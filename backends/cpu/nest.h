// The loops that run over a tile's lanes.
#pragma once

#include "backends/cpu/row.h"

namespace tilebound::cpu {

/// Emits a loop over each axis of `box` but `axis`, which the place that `body` gets runs along.
/// With `kNoAxis`, every place is a single lane.
void for_each_row(Block& block, const Box& box, int axis,
                  const std::function<void(const Place&)>& body);

/// The innermost loop of a nest.
class Sweep {
 public:
  /// Chooses the widths for everything that `row` has opened.
  Sweep(Block& block, const Row& row, const ir::Shape& shape, const Box& box, int axis);

  /// Makes every chunk this wide.
  void fix_width(int width) { interior_width = edge_width = width; }

  /// Where `is_wanted`, starts the interior at a position whose element of `path` starts a line.
  void align_interior(const Path& path, Val is_wanted);

  /// Emits `body` once for the interior, and once for the other chunks unless there can be none.
  void run(const std::function<void(Chunk&)>& body) const;

  /// Adds a line to the report.
  void note(const std::string& what) const;

  /// Several registers: independent work hides latency, and a reduction gets as many accumulators.
  int interior_width = 1;
  int edge_width = 1;

 private:
  bool has_edges() const;

  Block& block_;
  const Row& row_;
  int axis_;
  int64_t extent_ = 1;
  Span span_;
  Span interior_;
  bool is_aligned_ = false;
};

}  // namespace tilebound::cpu
