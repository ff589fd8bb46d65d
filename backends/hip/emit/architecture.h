// The AMD GPUs that code can be made for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/target.h"

namespace tilebound::hip {

struct Architecture {
  /// From a target ID, such as "gfx942:sramecc+:xnack-". A feature that it leaves out may be on or
  /// off where the code runs. Throws `target` for an unknown processor, or a feature that it lacks.
  explicit Architecture(std::string_view name);

  gpu::Target target() const;
  /// A family, such as gfx11-generic, needs version 6. All others take 5, which older drivers load.
  int code_object_version() const { return processor.ends_with("-generic") ? 6 : 5; }

  std::string processor;
  std::string features;  ///< In LLVM's words, such as "+sramecc,-xnack".
  gpu::MatrixCores matrix_cores = gpu::MatrixCores::None;
};

/// Every target ID that `Architecture` takes, with its features in order. gfx90a is the first.
std::vector<std::string> architecture_names();

}  // namespace tilebound::hip
