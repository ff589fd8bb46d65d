// Which accesses another role can make on behalf of the computing threads.
#pragma once

#include <string>

#include "backends/gpu/matrix/slice.h"
#include "backends/gpu/schedule.h"

namespace tilebound::gpu::matrix {

/// Each is empty if the access can be one, and else completes "... because".
std::string why_no_transfer(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& access);
std::string why_no_feed(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& load);
std::string why_no_drain(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& store);

/// Whether it is a matrix that its threads could not store in whole, aligned vectors themselves.
bool wants_drain(const Dataflow& dataflow, const Schedule& schedule, const ir::Op& store);

/// The axes of the tensor: that of the tile's rows, those across them, and then the rest. There are
/// none unless the tile is a box of the tensor.
std::vector<int> tensor_map_axes(const Dataflow& dataflow, const ir::Access& access);

/// Whether the copy engine, which knows only the tensor's own bounds, gives zeros for exactly the
/// lanes that the mask leaves out along `axis` of the tile.
bool engine_clips(const Dataflow& dataflow, const ir::Access& access, int axis);

/// Whether `pad` only puts zeros where `load`, whose tile it gets, has zeros already.
bool pads_nothing(const Dataflow& dataflow, const ir::Op& pad, const ir::Op& load,
                  bool is_transposed);

/// Likewise, for whichever load `pad` gets its tile from.
bool is_idle(const Dataflow& dataflow, const ir::Op& pad);

/// Whether it comes straight from memory, but for transposes, reshapes and padding.
bool is_loaded(const Dataflow& dataflow, ir::Value tile);

/// Whether it is the constant 0, or a tile of those.
bool is_zero(const Dataflow& dataflow, ir::Value value);

}  // namespace tilebound::gpu::matrix
