// The memory that a lazy tile is computed from, and what to do where it lies the wrong way.
#pragma once

#include "backends/cpu/block.h"

namespace tilebound::cpu {

/// A buffered tile or a load.
struct Source {
  ir::Value tile;
  /// Its axis that a row of the whole expression runs along, where that reads all of it.
  int axis = ir::kNoAxis;
  bool is_moved = false;  ///< A lane of the expression may read another lane of it.

  auto operator<=>(const Source&) const = default;
};

/// Those of `tile`, for rows along `axis`.
std::vector<Source> sources_of(const Block& block, ir::Value tile, int axis);

/// The axis of `tile` along which the fewest sources would have to be turned.
int best_axis(const Block& block, ir::Value tile);

/// Copies each source that is contiguous across rows along `axis` to a buffer that is contiguous
/// along them, transposing squares in registers, so that both sides move whole vectors.
void turn_sources(Block& block, ir::Value tile, int axis);

}  // namespace tilebound::cpu
