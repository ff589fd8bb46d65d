#pragma once

#include "runtime/ir/builder.h"

namespace tilebound::ir {

/// A cheaper value that equals the pure `op`, or none. `type` is that of its result.
Value simplify(Builder& builder, const Op& op, const Type& type);

}  // namespace tilebound::ir
