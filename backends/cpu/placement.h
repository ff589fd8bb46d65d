// Decides which tiles are held in memory.
//
// A tile is *lazy* by default: it is an expression, computed a vector at a time inside the loop of
// whatever uses it, so `y[...] = exp(x[...]) * 2` is one loop and no tile is ever whole anywhere.
// The others are *buffered*: they are computed where they are defined, into the thread's arena.
#pragma once

#include "backends/cpu/timeline.h"

namespace tilebound::cpu {

struct Placement {
  bool is_buffered = false;
  /// The last step that may read it, through lazy tiles and later trips of loops too.
  int last_use = kNoStep;
};

/// By value number.
std::vector<Placement> place_tiles(const ir::Program& program, const Timeline& timeline);

/// Roughly how many instructions one vector of the op's own work takes.
int cost_of(const ir::Program& program, const ir::Op& op);

/// For an op whose lanes only change places, the axis of its operand that each axis of its result
/// runs along, or `kNoAxis`. Empty for any other op, and for a reshape that splits or merges axes.
std::vector<int> operand_axes(const ir::Program& program, const ir::Op& op);

}  // namespace tilebound::cpu
