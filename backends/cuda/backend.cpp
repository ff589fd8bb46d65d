#include "backends/cuda/backend.h"

#include <charconv>

#include "backends/cuda/device.h"
#include "backends/cuda/emit/emit.h"
#include "backends/gpu/entry_name.h"
#include "runtime/ir/text.h"

namespace tilebound::cuda {
namespace {

/// 90 for "sm_90" and "sm_90a".
int number_of(std::string_view arch) {
  int number = 0;
  if (arch.starts_with("sm_")) std::from_chars(arch.data() + 3, arch.data() + arch.size(), number);
  if (number <= 0) throw Error(ErrorCode::Target, "`{}` is not a CUDA architecture", arch);
  return number;
}

/// The lowering checks the size of a cluster where there are any.
void check_clusters(const ir::Program& program, int arch) {
  if (target_for(arch).max_cluster > 1) return;
  for (const ir::Op& op : program.body.ops) {
    const auto* grid = std::get_if<ir::Grid>(&op.attribute);
    if (grid == nullptr || grid->cluster <= 1) continue;
    throw Error(ErrorCode::Limit, "a cluster of {} blocks is more than the 1 that sm_{} takes",
                grid->cluster, arch)
        .at(op.location)
        .with_fix("leave `cluster=` out");
  }
}

/// A program on its way to NVRTC.
struct Translation {
  explicit Translation(const sdk::Source& source)
      : arch(number_of(source.arch)),
        program(ir::parse_program(source.ir)),
        lowered(gpu::lower(program, target_for(arch, source.arch.ends_with('a')))),
        text(emit_source(program, lowered, arch)) {
    check_clusters(program, arch);
    for (const gpu::Recipe& recipe : lowered.recipes) gpu::Arguments::check_count(recipe);
  }

  int arch;
  ir::Program program;
  gpu::Lowered lowered;
  std::string text;
};

}  // namespace

Backend::Backend(const sdk::Context& context)
    : nvrtc_path_(context.text("nvrtc")), driver_path_(context.text("driver")) {}

const Nvrtc& Backend::nvrtc() {
  const std::lock_guard lock(mutex_);
  return nvrtc_ ? *nvrtc_ : nvrtc_.emplace(nvrtc_path_, installed_driver_version(driver_path_));
}

const Driver& Backend::driver() {
  const std::lock_guard lock(mutex_);
  return driver_ ? *driver_ : driver_.emplace(driver_path_);
}

sdk::CompilerInfo Backend::describe_compiler() {
  return {"NVRTC " + nvrtc().version(), nvrtc().archs(), nvrtc().version_number()};
}

sdk::Compiled Backend::compile(const sdk::Source& source) {
  const Translation translation(source);
  const ir::Program& program = translation.program;
  Artifact artifact{.arch = translation.arch,
                    .code = nvrtc().compile(translation.text, source.arch),
                    .plan = gpu::LaunchPlan::for_program(program)};
  for (const gpu::Recipe& recipe : translation.lowered.recipes) {
    artifact.plan.entries.push_back(
        {gpu::entry_name(program.name, artifact.plan.entries.size()), recipe});
  }
  return {write_artifact(std::move(artifact)), translation.lowered.report};
}

std::string Backend::emit(const sdk::Source& source, std::string_view stage) {
  if (stage == "source") return Translation(source).text;
  if (stage == "layouts") return Translation(source).lowered.layouts;
  if (stage == "asm") return nvrtc().compile(Translation(source).text, source.arch).ptx;
  return sdk::Backend::emit(source, stage);
}

std::vector<sdk::DeviceInfo> Backend::list_devices() {
  const Driver& api = driver();
  int count = 0;
  api.device_get_count(&count);
  int version = 0;
  api.get_version(&version);
  std::vector<sdk::DeviceInfo> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    api.device_get(&device, ordinal);
    std::array<char, 256> name{};
    api.device_get_name(name.data(), name.size() - 1, device);
    devices.push_back(
        {.name = fmt::format("cuda:{}", ordinal),
         .arch = fmt::format("sm_{}{}",
                             api.attribute_of(device, kDeviceAttributeComputeCapabilityMajor),
                             api.attribute_of(device, kDeviceAttributeComputeCapabilityMinor)),
         .description = name.data(),
         .memory_kind = sdk::MemoryKind::Cuda,
         .memory_index = ordinal,
         .driver_version = static_cast<uint32_t>(version),
         .parallel_blocks =
             static_cast<size_t>(api.attribute_of(device, kDeviceAttributeMultiprocessorCount))});
  }
  return devices;
}

std::unique_ptr<sdk::Device> Backend::open_device(size_t index) {
  return std::make_unique<Device>(driver(), static_cast<int>(index));
}

}  // namespace tilebound::cuda
