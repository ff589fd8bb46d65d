// Where the values of a program go, and where they come from.
#pragma once

#include <map>

#include "runtime/ir/program.h"

namespace tilebound::ir {

/// How often `region`, and the regions in it, use each value: as an operand, a yield or a `leave`.
std::map<Value, int> count_uses(const Region& region);

/// The load whose lanes `tile` is, or null. `analysis.definition(value)` gives an op or null.
template <typename Analysis>
const Op* load_behind(const Analysis& analysis, Value tile) {
  using enum OpKind;
  const Op* op = analysis.definition(tile);
  while (op != nullptr && (op->kind == Permute || op->kind == Pad || op->kind == Reshape))
    op = analysis.definition(op->operands[0]);
  return op != nullptr && op->kind == Load ? op : nullptr;
}

}  // namespace tilebound::ir
