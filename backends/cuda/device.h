#pragma once

#include "backends/cuda/artifact.h"
#include "backends/cuda/driver.h"
#include "backends/gpu/host/vendor_device.h"

namespace tilebound::cuda {

/// One GPU, through the primary context that the frameworks use too.
class Device final : public gpu::VendorDevice {
 public:
  Device(const Driver& driver, int ordinal);

  std::unique_ptr<sdk::Executable> load(std::string_view bytes, uint64_t program_id) override;

 private:
  gpu::Module load_module(const Artifact& artifact);

  const Driver& driver_;
  int device_ = 0;
};

}  // namespace tilebound::cuda
