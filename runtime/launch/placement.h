// The checks of where a launch's tensors lie: on which device, and over which bytes.
#pragma once

#include "runtime/launch/binding.h"

namespace tilebound::launch {

/// Throws `type` unless `device` can reach every tensor, or with no device, unless some device
/// could. Returns the memory of that device.
host::Memory check_memory(const Binding& binding, const host::Device* device);

/// Throws `overlap` if a written tensor meets itself, or meets another that is not the very same
/// view. Those that are the same get one `storage`.
void check_overlap(Binding& binding);

}  // namespace tilebound::launch
