#pragma once

#include "runtime/ir/program.h"

namespace tilebound::plan {

/// Follows each edge from the load that makes it, and spells it out wherever absent lanes must be
/// left out: a `Pad` with the identity before reductions and products, and `Access::inherited`.
/// Afterwards no op treats absent lanes specially. The accesses' sides must be decided.
/// Throws `type` where an edge cannot be followed.
ir::Program resolve_edges(const ir::Program& program);

}  // namespace tilebound::plan
