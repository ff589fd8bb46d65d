// The AMD GPUs that code can be made for, and what each has.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/target.h"

namespace tilebound::hip {

/// Processors of one generation have the same instructions, as far as the emitter uses them.
enum class Generation : uint8_t { Cdna2, Cdna3, Cdna4, Rdna2, Rdna3, Rdna4 };

struct Architecture {
  /// From a target ID, such as "gfx942:sramecc+:xnack-". A feature that it leaves out may be on or
  /// off where the code runs. Throws `target` for an unknown processor, or a feature that it lacks.
  explicit Architecture(std::string_view name);

  gpu::Target target() const;

  std::string processor;
  std::string features;  ///< In LLVM's words, such as "+sramecc,-xnack".
  Generation generation;
  bool is_generic = false;  ///< A family, such as gfx11-generic.
};

/// Every target ID that `Architecture` takes, with its features in order. gfx90a is the first.
std::vector<std::string> architecture_names();

}  // namespace tilebound::hip
