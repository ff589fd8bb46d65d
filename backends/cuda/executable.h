#pragma once

#include "backends/cuda/artifact.h"
#include "backends/cuda/driver.h"
#include "plugins/sdk/backend.h"

namespace tilebound::cuda {

/// Three parameters of a kernel that uses faults.
struct FaultParameters {
  sdk::Fault* record;
  Address claim;
  uint64_t program_id;
};

/// Throws `limit` where the kernel of `recipe` takes more parameters than every GPU allows.
void check_parameter_count(const gpu::Recipe& recipe);

/// The kernels of one program. A launch is one query of the context, and one `cuLaunchKernel` for
/// each block loop. The device owns the module, so nothing here has to wait for a launch.
class Executable final : public sdk::Executable {
 public:
  /// `context` must be current.
  Executable(const Driver& driver, Context context, int multiprocessors, Module module,
             const Artifact& artifact, const FaultParameters& faults);

  void launch(const sdk::Launch& launch) const override;

 private:
  struct Kernel {
    Function function;
    gpu::Recipe recipe;
    int64_t resident_blocks;  ///< On the whole device, where it is persistent.
    int resident_clusters;
  };

  uint64_t value_of(const gpu::Slot& slot, const sdk::Launch& launch) const;
  bool encode(const gpu::TensorMap& map, const sdk::Launch& launch, uint64_t* words) const;
  int count_resident_clusters(Function function, const gpu::Recipe& recipe) const;
  void launch_kernel(const Kernel& kernel, const sdk::Launch& launch, bool& may_start_early) const;

  const Driver& driver_;
  Context context_;
  FaultParameters faults_;
  bool starts_early_;
  size_t tensor_count_;
  size_t slot_count_;
  std::vector<Kernel> kernels_;
};

}  // namespace tilebound::cuda
