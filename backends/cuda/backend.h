#pragma once

#include <mutex>
#include <optional>

#include "backends/cuda/driver.h"
#include "backends/cuda/nvrtc.h"
#include "plugins/sdk/backend.h"

namespace tilebound::cuda {

/// Compiling opens NVRTC alone, and running the driver alone, each when it is first needed.
class Backend final : public sdk::Backend {
 public:
  explicit Backend(const sdk::Context& context);

  sdk::CompilerInfo describe_compiler() override;
  sdk::Compiled compile(const sdk::Source& source) override;
  std::string emit(const sdk::Source& source, std::string_view stage) override;

  std::vector<sdk::DeviceInfo> list_devices() override;
  std::unique_ptr<sdk::Device> open_device(size_t index) override;

 private:
  const Nvrtc& nvrtc();
  const Driver& driver();

  std::string nvrtc_path_;
  std::string driver_path_;
  std::mutex mutex_;
  std::optional<Nvrtc> nvrtc_;
  std::optional<Driver> driver_;
};

}  // namespace tilebound::cuda
