#include "runtime/host/plugin.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <memory>
#include <sstream>

#include "runtime/host/files.h"
#include "runtime/support/error.h"

namespace tilebound::host {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEntry = "tb_plugin_entry";
/// Every plugin has the members up to `time`. Later ones may be missing.
constexpr size_t kShortestTable = offsetof(tb_plugin, time) + sizeof(tb_plugin::time);
/// Linkers put the program headers and the notes within this many bytes.
constexpr size_t kHeadBytes = 4096;

/// Zeros past the end of `bytes`.
template <typename T>
T read_at(std::string_view bytes, uint64_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return value;
}

/// Returns the notes of an ELF file, which hold its build id. Throws if it is cut short, because
/// the loader would map the missing part and the process would die on reading it.
std::string inspect(const fs::path& path, uint64_t file_size) {
  const std::string head = read_file(path, kHeadBytes);
  if (!head.starts_with(ELFMAG)) {
    throw Error(ErrorCode::Plugin, "`{}` is not a shared library", path.string());
  }
  const auto header = read_at<Elf64_Ehdr>(head, 0);
  std::string notes;
  for (size_t k = 0; k < header.e_phnum; ++k) {
    const auto segment = read_at<Elf64_Phdr>(head, header.e_phoff + k * sizeof(Elf64_Phdr));
    if (segment.p_offset > file_size || segment.p_filesz > file_size - segment.p_offset) {
      throw Error(ErrorCode::Plugin, "`{}` is truncated", path.string());
    }
    if (segment.p_type == PT_NOTE && segment.p_offset < head.size()) {
      notes += head.substr(segment.p_offset, segment.p_filesz);
    }
  }
  return notes;
}

/// The linker's build id where there is one, since it is the same on every host.
std::string identify(const fs::path& path) {
  std::error_code problem;
  const uint64_t size = fs::file_size(path, problem);
  if (problem) {
    throw Error(ErrorCode::Plugin, "cannot load `{}`: {}", path.string(), problem.message());
  }
  std::string notes = inspect(path, size);
  static constexpr std::string_view kBuildIdNote("\3\0\0\0GNU\0", 8);
  if (notes.find(kBuildIdNote) != std::string::npos) return notes;
  return fmt::format("{} {}", size, fs::last_write_time(path).time_since_epoch().count());
}

const tb_plugin* find_table(const fs::path& path) {
  void* library = dlopen(fs::absolute(path).c_str(), RTLD_NOW);  // It is never closed.
  if (library == nullptr) {
    throw Error(ErrorCode::Plugin, "cannot load `{}`: {}", path.string(), dlerror());
  }
  auto* entry = reinterpret_cast<decltype(&tb_plugin_entry)>(dlsym(library, kEntry));
  if (entry == nullptr) {
    throw Error(ErrorCode::Plugin, "`{}` is not a plugin: it lacks `{}`", path.string(), kEntry);
  }
  return entry();
}

template <typename... Functions>
bool are_all_set(Functions... functions) {
  return ((functions != nullptr) && ...);
}

bool is_complete(const tb_plugin& t) {
  return t.size >= kShortestTable &&
         are_all_set(t.destroy_error, t.create, t.destroy, t.describe_compiler, t.compile, t.emit,
                     t.list_devices, t.open_device, t.close_device, t.collect_fault, t.synchronize,
                     t.load, t.unload, t.size_workspace, t.launch, t.allocate, t.free,
                     t.acquire_temporary, t.release_temporary, t.zero, t.copy, t.time);
}

}  // namespace

Plugin::Plugin(const fs::path& path) {
  const tb_plugin* table = nullptr;
  try {
    build_ = identify(path);
    table = find_table(path);
  } catch (Error& error) {
    error.code = ErrorCode::Plugin;
    throw;
  } catch (const std::exception& error) {
    throw Error(ErrorCode::Plugin, "cannot load `{}`: {}", path.string(), error.what());
  }
  if (table != nullptr && table->version != TB_PLUGIN_VERSION) {
    throw Error(ErrorCode::Plugin, "`{}` has version {} of the plugin ABI, and this runtime has {}",
                path.string(), table->version, TB_PLUGIN_VERSION);
  }
  if (table != nullptr) table_ = read_sized(*table);
  if (!is_complete(table_)) {
    throw Error(ErrorCode::Plugin, "`{}` has an incomplete table", path.string());
  }
}

void Plugin::raise(tb_plugin_error* error) const {
  const std::unique_ptr<tb_plugin_error, decltype(tb_plugin::destroy_error)> owner(
      error, table_.destroy_error);
  const bool is_known =
      error->code >= 1 && error->code <= static_cast<int>(ErrorCode::Internal) + 1;
  Error raised(is_known ? static_cast<ErrorCode>(error->code - 1) : ErrorCode::Plugin, "{}",
               text_of(error->message));
  raised.location = {error->line, error->column, error->length};
  raised.fix = text_of(error->fix);
  std::istringstream notes(text_of(error->notes));
  for (std::string note; std::getline(notes, note);) raised.notes.push_back(note);
  throw std::move(raised);
}

std::vector<std::string> texts_of(const char* const* texts, size_t count) {
  std::vector<std::string> all;
  for (size_t k = 0; texts != nullptr && k < count; ++k) all.push_back(text_of(texts[k]));
  return all;
}

}  // namespace tilebound::host
