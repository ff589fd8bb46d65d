// Which variants a bundle needs, so that it serves every launch of an instance, and ordinary ones
// at full speed.
#pragma once

#include "runtime/launch/module.h"

namespace tilebound::launch {

/// A variant to compile for one target.
struct Need {
  const compile::Specialisation* plain = nullptr;
  const compile::Specialisation* form = nullptr;  ///< `plain`, or it retiled, repacked or both.
  plan::Observed facts;
  size_t target = 0;
  /// The instance whose ordinary launches it serves. A backend may refuse any variant, as it would
  /// the launch, but not all of these.
  std::optional<size_t> instance;
};

struct Coverage {
  std::vector<std::vector<Tuned>> tunings;  ///< By target.
  std::vector<Need> needs;
};

/// The needs point into `kernel`. Throws the refusal of an instance that could never run.
Coverage cover(const Kernel& kernel, std::span<const Arguments> instances,
               std::span<const host::Target> targets, bool with_shares);

}  // namespace tilebound::launch
