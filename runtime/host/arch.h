// Which architecture to compile for, and which compiled code a device can run.
//
// NVIDIA's architectures are ordered. A device runs the machine code of its own generation up to
// its own number, and the PTX of earlier generations if its driver is new enough to translate it.
// One with a suffix, such as sm_90a, is supported when its base is, and runs only on that base.
//
// Any others match by name and feature flags, as "gfx942" does "gfx942:xnack-", by a generic
// family, or by being among those that the device says it also runs.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/host/log.h"

namespace tilebound::host {

/// What a device can run. With no name there is no device, and nothing is ruled out.
struct DeviceArch {
  std::string name;
  std::vector<std::string> also_runs;  ///< The best first.
  uint32_t driver_version = 0;         ///< Such as 12040 for 12.4; 0 where it is unknown.
};

/// What a compiler can make.
struct CompilerArchs {
  std::vector<std::string> supported;    ///< The lowest first.
  uint32_t portable_driver_version = 0;  ///< Of the oldest driver that translates its PTX.
};

/// The architecture that serves `wanted`, among those that the compiler supports and the device can
/// run: the exact one, else the lowest above it, else the highest. Warns if that is not `wanted`;
/// throws `target` if there is none.
std::string resolve_arch(std::string_view wanted, const CompilerArchs& compiler,
                         const DeviceArch& device, const Log& log);

/// Resolves the device's own architecture, preferring its suffixed form; with no device, the
/// compiler's lowest.
std::string resolve_own_arch(const CompilerArchs& compiler, const DeviceArch& device,
                             const Log& log);

/// Those of `compiled` that the device can run, the best first. Machine code comes before PTX,
/// which an old driver may still refuse to load.
std::vector<std::string> rank_archs(std::span<const std::string> compiled,
                                    const DeviceArch& device);

}  // namespace tilebound::host
