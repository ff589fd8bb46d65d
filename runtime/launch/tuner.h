#pragma once

#include "runtime/launch/timing.h"

namespace tilebound::launch {

/// Finds the fastest `tune(...)` values and open hints for launches of this size class, and keeps
/// them in the kernel's `tunings`. Trials run on copies. It does nothing where the class has a
/// choice already, or while `stream` is being captured. `options.seconds` is for each candidate.
void tune(const Kernel& kernel, const host::Device* device, host::Stream stream,
          Arguments arguments, const TimingOptions& options);

/// What a launch turned out to need.
struct Prepared {
  const host::Device* device = nullptr;
  std::vector<std::pair<std::string, language::Constant>> constants;
  compile::Hints hints{};
  size_t workspace_bytes = 0;  ///< The scratch too.
};

/// Tunes, compiles, and makes the stream reserve the launch's temporary memory.
Prepared prepare(const Kernel& kernel, const host::Device* device, host::Stream stream,
                 Arguments arguments, const TimingOptions& options);

}  // namespace tilebound::launch
