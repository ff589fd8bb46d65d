#pragma once

#include "runtime/ir/program.h"

namespace tilebound::ir {

/// The most lanes in a tile, and the deepest nesting of regions.
inline constexpr int64_t kMaxTileLanes = int64_t{1} << 20;
inline constexpr int kMaxRegionDepth = 200;

/// Throws an `internal` error unless every value is defined before its use, and every op has the
/// operands, results, attribute and regions that its kind calls for.
void verify(const Program& program);

}  // namespace tilebound::ir
