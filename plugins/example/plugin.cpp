// The backend `example`: it prints a proved program as C, builds that with the system's compiler,
// and runs the blocks one after another on the calling thread.
#include "c_source.h"
#include "c_toolchain.h"
#include "plugins/sdk/host_device.h"
#include "runtime/ir/text.h"

namespace example {
namespace {

using namespace tilebound;

constexpr const char* kArch = "c";

class Executable final : public sdk::Executable {
 public:
  Executable(sdk::HostDevice& device, std::string_view artifact, uint64_t program_id)
      : device_(device),
        library_(artifact),
        entry_(reinterpret_cast<Entry*>(library_.find(kEntryName))),
        workspace_size_(*static_cast<const size_t*>(library_.find(kWorkspaceSizeName))),
        program_id_(program_id) {}

  // Tiles may be too large for a stack, and launches may run at once, so each gets a workspace.
  bool uses_workspace() const override { return true; }
  size_t workspace_size(const sdk::Launch& /*launch*/) const override { return workspace_size_; }

  void launch(const sdk::Launch& launch) const override {
    sdk::Fault fault{.program_id = program_id_};
    entry_(launch.slots, launch.workspace, &fault);
    if (fault.site != 0) device_.report_fault(fault);
  }

 private:
  sdk::HostDevice& device_;
  LoadedLibrary library_;
  Entry* entry_;
  size_t workspace_size_;
  uint64_t program_id_;
};

/// An accelerator derives from `sdk::Device` instead, and also allocates, copies and waits.
class Device final : public sdk::HostDevice {
 public:
  std::unique_ptr<sdk::Executable> load(std::string_view artifact, uint64_t program_id) override {
    return std::make_unique<Executable>(*this, artifact, program_id);
  }
};

class Backend final : public sdk::Backend {
 public:
  explicit Backend(const sdk::Context& context) : compiler_(context.text("compiler", "cc")) {}

  sdk::CompilerInfo describe_compiler() override {
    return {.version = compiler_.version(), .archs = {kArch}};
  }

  sdk::Compiled compile(const sdk::Source& source) override {
    return {.artifact = compiler_.shared_library(emit(source, "source")),
            .report = "one loop for each operation, one block at a time\n"};
  }

  std::string emit(const sdk::Source& source, std::string_view stage) override {
    if (stage == "source") return print_c(ir::parse_program(source.ir));
    if (stage == "asm") return compiler_.assembly(emit(source, "source"));
    return sdk::Backend::emit(source, stage);
  }

  std::vector<sdk::DeviceInfo> list_devices() override {
    return {{.name = "example", .arch = kArch, .description = "C on one core of the host"}};
  }

  std::unique_ptr<sdk::Device> open_device(size_t /*index*/) override {
    return std::make_unique<Device>();
  }

 private:
  Compiler compiler_;
};

}  // namespace
}  // namespace example

const tb_plugin* tb_plugin_entry() {
  static constexpr tb_plugin_option kOptions[] = {{"compiler", TB_PLUGIN_OPTION_TEXT}};
  static const tb_plugin table = tilebound::sdk::make_table<example::Backend>(kOptions);
  return &table;
}
