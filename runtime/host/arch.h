// Which architecture to compile for.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/host/log.h"

namespace tilebound::host {

/// The architecture that serves `wanted`, among those that a compiler supports and that `device`
/// can run. `device` is empty where there is none. Warns if that is not `wanted`; throws `target`
/// if there is none.
///
/// NVIDIA's are ordered: the exact one, else the lowest above it, else the highest. One with a
/// suffix, such as sm_90a, is supported when its base is, and runs only on that base. Any others
/// match by name and feature flags, as "gfx942:xnack-" does "gfx942", or by a generic family.
std::string resolve_arch(std::string_view wanted, std::span<const std::string> supported,
                         std::string_view device, const Log& log);

/// Resolves the device's own architecture, preferring its suffixed form.
std::string resolve_own_arch(std::string_view device, std::span<const std::string> supported,
                             const Log& log);

}  // namespace tilebound::host
