// Timing launches on copies of their tensors.
#pragma once

#include <limits>

#include "runtime/launch/checked_launch.h"

namespace tilebound::launch {

/// The arguments of a launch, with each tensor moved to a copy that keeps its strides, its
/// alignment and its overlaps.
class Copies {
 public:
  Copies(const Binding& binding, Arguments originals, const host::Device& device,
         host::Stream stream);

  Arguments arguments() const { return arguments_; }
  /// Copies the `InOut` tensors again, so that each trial starts from the same data.
  void restore() const;

 private:
  struct Span {
    std::byte* copy;
    const void* original;
    size_t size;
  };

  const host::Device& device_;
  host::Stream stream_;
  std::deque<host::Buffer> buffers_;
  std::vector<Span> updated_;
  std::vector<tb_tensor> descriptors_;
  std::vector<tb_arg> arguments_;
};

struct Timing {
  double median_seconds = 0;
  double min_seconds = 0;
  size_t runs = 0;
};

using Progress = std::function<void(size_t done, size_t total)>;

struct TimingOptions {
  double seconds = 0;  ///< To spend, roughly.
  Progress progress;
  /// A launch that is slower than this is not worth timing well.
  double hopeless_seconds = std::numeric_limits<double>::infinity();
};

/// Runs `launch` many times. A fault is thrown.
Timing time_runs(const CheckedLaunch& launch, host::Stream stream, const TimingOptions& options);

/// Times a launch on copies of its tensors.
Timing time_launch(const Kernel& kernel, const host::Device* device, host::Stream stream,
                   Arguments arguments, const TimingOptions& options);

}  // namespace tilebound::launch
