// The devices `sim_amdgpu:gfx942` and the like, which run on the host the very LLVM IR that the
// `hip` plugin gives its code generator. The code object is made too, but is not run.
#include "runtime/host/plugin.h"

#include <algorithm>
#include <mutex>

#include "backends/hip/artifact.h"
#include "backends/hip/emit/architecture.h"
#include "backends/hip/emit/print_buffer.h"
#include "plugins/sdk/host_device.h"
#include "tests/hip_ir/retarget.h"
#include "tests/hip_ir/workgroup.h"

namespace tilebound::amdgpu {
namespace {

constexpr std::array kArchs = {"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1200"};

class HipCompiler {
 public:
  HipCompiler() {
    const tb_plugin_context context{.size = sizeof context};
    plugin_.check(plugin_->create(&context, &backend_));
  }
  HipCompiler(const HipCompiler&) = delete;
  HipCompiler& operator=(const HipCompiler&) = delete;
  ~HipCompiler() { plugin_->destroy(backend_); }

  const std::string& build() const { return plugin_.build(); }

  sdk::Compiled compile(std::string_view ir, const std::string& arch) const {
    const tb_plugin_source source{sizeof source, ir.data(), ir.size(), arch.c_str()};
    sdk::Compiled compiled;
    plugin_.check(
        plugin_->compile(backend_, &source, into(compiled.artifact), into(compiled.report)));
    return compiled;
  }

  std::string llvm_ir(std::string_view ir, const std::string& arch) const {
    const tb_plugin_source source{sizeof source, ir.data(), ir.size(), arch.c_str()};
    std::string text;
    plugin_.check(plugin_->emit(backend_, &source, "source", into(text)));
    return text;
  }

 private:
  static tb_plugin_sink into(std::string& text) {
    return {&text, [](void* user, const char* data, size_t size) {
              static_cast<std::string*>(user)->append(data, size);
            }};
  }

  host::Plugin plugin_{HIP_PLUGIN};
  tb_plugin_backend* backend_ = nullptr;
};

/// What a workgroup and its kernel have besides tensors. One launch runs at a time.
class Device final : public sdk::HostDevice {
 public:
  explicit Device(const char* arch) : target(hip::Architecture(arch).target()) {}

  std::unique_ptr<sdk::Executable> load(std::string_view artifact, uint64_t program_id) override;

  sdk::Fault collect_fault() override {
    const std::lock_guard lock(mutex);
    claim = 0;
    record = {};
    return HostDevice::collect_fault();
  }

  gpu::Target target;
  std::mutex mutex;
  std::vector<std::byte> lds = std::vector<std::byte>(target.max_shared_bytes);
  std::vector<uint64_t> lines = std::vector<uint64_t>(hip::kPrintWords);
  sdk::Fault record{};
  uint32_t claim = 0;
};

/// The artifact is the LLVM IR, a zero byte, and the `hip` plugin's own artifact.
class Executable final : public sdk::Executable {
 public:
  Executable(Device& device, std::string_view artifact, uint64_t program_id)
      : device_(device),
        plan_(hip::read_artifact(artifact.substr(artifact.find('\0') + 1)).plan),
        code_(std::string(artifact.substr(0, artifact.find('\0'))), device.lds.data()),
        program_id_(program_id) {}

  void launch(const sdk::Launch& launch) const override {
    const std::lock_guard lock(device_.mutex);
    const uint64_t* arguments = launch.slots + launch.slot_count - plan_.argument_count;
    const auto value_of = [&](const gpu::Slot& slot) -> uint64_t {
      if (slot.kind == gpu::Slot::Kind::Constant) return slot.value;
      return (slot.kind == gpu::Slot::Kind::Address ? launch.slots : arguments)[slot.value];
    };
    for (size_t k = 0; k < plan_.entries.size(); ++k) {
      const gpu::Recipe& recipe = plan_.entries[k].recipe;
      std::vector<uint64_t> slots;
      for (const gpu::Slot& slot : recipe.slots) slots.push_back(value_of(slot));
      gpu::for_each_grid_part(recipe, value_of, [&](const gpu::GridPart& part) {
        run(code_.kernels().at(k), recipe, slots, part);
      });
    }
    hip::write_lines(device_.lines);
    device_.lines[0] = 0;
    if (device_.record.site != 0) device_.report_fault(device_.record);
  }

 private:
  void run(const HostCode::Kernel& kernel, const gpu::Recipe& recipe, std::vector<uint64_t> words,
           const gpu::GridPart& part) const {
    const auto address = [](const void* pointer) { return reinterpret_cast<uint64_t>(pointer); };
    words.insert(words.end(), part.origin.begin(), part.origin.end());
    if (recipe.uses_faults)
      words.insert(words.end(), {address(&device_.record), address(&device_.claim), program_id_});
    if (words.size() < kernel.argument_count) words.push_back(address(device_.lines.data()));
    ensure(words.size() == kernel.argument_count,
           "a kernel's arguments are not those of its recipe");

    std::array<uint32_t, 3> id{};
    auto& [x, y, z] = id;
    for (z = 0; z < part.size[2]; ++z) {
      for (y = 0; y < part.size[1]; ++y) {
        for (x = 0; x < part.size[0]; ++x) {
          // LDS starts with whatever an earlier workgroup left. As a float, this is a NaN.
          std::fill_n(device_.lds.begin(), recipe.shared_bytes, std::byte{0xFF});
          run_workgroup(kernel.run, words.data(), recipe.threads, device_.target.wave_size, id);
        }
      }
    }
  }

  Device& device_;
  gpu::LaunchPlan plan_;
  HostCode code_;
  uint64_t program_id_;
};

std::unique_ptr<sdk::Executable> Device::load(std::string_view artifact, uint64_t program_id) {
  return std::make_unique<Executable>(*this, artifact, program_id);
}

class Backend final : public sdk::Backend {
 public:
  explicit Backend(const sdk::Context& /*context*/) {}

  sdk::CompilerInfo describe_compiler() override {
    return {compiler_.build(), {kArchs.begin(), kArchs.end()}};
  }

  sdk::Compiled compile(const sdk::Source& source) override {
    const std::string arch(source.arch);
    sdk::Compiled compiled = compiler_.compile(source.ir, arch);
    compiled.artifact.insert(0, compiler_.llvm_ir(source.ir, arch) + '\0');
    return compiled;
  }

  std::vector<sdk::DeviceInfo> list_devices() override {
    std::vector<sdk::DeviceInfo> devices;
    for (const char* arch : kArchs) {
      devices.push_back({.name = fmt::format("sim_amdgpu:{}", arch),
                         .arch = arch,
                         .description = "runs AMDGPU's LLVM IR on the host",
                         .features = TB_PLUGIN_DEVICE_DIAGNOSTIC});
    }
    return devices;
  }

  std::unique_ptr<sdk::Device> open_device(size_t index) override {
    return std::make_unique<Device>(kArchs.at(index));
  }

 private:
  HipCompiler compiler_;
};

}  // namespace
}  // namespace tilebound::amdgpu

const tb_plugin* tb_plugin_entry() {
  static const tb_plugin table =
      tilebound::sdk::make_table<tilebound::amdgpu::Backend>({}, {.product_row_alignment = 32});
  return &table;
}
