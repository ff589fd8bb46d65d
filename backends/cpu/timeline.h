// A program laid out in the order in which it is written.
#pragma once

#include <vector>

#include "runtime/ir/program.h"

namespace tilebound::cpu {

inline constexpr int kNoStep = -1;

/// An op, or the end of one of its regions, where the yields are used.
struct Step {
  const ir::Op* op = nullptr;
  const ir::Region* ending = nullptr;
  int loop = kNoStep;  ///< The step of the innermost loop around it, block loops included.
  int last = 0;        ///< The last step inside the op, or its own.
};

struct Origin {
  /// The step of its op. A region's arguments and an op's results date from the op's start.
  int step = kNoStep;
  int loop = kNoStep;          ///< As in `Step`: the loop that makes it anew on each trip.
  const ir::Op* op = nullptr;  ///< Null for an argument.
};

struct Timeline {
  explicit Timeline(const ir::Program& program);

  const Origin& origin(ir::Value value) const { return origins[value.id]; }

  std::vector<Step> steps;
  std::vector<Origin> origins;
};

/// The values that a `For` or `Loop` carries, as its region sees them.
std::vector<ir::Value> carried_arguments(const ir::Op& loop);

}  // namespace tilebound::cpu
