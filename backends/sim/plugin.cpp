#include <algorithm>
#include <cstring>

#include "backends/gpu/amd_target.h"
#include "backends/gpu/lower.h"
#include "backends/gpu/nvidia_tiles.h"
#include "backends/sim/simulator.h"
#include "runtime/ir/text.h"

namespace tilebound::sim {
namespace {

/// So small that ordinary tests reach the grids that a GPU launches in several parts.
constexpr std::array<int64_t, 3> kMaxGrid = {61, 5, 3};

struct Model {
  const char* device;
  const char* arch;
  const char* hardware;
  gpu::Target target;
};

constexpr gpu::Target amd_model(gpu::MatrixCores cores) {
  gpu::Target target = gpu::amd_target(cores);
  target.max_grid = kMaxGrid;
  return target;
}

constexpr auto kModels = std::to_array<Model>({
    {"sim:cuda",
     "wave32",
     "an sm_90a GPU",
     {.max_shared_bytes = 227 * 1024,
      .max_grid = kMaxGrid,
      .matrix_cores = gpu::MatrixCores::Sm89,
      .has_roles = true,
      .has_pair_arithmetic = true,
      .has_copy_engine = true,
      .has_group_products = true,
      .max_cluster = 8}},
    {"sim:sm_80",
     "wave32-sm_80",
     "an sm_80 GPU",
     {.max_shared_bytes = 163 * 1024,
      .max_grid = kMaxGrid,
      .matrix_cores = gpu::MatrixCores::Sm80,
      .has_roles = true,
      .has_pair_arithmetic = true}},
    {"sim:hip", "wave64", "a gfx942 GPU", amd_model(gpu::MatrixCores::Gfx942)},
    {"sim:gfx90a", "wave64-gfx90a", "a gfx90a GPU", amd_model(gpu::MatrixCores::Gfx90a)},
    {"sim:gfx950", "wave64-gfx950", "a gfx950 GPU", amd_model(gpu::MatrixCores::Gfx950)},
    {"sim:gfx1100", "wave32-gfx1100", "a gfx1100 GPU", amd_model(gpu::MatrixCores::Gfx1100)},
});

const gpu::Target& target_named(std::string_view arch) {
  const auto* model = std::ranges::find(kModels, arch, &Model::arch);
  if (model == kModels.end()) throw Error(ErrorCode::Target, "`sim` has no target `{}`", arch);
  return model->target;
}

/// The artifact is the proved program. Lowering it again takes less than simulating it.
class Executable final : public sdk::Executable {
 public:
  Executable(sdk::HostDevice& device, const gpu::Target& target, std::string_view artifact,
             uint64_t program_id)
      : device_(device),
        wave_size_(target.wave_size),
        program_(ir::parse_program(artifact)),
        lowered_(gpu::lower(program_, target)),
        program_id_(program_id) {}

  void launch(const sdk::Launch& launch) const override {
    const std::vector<sdk::TensorMemory> tensors = sdk::tensors_of(program_, launch);
    const auto arguments =
        std::span(launch.slots, launch.slot_count).last(program_.body.arguments.size());
    // As on a GPU, every block loop starts, and must itself notice an earlier fault.
    for (size_t loop = 0; loop < lowered_.kernels.size(); ++loop) {
      simulate(lowered_.kernels[loop], lowered_.recipes[loop], wave_size_,
               {arguments, tensors, device_, program_id_});
    }
  }

 private:
  sdk::HostDevice& device_;
  int wave_size_;
  ir::Program program_;
  gpu::Lowered lowered_;
  uint64_t program_id_;
};

class Device final : public sdk::HostDevice {
 public:
  explicit Device(const gpu::Target& target) : target_(target) {}

  std::unique_ptr<sdk::Executable> load(std::string_view artifact, uint64_t program_id) override {
    return std::make_unique<Executable>(*this, target_, artifact, program_id);
  }

  /// A GPU's workspace holds what the last launch left. These bytes are NaNs, and so would show.
  void* acquire_temporary(sdk::Stream stream, size_t size) override {
    return std::memset(HostDevice::acquire_temporary(stream, size), UINT8_MAX, size);
  }

 private:
  gpu::Target target_;
};

class Backend final : public sdk::Backend {
 public:
  explicit Backend(const sdk::Context& /*context*/) {}

  sdk::CompilerInfo describe_compiler() override {
    sdk::CompilerInfo info{.version = "thread IR"};
    for (const Model& model : kModels) info.archs.emplace_back(model.arch);
    return info;
  }

  sdk::Compiled compile(const sdk::Source& source) override {
    return {std::string(source.ir),
            gpu::lower(ir::parse_program(source.ir), target_named(source.arch)).report};
  }

  std::string emit(const sdk::Source& source, std::string_view stage) override {
    if (stage != "layouts") return sdk::Backend::emit(source, stage);
    return gpu::lower(ir::parse_program(source.ir), target_named(source.arch)).layouts;
  }

  std::vector<sdk::DeviceInfo> list_devices() override {
    std::vector<sdk::DeviceInfo> devices;
    for (const Model& model : kModels) {
      devices.push_back({.name = model.device,
                         .arch = model.arch,
                         .description = fmt::format("simulates {}", model.hardware),
                         .features = TB_PLUGIN_DEVICE_DIAGNOSTIC});
    }
    return devices;
  }

  std::unique_ptr<sdk::Device> open_device(size_t index) override {
    return std::make_unique<Device>(kModels.at(index).target);
  }
};

}  // namespace
}  // namespace tilebound::sim

const tb_plugin* tb_plugin_entry() {
  static const tb_plugin table = tilebound::sdk::make_table<tilebound::sim::Backend>(
      {}, {.product_row_alignment = 32,
           .product_tiles = tilebound::gpu::kNvidiaTiles,
           .parallel_blocks = tilebound::gpu::kNvidiaMultiprocessors,
           .can_share_tiles = true});
  return &table;
}
