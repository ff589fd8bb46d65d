#include "backends/cuda/artifact.h"

#include <cstring>

namespace tilebound::cuda {
namespace {

/// "TBCUDA", and a number that rises whenever the members below change.
constexpr int64_t kFormat = 0x03'00'41'44'55'43'42'54;

[[noreturn]] void refuse() {
  throw Error(ErrorCode::Plugin, "the compiled kernel is damaged, or from another version")
      .with_fix("compile it again");
}

/// Every number takes 8 bytes, and a list or a string begins with its length.
struct Writer {
  template <typename T>
  void number(T& value) {
    const auto wide = static_cast<int64_t>(value);
    bytes.append(reinterpret_cast<const char*>(&wide), sizeof wide);
  }
  template <typename List>
  void length(List& list) {
    size_t size = list.size();
    number(size);
  }
  void text(std::string& value) {
    length(value);
    bytes += value;
  }

  std::string bytes;
};

struct Reader {
  template <typename T>
  void number(T& value) {
    int64_t wide = 0;
    take(&wide, sizeof wide);
    value = static_cast<T>(wide);
  }
  template <typename List>
  void length(List& list) {
    size_t size = 0;
    number(size);
    if (size > bytes.size()) refuse();
    list.resize(size);
  }
  void text(std::string& value) {
    length(value);
    take(value.data(), value.size());
  }
  void take(void* to, size_t size) {
    if (size > bytes.size()) refuse();
    std::memcpy(to, bytes.data(), size);
    bytes.remove_prefix(size);
  }

  std::string_view bytes;
};

template <typename Archive>
void transfer(Archive& archive, gpu::Slot& slot, const Artifact& artifact) {
  archive.number(slot.kind);
  archive.number(slot.value);
  const int count =
      slot.kind == gpu::Slot::Kind::Address ? artifact.tensor_count : artifact.argument_count;
  if (slot.kind != gpu::Slot::Kind::Constant && (slot.value < 0 || slot.value >= count)) refuse();
}

template <typename Archive>
void transfer(Archive& archive, std::vector<gpu::Slot>& slots, const Artifact& artifact) {
  archive.length(slots);
  for (gpu::Slot& slot : slots) transfer(archive, slot, artifact);
}

template <typename Archive>
void transfer(Archive& archive, gpu::TensorMap& map, const Artifact& artifact) {
  archive.number(map.tensor);
  if (map.tensor < 0 || map.tensor >= artifact.tensor_count) refuse();
  archive.number(map.element_bytes);
  archive.number(map.rounds_to_tf32);
  archive.length(map.axes);
  for (gpu::TensorMap::Axis& axis : map.axes) {
    transfer(archive, axis.length, artifact);
    transfer(archive, axis.stride, artifact);
    archive.number(axis.box);
  }
}

template <typename Archive>
void transfer(Archive& archive, Artifact& artifact) {
  int64_t format = kFormat;
  archive.number(format);
  if (format != kFormat) refuse();
  archive.number(artifact.arch);
  archive.text(artifact.code.cubin);
  archive.text(artifact.code.ptx);
  archive.number(artifact.tensor_count);
  archive.number(artifact.argument_count);
  archive.length(artifact.entries);
  for (auto& [name, recipe] : artifact.entries) {
    // Naming every member makes a new one a compile error here.
    auto& [threads, shared_bytes, slots, counts, blocks_per_group, max_grid, uses_faults,
           is_persistent, tensor_maps, cluster, is_independent] = recipe;
    archive.text(name);
    archive.number(threads);
    archive.number(shared_bytes);
    transfer(archive, slots, artifact);
    for (std::vector<gpu::Slot>& factors : counts) transfer(archive, factors, artifact);
    archive.number(blocks_per_group);
    for (int64_t& most : max_grid) archive.number(most);
    archive.number(uses_faults);
    archive.number(is_persistent);
    archive.length(tensor_maps);
    for (gpu::TensorMap& map : tensor_maps) transfer(archive, map, artifact);
    archive.number(cluster);
    archive.number(is_independent);
  }
}

}  // namespace

std::string write_artifact(Artifact artifact) {
  Writer writer;
  transfer(writer, artifact);
  return std::move(writer.bytes);
}

Artifact read_artifact(std::string_view bytes) {
  Artifact artifact;
  Reader reader{bytes};
  transfer(reader, artifact);
  if (!reader.bytes.empty()) refuse();
  return artifact;
}

}  // namespace tilebound::cuda
