// The ways to launch.
#pragma once

#include "runtime/launch/checked_launch.h"

namespace tilebound::launch {

/// Queues `program` with fresh scratch, or throws the device's pending fault instead.
void submit(const host::Program& program, const Slots& slots, host::Stream stream);

void launch(const Kernel& kernel, const host::Device* device, host::Stream stream,
            Arguments arguments);

/// A launch that was checked once, and may run many times.
class RecordedLaunch {
 public:
  RecordedLaunch(const Kernel& kernel, const host::Device* device, Arguments arguments);
  RecordedLaunch(const RecordedLaunch&) = delete;
  RecordedLaunch& operator=(const RecordedLaunch&) = delete;

  const Kernel& kernel() const { return kernel_; }
  bool can_fault() const { return can_fault_; }
  /// A refusal leaves it as it was.
  void set_arguments(Arguments arguments);
  void run(host::Stream stream) const { submit(*program_, slots_, stream); }

 private:
  const Kernel& kernel_;
  const host::Device* chosen_device_;
  const host::Program* program_ = nullptr;
  std::vector<uint64_t> slot_values_;
  Slots slots_;
  bool can_fault_ = false;
};

struct Candidate {
  const Kernel& kernel;
  const host::Device* device;
  Arguments arguments;
};

/// The first of `count` candidates that would not be refused. Throws `contract` if all would be.
size_t first_supported(size_t count, const std::function<Candidate(size_t)>& candidate_at);

}  // namespace tilebound::launch
