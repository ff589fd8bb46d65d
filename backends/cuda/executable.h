#pragma once

#include "backends/cuda/artifact.h"
#include "backends/cuda/driver.h"
#include "backends/gpu/host/arguments.h"

namespace tilebound::cuda {

/// The kernels of one program. A launch is one query of the context, and one `cuLaunchKernel` for
/// each block loop. The device owns the module, so nothing here has to wait for a launch.
class Executable final : public sdk::Executable {
 public:
  /// `context` must be current.
  Executable(const Driver& driver, const gpu::DeviceContext& context, int multiprocessors,
             gpu::Module module, const Artifact& artifact, const gpu::FaultArguments& faults);

  void launch(const sdk::Launch& launch) const override;

 private:
  struct Kernel {
    gpu::Function function;
    const gpu::Recipe& recipe;
    int64_t resident_blocks;  ///< On the whole device, where it is persistent.
    int resident_clusters;
  };

  bool encode(const gpu::TensorMap& map, const gpu::SlotValues& value_of, uint64_t* words) const;
  int count_resident_clusters(gpu::Function function, const gpu::Recipe& recipe) const;
  void launch_kernel(const Kernel& kernel, const gpu::SlotValues& values, gpu::Stream stream,
                     bool& may_start_early) const;

  const Driver& driver_;
  const gpu::DeviceContext& context_;
  gpu::LaunchPlan plan_;
  gpu::FaultArguments faults_;
  bool starts_early_;
  bool overlaps_earlier_launch_ = false;
  std::vector<Kernel> kernels_;
};

}  // namespace tilebound::cuda
