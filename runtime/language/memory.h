// Loads, stores and atomics through views.
#pragma once

#include "runtime/language/view.h"

namespace tilebound::language {

/// `where` is a bool scalar or tile, or None.
Number load_view(Emitter& emitter, const View& view, const Object& where = {});
void store_view(Emitter& emitter, const View& view, const Number& value, const Object& where = {});
Number update_atomically(Emitter& emitter, const View& view, ir::AtomicKind kind,
                         const std::vector<Number>& operands, const Object& where);

/// Adds a dense tensor that lives for the launch.
View make_scratch(Emitter& emitter, std::vector<ir::Value> lengths, ir::DType dtype);

}  // namespace tilebound::language
