#include "backends/debug/interpreter.h"
#include "plugins/sdk/host_device.h"
#include "runtime/ir/text.h"

namespace tilebound::debug {
namespace {

class Executable final : public sdk::Executable {
 public:
  Executable(sdk::HostDevice& device, std::string_view artifact, uint64_t program_id)
      : device_(device), program_(ir::parse_program(artifact)), program_id_(program_id) {}

  void launch(const sdk::Launch& launch) const override {
    sdk::Fault fault = interpret(program_, launch);
    fault.program_id = program_id_;
    if (fault.site != 0) device_.report_fault(fault);
  }

 private:
  sdk::HostDevice& device_;
  ir::Program program_;
  uint64_t program_id_;
};

class Device final : public sdk::HostDevice {
 public:
  std::unique_ptr<sdk::Executable> load(std::string_view artifact, uint64_t program_id) override {
    return std::make_unique<Executable>(*this, artifact, program_id);
  }
};

class Backend final : public sdk::Backend {
 public:
  explicit Backend(const sdk::Context& /*context*/) {}

  sdk::CompilerInfo describe_compiler() override { return {"interpreter", {"any"}}; }

  sdk::Compiled compile(const sdk::Source& source) override {
    return {std::string(source.ir), "interpreted one lane at a time, with every check on\n"};
  }

  std::vector<sdk::DeviceInfo> list_devices() override {
    return {{.name = "debug",
             .arch = "any",
             .description = "the reference interpreter",
             .features = TB_PLUGIN_DEVICE_REFERENCE | TB_PLUGIN_DEVICE_DIAGNOSTIC}};
  }

  std::unique_ptr<sdk::Device> open_device(size_t /*index*/) override {
    return std::make_unique<Device>();
  }
};

}  // namespace
}  // namespace tilebound::debug

const tb_plugin* tb_plugin_entry() {
  static const tb_plugin table = tilebound::sdk::make_table<tilebound::debug::Backend>();
  return &table;
}
