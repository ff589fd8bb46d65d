// The checks of where a launch's tensors lie: on which device, and over which bytes.
#pragma once

#include "runtime/launch/binding.h"

namespace tilebound::launch {

/// Throws `type` unless one device can reach every tensor, and `overlap` if a written tensor meets
/// itself, or meets another that is not the very same view. Those that are the same get one
/// `storage`. Returns `device`, or for a run with none, the one where the tensors are.
const host::Device* check_placement(const Kernel& kernel, const host::Device* device,
                                    Binding& binding, Purpose purpose);

}  // namespace tilebound::launch
