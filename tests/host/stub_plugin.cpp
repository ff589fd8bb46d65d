// A backend whose launches do nothing, and which fails or tells what it is asked on request.
#include <stdexcept>

#include "plugins/sdk/host_device.h"

namespace {

using namespace tilebound;

class StubExecutable : public sdk::Executable {
 public:
  explicit StubExecutable(const sdk::Context& context)
      : context_(context),
        workspace_size_(context.integer("workspace")),
        is_traced_(context.integer("trace") != 0) {}

  bool uses_workspace() const override { return workspace_size_ > 0; }
  size_t workspace_size(const sdk::Launch& /*launch*/) const override { return workspace_size_; }
  void launch(const sdk::Launch& launch) const override {
    if (!is_traced_) return;
    context_.log(TB_PLUGIN_LOG_DEBUG,
                 fmt::format("launch on {} with {} bytes", launch.stream, launch.workspace_size));
  }

 private:
  sdk::Context context_;
  size_t workspace_size_;
  bool is_traced_;
};

class StubDevice : public sdk::HostDevice {
 public:
  explicit StubDevice(sdk::Context context) : context_(std::move(context)) {}

  std::unique_ptr<sdk::Executable> load(std::string_view /*artifact*/, uint64_t /*id*/) override {
    return std::make_unique<StubExecutable>(context_);
  }

 private:
  sdk::Context context_;
};

class StubBackend : public sdk::Backend {
 public:
  explicit StubBackend(sdk::Context context) : context_(std::move(context)) { reach("create"); }

  sdk::CompilerInfo describe_compiler() override { return {"1", {"sm_80", "sm_90"}}; }
  sdk::Compiled compile(const sdk::Source& source) override {
    if (source.ir == "refuse") {
      throw Error(ErrorCode::Limit, "too big").at({3, 4, 5}).with_note("a note").with_fix("shrink");
    }
    return {std::string(source.ir), fmt::format("made for {}\n", source.arch)};
  }

  std::vector<sdk::DeviceInfo> list_devices() override {
    reach("devices");
    return {{"stub", "sm_90", "host memory", sdk::MemoryKind::Host, 0, TB_PLUGIN_DEVICE_DIAGNOSTIC},
            {"stub:7", "sm_86", "claims to be a card", sdk::MemoryKind::Cuda, 7}};
  }
  std::unique_ptr<sdk::Device> open_device(size_t /*index*/) override {
    return std::make_unique<StubDevice>(context_);
  }

 private:
  void reach(const std::string& step) const {
    context_.log(TB_PLUGIN_LOG_DEBUG, "stub: " + step);
    if (context_.text("fail") == step) throw std::runtime_error("asked to fail at " + step);
  }

  sdk::Context context_;
};

}  // namespace

const tb_plugin* tb_plugin_entry() {
  static constexpr tb_plugin_option kOptions[] = {{"fail", TB_PLUGIN_OPTION_TEXT},
                                                  {"trace", TB_PLUGIN_OPTION_BOOL},
                                                  {"workspace", TB_PLUGIN_OPTION_INTEGER}};
  static const tb_plugin table = sdk::make_table<StubBackend>(kOptions);
  return &table;
}
