// Finds the trips of a loop in which no mask leaves a lane out, so that they need no test.
#pragma once

#include <map>
#include <span>

#include "backends/gpu/values.h"

namespace tilebound::gpu::matrix {

/// Whether the guard and the intervals of `mask` let every lane of `shape` through.
Register leaves_none_out(ThreadBuilder& builder, Values& values, const ir::Mask& mask,
                         const ir::Shape& shape);

/// Where `test` holds, a `Pad`, a `Select` or a `Mul` gives `operand` as it is.
struct Shortcut {
  Register test;
  ir::Value operand;
  Register opposite;  ///< If there is one, a `Select` gives its other operand where this holds.
};
using Shortcuts = std::map<const ir::Op*, Shortcut>;

/// For the start of `ops`, which are a trip or end a region. It covers a `Pad`, a `Select` that
/// replaces the lanes of a held tile by comparing sums of scalars and lane numbers, as a causal
/// mask does, and a `Mul` by a scalar that is chosen between 1 and another.
Shortcuts find_shortcuts(ThreadBuilder& builder, Values& values, const Dataflow& dataflow,
                         std::span<const ir::Op> ops);

/// The result of an elementwise op, which is computed only where the shortcut does not apply.
Tile compute_if_needed(Block& block, Values& values, const ir::Op& op, const Shortcut& shortcut);

}  // namespace tilebound::gpu::matrix
