// What compiling gives the runtime to keep: code, and the recipes that launch it.
#pragma once

#include "backends/gpu/host/archive.h"

namespace tilebound::hip {

struct Artifact {
  std::string target;  ///< Such as "gfx942:xnack-".
  std::string code_object;
  gpu::LaunchPlan plan;
  std::vector<uint8_t> prints;  ///< For each entry of the plan, whether it takes a print buffer.
};

std::string write_artifact(Artifact artifact);
/// Throws `plugin` for bytes that `write_artifact` did not give.
Artifact read_artifact(std::string_view bytes);

}  // namespace tilebound::hip
