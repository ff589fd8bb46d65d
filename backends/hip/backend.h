#pragma once

#include <mutex>
#include <optional>

#include "backends/hip/runtime.h"
#include "plugins/sdk/backend.h"

namespace tilebound::hip {

/// Compiling needs no part of ROCm. Running opens the HIP runtime, when it is first needed.
class Backend final : public sdk::Backend {
 public:
  explicit Backend(sdk::Context context) : context_(std::move(context)) {}

  sdk::CompilerInfo describe_compiler() override;
  sdk::Compiled compile(const sdk::Source& source) override;
  std::string emit(const sdk::Source& source, std::string_view stage) override;

  std::vector<sdk::DeviceInfo> list_devices() override;
  std::unique_ptr<sdk::Device> open_device(size_t index) override;

 private:
  const Runtime& runtime();

  sdk::Context context_;
  std::mutex mutex_;
  std::optional<Runtime> runtime_;
};

}  // namespace tilebound::hip
