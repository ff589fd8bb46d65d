// The bindings that a job of many processes needs: its configuration, and shares of a grid.
#pragma once

#include "frontend_api/python/native/process.h"

namespace tilebound::python {

void bind_configuration(nb::module_& module);
void bind_shares(nb::module_& module);

}  // namespace tilebound::python
