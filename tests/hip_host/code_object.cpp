#include "tests/hip_host/code_object.h"

#include <elf.h>

#include <cstring>
#include <nlohmann/json.hpp>

namespace {

constexpr uint32_t kMetadataNote = 32;
constexpr std::string_view kTriple = "amdgcn-amd-amdhsa--";

template <typename T>
T read(const char* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

CodeObject from_metadata(const nlohmann::json& metadata) {
  CodeObject object{metadata.at("amdhsa.target").get<std::string>().substr(kTriple.size())};
  for (const nlohmann::json& entry : metadata.at("amdhsa.kernels")) {
    KernelMetadata& kernel = object.kernels[entry.at(".name")];
    kernel.max_threads = entry.at(".max_flat_workgroup_size");
    kernel.wave_size = entry.at(".wavefront_size");
    kernel.shared_bytes = entry.at(".group_segment_fixed_size");
    for (const nlohmann::json& argument : entry.at(".args")) {
      if (argument.at(".value_kind").get<std::string>().starts_with("hidden_")) {
        kernel.has_hidden_arguments = true;
      } else {
        kernel.argument_sizes.push_back(argument.at(".size"));
      }
    }
  }
  return object;
}

}  // namespace

std::optional<CodeObject> read_code_object(const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) != 0) return std::nullopt;
  const auto header = read<Elf64_Ehdr>(image);
  if (header.e_machine != EM_AMDGPU || header.e_type != ET_DYN) return std::nullopt;
  for (size_t k = 0; k < header.e_phnum; ++k) {
    const auto segment = read<Elf64_Phdr>(image + header.e_phoff + k * header.e_phentsize);
    if (segment.p_type != PT_NOTE) continue;
    const auto note = read<Elf64_Nhdr>(image + segment.p_offset);
    if (note.n_type != kMetadataNote) continue;
    const char* text = image + segment.p_offset + sizeof note + size_t{(note.n_namesz + 3) & ~3U};
    return from_metadata(nlohmann::json::from_msgpack(text, text + note.n_descsz));
  }
  return std::nullopt;
}
