#pragma once

#include "runtime/launch/launch.h"

namespace tilebound::launch {

struct Timing {
  double median_seconds = 0;
  double min_seconds = 0;
  size_t runs = 0;
};

using Progress = std::function<void(size_t done, size_t total)>;

/// Times a launch for about `seconds`, on copies of its tensors that keep their strides, alignment
/// and overlaps. A fault in a trial is thrown.
Timing time_launch(const Kernel& kernel, const host::Device* device, host::Stream stream,
                   Arguments arguments, double seconds, const Progress& progress);

}  // namespace tilebound::launch
