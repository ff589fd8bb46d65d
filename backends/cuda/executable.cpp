#include "backends/cuda/executable.h"

namespace tilebound::cuda {
namespace {

/// 4 KiB, of 8 bytes each.
constexpr size_t kMaxParameters = 512;
constexpr size_t kMaxSlots = kMaxParameters - 6;
/// A kernel must ask for more than this.
constexpr int kDefaultSharedBytes = 48 * 1024;

}  // namespace

void check_parameter_count(const gpu::Recipe& recipe) {
  if (recipe.slots.size() <= kMaxSlots) return;
  throw Error(ErrorCode::Limit, "a block loop reads {} values from the host, and a GPU takes {}",
              recipe.slots.size(), kMaxSlots)
      .with_fix("split the block loop, or pass the values in a tensor");
}

Executable::Executable(const Driver& driver, Context context, Module module,
                       const Artifact& artifact, const FaultParameters& faults)
    : driver_(driver),
      context_(context),
      faults_(faults),
      tensor_count_(artifact.tensor_count),
      slot_count_(tensor_count_ + artifact.argument_count) {
  for (const auto& [name, recipe] : artifact.entries) {
    check_parameter_count(recipe);
    Function function = nullptr;
    driver.module_get_function(&function, module, name.c_str());
    if (recipe.shared_bytes > kDefaultSharedBytes) {
      driver.function_set_attribute(function, kFuncAttributeMaxDynamicSharedSizeBytes,
                                    recipe.shared_bytes);
    }
    kernels_.push_back({function, recipe});
  }
}

void Executable::launch(const sdk::Launch& launch) const {
  ensure(launch.slot_count == slot_count_, "a launch does not have the slots of its program");
  const InContext in_context(driver_, context_);
  for (const Kernel& kernel : kernels_) launch_kernel(kernel, launch);
}

void Executable::launch_kernel(const Kernel& kernel, const sdk::Launch& launch) const {
  const gpu::Recipe& recipe = kernel.recipe;
  const auto value_of = [&](const gpu::Slot& slot) -> uint64_t {
    if (slot.kind == gpu::Slot::Kind::Constant) return slot.value;
    return launch.slots[slot.value + (slot.kind == gpu::Slot::Kind::Address ? 0 : tensor_count_)];
  };
  std::array<uint64_t, kMaxParameters> parameters;
  uint64_t* const origin = std::ranges::transform(recipe.slots, parameters.data(), value_of).out;
  uint64_t* end = origin + 3;
  if (recipe.uses_faults) {
    *end++ = reinterpret_cast<uintptr_t>(faults_.record);
    *end++ = reinterpret_cast<uintptr_t>(faults_.claim);
    *end++ = faults_.program_id;
  }
  size_t bytes = (end - parameters.data()) * sizeof(uint64_t);
  std::array<void*, 5> buffer = {reinterpret_cast<void*>(kLaunchParamBufferPointer),
                                 parameters.data(), reinterpret_cast<void*>(kLaunchParamBufferSize),
                                 &bytes, nullptr};

  gpu::for_each_grid_part(recipe, value_of, [&](const gpu::GridPart& part) {
    std::ranges::copy(part.origin, origin);
    driver_.launch_kernel(kernel.function, part.size[0], part.size[1], part.size[2], recipe.threads,
                          1, 1, recipe.shared_bytes, launch.stream, nullptr, buffer.data());
  });
}

}  // namespace tilebound::cuda
