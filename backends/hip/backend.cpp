#include "backends/hip/backend.h"

#include "backends/hip/compilation.h"
#include "backends/hip/device.h"
#include "runtime/ir/text.h"

namespace tilebound::hip {
namespace {

template <size_t kSize>
std::string text_of(const std::array<char, kSize>& field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

}  // namespace

const Runtime& Backend::runtime() {
  const std::lock_guard lock(mutex_);
  return runtime_ ? *runtime_ : runtime_.emplace(context_.text("runtime"));
}

sdk::CompilerInfo Backend::describe_compiler() {
  return {.version = compiler_version(),
          .archs = architecture_names(),
          .bundle_archs = {"gfx90a", "gfx942", "gfx950", "gfx1100"}};
}

sdk::Compiled Backend::compile(const sdk::Source& source) {
  const Architecture architecture(source.arch);
  auto [program, lowered, code] = compile_to_fit(ir::parse_program(source.ir), architecture);
  Artifact artifact{std::string(source.arch), std::move(code.bytes),
                    gpu::LaunchPlan::for_program(program)};
  for (size_t k = 0; k < code.entries.size(); ++k) {
    artifact.plan.entries.push_back({code.entries[k].name, lowered.recipes[k]});
    artifact.prints.push_back(code.entries[k].prints ? 1 : 0);
  }
  return {write_artifact(std::move(artifact)), lowered.report + code.report};
}

std::string Backend::emit(const sdk::Source& source, std::string_view stage) {
  if (stage != "layouts" && stage != "source" && stage != "asm") {
    return sdk::Backend::emit(source, stage);
  }
  const Architecture architecture(source.arch);
  const auto [program, lowered, code] = compile_to_fit(ir::parse_program(source.ir), architecture);
  if (stage == "layouts") return lowered.layouts;
  return (stage == "source" ? emit_source : emit_assembly)(program, lowered, architecture,
                                                           code.manner);
}

std::vector<sdk::DeviceInfo> Backend::list_devices() {
  const Runtime& api = runtime();
  int count = 0;
  api.device_get_count(&count);
  std::vector<sdk::DeviceInfo> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    DeviceProperties properties{};
    api.get_device_properties(&properties, ordinal);
    devices.push_back({.name = fmt::format("hip:{}", ordinal),
                       .arch = text_of(properties.target),
                       .description = text_of(properties.name),
                       .memory_kind = sdk::MemoryKind::Hip,
                       .memory_index = ordinal});
  }
  return devices;
}

std::unique_ptr<sdk::Device> Backend::open_device(size_t index) {
  return std::make_unique<Device>(runtime(), static_cast<int>(index), context_);
}

}  // namespace tilebound::hip
