// What compiling gives the runtime to keep: code, and the recipes that launch it.
#pragma once

#include "backends/cuda/nvrtc.h"
#include "backends/gpu/host/archive.h"

namespace tilebound::cuda {

struct Artifact {
  int arch = 0;  ///< Such as 90.
  Code code;
  gpu::LaunchPlan plan;
  /// Before format 4, a kernel with clusters did not wait for an earlier launch by itself.
  bool clusters_await_earlier_launch = true;
};

std::string write_artifact(Artifact artifact);
/// Throws `plugin` for bytes that `write_artifact` did not give.
Artifact read_artifact(std::string_view bytes);

}  // namespace tilebound::cuda
