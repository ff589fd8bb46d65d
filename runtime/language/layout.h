// Explicit layouts: which threads hold each lane of a tile.
#pragma once

#include "runtime/language/object.h"

namespace tilebound::language {

struct Layout {
  ir::Shape shape;
  ir::Placement placement;  ///< Of each lane's first replica.
  int64_t last_thread = 0;  ///< Of any replica.
};

/// Gives the tuple `(thread, register)` for one argument per axis, and one more for a replica.
using LaneFunction = std::function<Object(const std::vector<Number>&)>;

/// Tabulates `function`. With no `replicas`, it takes no argument for one.
Layout make_layout(Emitter& emitter, ir::Shape shape, std::optional<int64_t> replicas,
                   const LaneFunction& function);

/// What `layout=` and `width=`, each None if left out, ask of an access of `shape`.
ir::Placement placement_for(Emitter& emitter, const ir::Shape& shape, const Object& layout,
                            const Object& width);

}  // namespace tilebound::language
