// A backend whose launches do nothing, and which fails or tells what it is asked on request.
#include <sstream>
#include <stdexcept>

#include "plugins/sdk/host_device.h"

namespace {

using namespace tilebound;

/// Any stream with this address is being captured.
constexpr uintptr_t kCapturedStream = 0xCA;

/// What the timer shows. A launch adds 1 ms, and half as much for each of the words in the setting
/// `fast` that its program holds.
thread_local double clock_seconds = 0;

double cost_of(std::string_view program, const std::string& fast) {
  double seconds = 1e-3;
  std::istringstream words(fast);
  for (std::string word; std::getline(words, word, '|');) {
    if (program.find(word) != std::string_view::npos) seconds /= 2;
  }
  return seconds;
}

class StubExecutable : public sdk::Executable {
 public:
  StubExecutable(const sdk::Context& context, std::string_view program)
      : context_(context),
        seconds_(cost_of(program, context.text("fast"))),
        workspace_size_(context.integer("workspace")),
        is_traced_(context.integer("trace") != 0) {}

  bool uses_workspace() const override { return workspace_size_ > 0; }
  size_t workspace_size(const sdk::Launch& /*launch*/) const override { return workspace_size_; }
  void launch(const sdk::Launch& launch) const override {
    clock_seconds += seconds_;
    if (!is_traced_) return;
    context_.log(TB_PLUGIN_LOG_DEBUG,
                 fmt::format("launch on {} with {} bytes", launch.stream, launch.workspace_size));
  }

 private:
  sdk::Context context_;
  double seconds_;
  size_t workspace_size_;
  bool is_traced_;
};

class StubDevice : public sdk::HostDevice {
 public:
  explicit StubDevice(sdk::Context context) : context_(std::move(context)) {}

  std::unique_ptr<sdk::Executable> load(std::string_view artifact, uint64_t /*id*/) override {
    return std::make_unique<StubExecutable>(context_, artifact);
  }
  bool is_capturing(sdk::Stream stream) override {
    return reinterpret_cast<uintptr_t>(stream) == kCapturedStream;
  }
  double time(sdk::Stream /*stream*/, const std::function<void()>& work) override {
    const double start = clock_seconds;
    work();
    return clock_seconds - start;
  }

 private:
  sdk::Context context_;
};

class StubBackend : public sdk::Backend {
 public:
  explicit StubBackend(sdk::Context context) : context_(std::move(context)) { reach("create"); }

  sdk::CompilerInfo describe_compiler() override {
    if (context_.text("fail") == "compiler") reach("compiler");
    return {"1", {"sm_80", "sm_90"}};
  }
  sdk::Compiled compile(const sdk::Source& source) override {
    const std::string word = context_.text("refuse");
    if (source.ir == "refuse" || (!word.empty() && source.ir.find(word) != std::string::npos)) {
      throw Error(ErrorCode::Limit, "too big").at({3, 4, 5}).with_note("a note").with_fix("shrink");
    }
    return {std::string(source.ir), fmt::format("made for {}\n", source.arch)};
  }

  std::vector<sdk::DeviceInfo> list_devices() override {
    reach("devices");
    std::vector<sdk::DeviceInfo> cards;
    for (int k = 0; k < context_.integer("cards"); ++k) {
      cards.push_back({fmt::format("stub:{}", k), "sm_86", "", sdk::MemoryKind::Cuda, k});
    }
    if (!cards.empty()) return cards;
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
  static constexpr tb_plugin_option kOptions[] = {
      {"cards", TB_PLUGIN_OPTION_INTEGER}, {"fail", TB_PLUGIN_OPTION_TEXT},
      {"fast", TB_PLUGIN_OPTION_TEXT},     {"refuse", TB_PLUGIN_OPTION_TEXT},
      {"trace", TB_PLUGIN_OPTION_BOOL},    {"workspace", TB_PLUGIN_OPTION_INTEGER}};
  static constexpr int32_t kThreads[] = {64, 96};
  static constexpr int32_t kStages[] = {5};
  static constexpr tb_plugin_hint kHints[] = {{"threads", kThreads, 2}, {"stages", kStages, 1}};
  static constexpr tb_plugin_tile kTiles[] = {{"bf16", 64, 64, 32, 3}, {"bf16", 32, 32, 32, 1}};
  static const tb_plugin table = sdk::make_table<StubBackend>(kOptions, {32, kHints, kTiles, 64});
  return &table;
}
