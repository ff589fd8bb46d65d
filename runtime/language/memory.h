// Loads, stores and atomics through views.
#pragma once

#include "runtime/language/view.h"

namespace tilebound::language {

/// The options of an access, each None if it was left out.
struct AccessOptions {
  Object where;
  Object layout;
  Object width;
};

Number load_view(Emitter& emitter, const View& view, const AccessOptions& options = {});
void store_view(Emitter& emitter, const View& view, const Number& value,
                const AccessOptions& options = {});
Number update_atomically(Emitter& emitter, const View& view, ir::AtomicKind kind,
                         const std::vector<Number>& operands, const Object& where);

/// Adds a dense tensor that lives for the launch.
View make_scratch(Emitter& emitter, std::vector<ir::Value> lengths, ir::DType dtype);

/// Adds an on-chip tensor, and stores its zeros.
View make_shared(Emitter& emitter, const ir::Shape& shape, ir::DType dtype);

/// Puts the shared tensors last, and drops those of a loop's body that was lowered again.
void order_tensors(ir::Program& program);

}  // namespace tilebound::language
