// What compiling gives the runtime to keep: code, and the recipes that launch it.
#pragma once

#include "backends/cuda/nvrtc.h"
#include "backends/gpu/recipe.h"

namespace tilebound::cuda {

struct Artifact {
  struct Entry {
    std::string name;
    gpu::Recipe recipe;
  };

  int arch = 0;  ///< Such as 90.
  Code code;
  int tensor_count = 0;  ///< Of those that have a slot.
  int argument_count = 0;
  std::vector<Entry> entries;  ///< One for each block loop.
};

std::string write_artifact(Artifact artifact);
/// Throws `plugin` for bytes that `write_artifact` did not give.
Artifact read_artifact(std::string_view bytes);

}  // namespace tilebound::cuda
