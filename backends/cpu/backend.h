// The `cpu` backend.
#pragma once

#include "plugins/sdk/backend.h"

namespace tilebound::cpu {

class Backend final : public sdk::Backend {
 public:
  explicit Backend(const sdk::Context& context);

  sdk::CompilerInfo describe_compiler() override;
  sdk::Compiled compile(const sdk::Source& source) override;
  /// "source" is LLVM IR.
  std::string emit(const sdk::Source& source, std::string_view stage) override;

  std::vector<sdk::DeviceInfo> list_devices() override;
  std::unique_ptr<sdk::Device> open_device(size_t index) override;

 private:
  int64_t threads_;
};

}  // namespace tilebound::cpu
