#include "backends/cuda/executable.h"

#include <bit>

#include "backends/cuda/emit/emit.h"

namespace tilebound::cuda {
namespace {

/// 4 KiB, of 8 bytes each.
constexpr size_t kMaxParameters = 512;
/// The origins, the three for faults, and the mask of tensor maps.
constexpr size_t kFixedParameters = 7;
constexpr size_t kMapWords = 16;
constexpr size_t kMaxMapRank = 5;
/// A kernel must ask for more than this.
constexpr int kDefaultSharedBytes = 48 * 1024;

/// What `cuLaunchKernelEx` is told about one part of a grid.
class Configuration {
 public:
  Configuration(const gpu::Recipe& recipe, const gpu::GridPart& part, Stream stream, bool is_early)
      : config_{.block = {static_cast<unsigned>(recipe.threads), 1, 1},
                .shared_bytes = static_cast<unsigned>(recipe.shared_bytes),
                .stream = stream,
                .attributes = attributes_.data()} {
    std::ranges::copy(part.size, config_.grid.begin());
    if (part.cluster > 1) {
      add({kLaunchAttributeClusterDimension, {static_cast<unsigned>(part.cluster), 1, 1}});
    }
    if (is_early) add({kLaunchAttributeProgrammaticStreamSerialization, {1}});
  }
  Configuration(const Configuration&) = delete;
  Configuration& operator=(const Configuration&) = delete;

  const LaunchConfig* get() const { return &config_; }

 private:
  void add(const LaunchAttribute& attribute) { attributes_[config_.attribute_count++] = attribute; }

  std::array<LaunchAttribute, 2> attributes_{};
  LaunchConfig config_;
};

}  // namespace

void check_parameter_count(const gpu::Recipe& recipe) {
  const int64_t most = kMaxParameters - kFixedParameters - kMapWords * recipe.tensor_maps.size();
  if (std::ssize(recipe.slots) <= most) return;
  throw Error(ErrorCode::Limit, "a block loop reads {} values from the host, and a GPU takes {}",
              recipe.slots.size(), most)
      .with_fix("split the block loop, or pass the values in a tensor");
}

Executable::Executable(const Driver& driver, Context context, int multiprocessors, Module module,
                       const Artifact& artifact, const FaultParameters& faults)
    : driver_(driver),
      context_(context),
      faults_(faults),
      starts_early_(starts_early(artifact.arch)),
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
    int each = 0;
    if (recipe.is_persistent) {
      driver.count_resident_blocks(&each, function, recipe.threads, recipe.shared_bytes);
    }
    // Where none fits, the launch says why.
    kernels_.push_back({function, recipe, int64_t{multiprocessors} * std::max(each, 1),
                        count_resident_clusters(function, recipe)});
  }
}

int Executable::count_resident_clusters(Function function, const gpu::Recipe& recipe) const {
  if (recipe.cluster == 1) return 0;
  const gpu::GridPart one{.size = {recipe.cluster, 1, 1}, .cluster = recipe.cluster};
  int count = 0;
  driver_.count_resident_clusters(&count, function, Configuration(recipe, one, {}, false).get());
  if (count > 0) return count;
  throw Error(ErrorCode::Limit,
              "the device cannot run a cluster of {} blocks, each of {} threads and {} bytes of "
              "shared memory",
              recipe.cluster, recipe.threads, recipe.shared_bytes)
      .with_fix("give a smaller `cluster=`");
}

void Executable::launch(const sdk::Launch& launch) const {
  ensure(launch.slot_count == slot_count_, "a launch does not have the slots of its program");
  const InContext in_context(driver_, context_);
  // The first to run, which an empty grid may make any of them, starts in the stream's own order.
  bool may_start_early = false;
  for (const Kernel& kernel : kernels_) launch_kernel(kernel, launch, may_start_early);
}

uint64_t Executable::value_of(const gpu::Slot& slot, const sdk::Launch& launch) const {
  if (slot.kind == gpu::Slot::Kind::Constant) return slot.value;
  return launch.slots[slot.value + (slot.kind == gpu::Slot::Kind::Address ? 0 : tensor_count_)];
}

/// Returns false where the copy engine cannot follow the tensor, and the kernel must do without.
bool Executable::encode(const gpu::TensorMap& map, const sdk::Launch& launch,
                        uint64_t* words) const {
  std::fill_n(words, kMapWords, 0);
  if (!gpu::is_mappable(map, [&](const gpu::Slot& slot) { return value_of(slot, launch); })) {
    return false;
  }
  std::array<uint64_t, kMaxMapRank> lengths{};
  std::array<uint64_t, kMaxMapRank> strides{};
  std::array<uint32_t, kMaxMapRank> box{};
  constexpr std::array<uint32_t, kMaxMapRank> kSteps = {1, 1, 1, 1, 1};
  for (size_t axis = 0; axis < map.axes.size(); ++axis) {
    lengths.at(axis) = value_of(map.axes[axis].length, launch);
    strides[axis] = lengths[axis] == 1
                        ? gpu::kChunkBytes
                        : value_of(map.axes[axis].stride, launch) * map.element_bytes;
    box[axis] = map.axes[axis].box;
  }
  const int dtype = map.rounds_to_tf32
                        ? kTensorMapTf32
                        : kTensorMapUnsignedTypes.at(std::countr_zero<unsigned>(map.element_bytes));
  // Rows of 32, 64 and 128 bytes have the modes 1, 2 and 3.
  const int swizzle = std::countr_zero(box[0] * map.element_bytes / gpu::kChunkBytes);
  return driver_.encode_tensor_map.attempt(words, dtype, map.axes.size(),
                                           reinterpret_cast<Address>(launch.slots[map.tensor]),
                                           lengths.data(), &strides[1], box.data(), kSteps.data(),
                                           0, swizzle, kTensorMapL2Promotion128B, 0) == 0;
}

void Executable::launch_kernel(const Kernel& kernel, const sdk::Launch& launch,
                               bool& may_start_early) const {
  const bool is_early = may_start_early;
  const gpu::Recipe& recipe = kernel.recipe;
  const auto value = [&](const gpu::Slot& slot) { return value_of(slot, launch); };
  alignas(128) std::array<uint64_t, kMaxParameters> parameters;
  uint64_t* end = parameters.data();
  uint64_t mapped = 0;
  for (size_t map = 0; map < recipe.tensor_maps.size(); ++map, end += kMapWords) {
    mapped |= uint64_t{encode(recipe.tensor_maps[map], launch, end)} << map;
  }
  uint64_t* const origin = std::ranges::transform(recipe.slots, end, value).out;
  end = origin + 3;
  if (recipe.uses_faults) {
    *end++ = reinterpret_cast<uintptr_t>(faults_.record);
    *end++ = reinterpret_cast<uintptr_t>(faults_.claim);
    *end++ = faults_.program_id;
  }
  if (!recipe.tensor_maps.empty()) *end++ = mapped;

  std::array<void*, kMaxParameters> pointers;
  uint64_t* next = parameters.data();
  for (size_t k = 0; next != end; ++k) {
    pointers[k] = next;
    next += k < recipe.tensor_maps.size() ? kMapWords : 1;
  }
  const auto launch_part = [&](const gpu::GridPart& part) {
    std::ranges::copy(part.origin, origin);
    may_start_early = starts_early_;
    if (is_early || part.cluster > 1) {
      return driver_.launch_with(Configuration(recipe, part, launch.stream, is_early).get(),
                                 kernel.function, pointers.data(), nullptr);
    }
    driver_.launch_kernel(kernel.function, part.size[0], part.size[1], part.size[2], recipe.threads,
                          1, 1, recipe.shared_bytes, launch.stream, pointers.data(), nullptr);
  };
  gpu::for_each_grid_part(recipe, value, launch_part, kernel.resident_blocks,
                          kernel.resident_clusters);
}

}  // namespace tilebound::cuda
