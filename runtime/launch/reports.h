// The JSON that the C interface returns. tilebound.h gives each one's shape.
#pragma once

#include "runtime/launch/explanation.h"
#include "runtime/launch/tuner.h"

namespace tilebound::launch {

/// Loads every plugin, so that a wrong key is refused.
std::string report_config(const host::Host& host);
std::string report_devices(const host::Host& host);
std::string report_cache(const host::Host& host);
std::string report_trial(const Prepared& prepared, const std::optional<Timing>& timing = {});
std::string report_plan(const Explanation& explanation);

}  // namespace tilebound::launch
