// The part of the plan's page that shows the layout of one access.
#pragma once

#include "frontend_api/cli/array_type.h"
#include "frontend_api/cli/json.h"

namespace tilebound::cli {

/// Removes the first entry of the stage "layouts" that is about `access`, and returns it, or null.
Json take_layout(Json& layouts, const Json& access);

/// The author's layout, or else the backend's `chosen` one. `type` is null where the strides of the
/// access's axes are not known.
std::string layout_section(const Json& access, const Json& chosen, const ArrayType* type);

}  // namespace tilebound::cli
