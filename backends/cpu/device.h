// Loads compiled kernels, and runs their blocks on oneTBB's threads.
#pragma once

#include <memory>

#include "backends/cpu/isa.h"
#include "plugins/sdk/backend.h"

namespace tilebound::cpu {

/// There is at most one thread for each core that the process may use, and 0 asks for that many.
std::unique_ptr<sdk::Device> make_device(int64_t threads);

/// What a device loads.
std::string make_artifact(const Isa& isa, const std::string& object);

}  // namespace tilebound::cpu
