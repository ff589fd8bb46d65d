#include "backends/cuda/executable.h"

#include <bit>

#include "backends/cuda/emit/emit.h"

namespace tilebound::cuda {
namespace {

constexpr size_t kMaxMapRank = 5;
/// A kernel must ask for more than this.
constexpr int kDefaultSharedBytes = 48 * 1024;

/// What `cuLaunchKernelEx` is told about one part of a grid.
class Configuration {
 public:
  Configuration(const gpu::Recipe& recipe, const gpu::GridPart& part, gpu::Stream stream,
                bool is_early)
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

Executable::Executable(const Driver& driver, const gpu::DeviceContext& context, int multiprocessors,
                       gpu::Module module, const Artifact& artifact,
                       const gpu::FaultArguments& faults)
    : driver_(driver),
      context_(context),
      plan_(artifact.plan),
      faults_(faults),
      starts_early_(starts_early(artifact.arch)) {
  for (const auto& [name, recipe] : plan_.entries) {
    gpu::Arguments::check_count(recipe);
    gpu::Function function = nullptr;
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
  // Of several, the first to run, which an empty grid may make any, starts in the stream's order.
  if (!starts_early_ || kernels_.size() != 1) return;
  const gpu::Recipe& only = kernels_[0].recipe;
  overlaps_earlier_launch_ = overlaps_earlier_launch(only) &&
                             (only.cluster == 1 || artifact.clusters_await_earlier_launch);
}

int Executable::count_resident_clusters(gpu::Function function, const gpu::Recipe& recipe) const {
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
  const gpu::SlotValues values(plan_, launch);
  const gpu::InContext in_context(context_);
  bool may_start_early = overlaps_earlier_launch_;
  for (const Kernel& kernel : kernels_)
    launch_kernel(kernel, values, launch.stream, may_start_early);
}

/// Returns false where the copy engine cannot follow the tensor, and the kernel must do without.
bool Executable::encode(const gpu::TensorMap& map, const gpu::SlotValues& value_of,
                        uint64_t* words) const {
  std::fill_n(words, gpu::Arguments::kMapWords, 0);
  if (!gpu::is_mappable(map, value_of)) return false;
  std::array<uint64_t, kMaxMapRank> lengths{};
  std::array<uint64_t, kMaxMapRank> strides{};
  std::array<uint32_t, kMaxMapRank> box{};
  std::array<uint32_t, kMaxMapRank> steps{};
  for (size_t axis = 0; axis < map.axes.size(); ++axis) {
    lengths.at(axis) = value_of(map.axes[axis].length);
    const int64_t stride = map.in_engine_units(value_of(map.axes[axis].stride));
    strides[axis] = lengths[axis] == 1 ? gpu::kChunkBytes : stride * map.element_bytes;
    steps[axis] = map.axes[axis].step;
    box[axis] = map.axes[axis].box * steps[axis];
  }
  lengths[0] = map.in_engine_units(lengths[0]);
  const int dtype = map.rounds_to_tf32
                        ? kTensorMapTf32
                        : kTensorMapUnsignedTypes.at(std::countr_zero<unsigned>(map.element_bytes));
  // Rows of 32, 64 and 128 bytes have the modes 1, 2 and 3.
  const int swizzle = std::countr_zero(box[0] * map.element_bytes / gpu::kChunkBytes);
  const uint64_t address = map.in_engine_units(value_of({gpu::Slot::Kind::Address, map.tensor}));
  return driver_.encode_tensor_map.attempt(
             words, dtype, map.axes.size(), reinterpret_cast<gpu::Address>(address), lengths.data(),
             &strides[1], box.data(), steps.data(), 0, swizzle, kTensorMapL2Promotion128B, 0) == 0;
}

void Executable::launch_kernel(const Kernel& kernel, const gpu::SlotValues& values,
                               gpu::Stream stream, bool& may_start_early) const {
  const bool is_early = may_start_early;
  const gpu::Recipe& recipe = kernel.recipe;
  gpu::Arguments arguments;
  uint64_t mapped = 0;
  for (size_t map = 0; map < recipe.tensor_maps.size(); ++map) {
    uint64_t* words = arguments.add_words(gpu::Arguments::kMapWords);
    mapped |= uint64_t{encode(recipe.tensor_maps[map], values, words)} << map;
  }
  arguments.add_common(recipe, values, faults_);
  if (!recipe.tensor_maps.empty()) arguments.add(mapped);
  const auto launch_part = [&](const gpu::GridPart& part) {
    may_start_early = starts_early_;
    if (is_early || part.cluster > 1) {
      return driver_.launch_with(Configuration(recipe, part, stream, is_early).get(),
                                 kernel.function, arguments.for_part(part), nullptr);
    }
    driver_.launch_kernel(kernel.function, part.size[0], part.size[1], part.size[2], recipe.threads,
                          1, 1, recipe.shared_bytes, stream, arguments.for_part(part), nullptr);
  };
  gpu::for_each_grid_part(recipe, values, launch_part, kernel.resident_blocks,
                          kernel.resident_clusters);
}

}  // namespace tilebound::cuda
