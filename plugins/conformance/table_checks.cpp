#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <set>
#include <span>

#include "plugins/abi/tilebound_plugin.h"
#include "plugins/conformance/checks.h"

namespace tilebound::conformance {
namespace {

constexpr std::string_view kEntry = "tb_plugin_entry";

template <typename T>
std::vector<T> read_array(std::ifstream& file, uint64_t offset, size_t count) {
  std::vector<T> items(count);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(T)));
  expect(file.good(), "its section headers are damaged");
  return items;
}

void exports_one_symbol(const Plugin& plugin) {
  std::ifstream file(plugin.path, std::ios::binary);
  const Elf64_Ehdr header = read_array<Elf64_Ehdr>(file, 0, 1)[0];
  const auto sections = read_array<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
  const auto table = std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
  if (table == sections.end()) throw Verdict{Outcome::Skipped, "it has no section headers"};
  const Elf64_Shdr& strings = sections.at(table->sh_link);
  const auto names = read_array<char>(file, strings.sh_offset, strings.sh_size);
  for (const Elf64_Sym& symbol :
       read_array<Elf64_Sym>(file, table->sh_offset, table->sh_size / sizeof(Elf64_Sym))) {
    const bool is_exported = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
                             ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;
    const char* name = &names.at(symbol.st_name);
    expect(!is_exported || name == kEntry,
           "it exports `{}`, which can clash with another library: link it with a version script",
           name);
  }
}

void names_its_devices(const Plugin& plugin) {
  std::set<std::string> seen;
  for (const std::string& device : plugin.devices) {
    expect(device == plugin.name || device.starts_with(plugin.name + ':'),
           "its device `{0}` cannot be found, as it is not called `{1}` or `{1}:...`", device,
           plugin.name);
    expect(seen.insert(device).second, "two of its devices are called `{}`", device);
  }
}

/// A backend with default settings, and its first device.
class Direct {
 public:
  explicit Direct(const Plugin& plugin) {
    void* library = dlopen(plugin.path.c_str(), RTLD_NOW | RTLD_NOLOAD);
    expect(library != nullptr, "the runtime has not loaded it");
    const tb_plugin* own =
        reinterpret_cast<decltype(&tb_plugin_entry)>(dlsym(library, std::string(kEntry).c_str()))();
    std::memcpy(&table, own, std::min(own->size, sizeof table));
    const tb_plugin_context context{.size = sizeof context,
                                    .log = [](void*, int32_t, const char*) {}};
    need(table.create(&context, &backend));
  }
  Direct(const Direct&) = delete;
  Direct& operator=(const Direct&) = delete;
  ~Direct() {
    if (device != nullptr) table.close_device(device);
    table.destroy(backend);
  }

  /// The error's code, or 0.
  int32_t code_of(tb_plugin_error* error) {
    if (error == nullptr) return 0;
    const int32_t code = error->code;
    message_ = error->message != nullptr ? error->message : "";
    table.destroy_error(error);
    expect(code >= TB_ERROR_SYNTAX && code <= TB_ERROR_INTERNAL && !message_.empty(),
           "an error has the code {} and the message `{}`", code, message_);
    return code;
  }
  void succeed(tb_plugin_error* error) {
    if (code_of(error) != 0) throw Verdict{Outcome::Failed, message_};
  }
  /// For what may be missing on this machine, or under default settings.
  void need(tb_plugin_error* error) {
    if (code_of(error) != 0) throw Verdict{Outcome::Skipped, message_};
  }

  void open_device() {
    const tb_plugin_device_info* const* listed = nullptr;
    size_t count = 0;
    need(table.list_devices(backend, &listed, &count));
    if (count == 0) throw Verdict{Outcome::Skipped, "there is no device"};
    succeed(table.open_device(backend, 0, &device, &fault_flag));
  }

  bool refuses_to_load(const std::string& artifact) {
    open_device();
    tb_plugin_program* program = nullptr;
    uint64_t flags = 0;
    return code_of(table.load(device, artifact.data(), artifact.size(), 1, &program, &flags)) != 0;
  }

  tb_plugin table{};
  tb_plugin_backend* backend = nullptr;
  tb_plugin_device* device = nullptr;
  const uint32_t* fault_flag = nullptr;

 private:
  std::string message_;
};

void options_and_hints(Direct& direct) {
  const tb_plugin& table = direct.table;
  std::set<std::string> keys = {"target"};
  for (const tb_plugin_option& option : std::span(table.options, table.option_count)) {
    expect(keys.insert(option.key).second, "the option `{}` is taken", option.key);
    expect(option.type >= TB_PLUGIN_OPTION_TEXT && option.type <= TB_PLUGIN_OPTION_BOOL,
           "the option `{}` has the type {}", option.key, option.type);
  }
  for (const tb_plugin_hint& hint : std::span(table.hints, table.hint_count)) {
    for (const int32_t value : std::span(hint.values, hint.value_count)) {
      expect(value >= 0, "the hint `{}` has the value {}", hint.name, value);
    }
  }
  expect(std::popcount(table.product_row_alignment) <= 1,
         "a row alignment of {} is no power of two", table.product_row_alignment);
  for (const tb_plugin_tile& tile : std::span(table.product_tiles, table.product_tile_count)) {
    expect(tile.dtypes != nullptr && tile.rows > 0 && tile.columns > 0 && tile.depth >= 0 &&
               tile.speed > 0 && tile.parts >= 0,
           "the tile {} x {} x {} of speed {} is not well formed", tile.rows, tile.columns,
           tile.depth, tile.speed);
  }
}

void refuses_later_ir(Direct& direct) {
  const tb_plugin_compiler_info* compiler = nullptr;
  direct.need(direct.table.describe_compiler(direct.backend, &compiler));
  constexpr std::string_view kText = "tilebound-ir 9999 \"k\"\n() {\n}\n";
  const tb_plugin_source source{sizeof source, kText.data(), kText.size(), compiler->archs[0]};
  std::string artifact;
  std::string report;
  const auto append = [](void* text, const char* data, size_t size) {
    static_cast<std::string*>(text)->append(data, size);
  };
  tb_plugin_error* error =
      direct.table.compile(direct.backend, &source, {&artifact, append}, {&report, append});
  expect(direct.code_of(error) != 0 || direct.refuses_to_load(artifact),
         "it compiled and loaded a version of the IR that it cannot know");
}

void refuses_foreign_artifact(Direct& direct) {
  expect(direct.refuses_to_load("not an artifact"), "it loaded bytes that it did not compile");
}

void starts_idle(Direct& direct) {
  direct.open_device();
  expect(direct.fault_flag != nullptr && *direct.fault_flag == 0,
         "its fault flag is not a word of 0");
  tb_plugin_fault fault{.site = 1};
  direct.succeed(direct.table.collect_fault(direct.device, &fault));
  expect(fault.site == 0, "`collect_fault` does not set `site` to 0 where there is none");
  int32_t is_capturing = 0;
  if (direct.table.is_capturing != nullptr) {
    direct.succeed(direct.table.is_capturing(direct.device, nullptr, &is_capturing));
  }
  expect(is_capturing == 0, "it says that the default stream is being captured");
}

/// Fills `memory`, zeroes an odd part of it, and reads it back.
void exercise(Direct& direct, void* memory, size_t size) {
  expect(reinterpret_cast<uintptr_t>(memory) % 64 == 0, "memory at {} is not aligned to 64 bytes",
         memory);
  std::string expected(size, 'x');
  direct.succeed(direct.table.copy(direct.device, nullptr, memory, expected.data(), size));
  direct.succeed(
      direct.table.zero(direct.device, nullptr, static_cast<char*>(memory) + 1, size - 2));
  std::fill(expected.begin() + 1, expected.end() - 1, '\0');
  std::string actual(size, '?');
  direct.succeed(direct.table.copy(direct.device, nullptr, actual.data(), memory, size));
  expect(actual == expected,
         "`copy` and `zero` do not change exactly the bytes that they are given");
}

void memory(Direct& direct) {
  direct.open_device();
  void* block = nullptr;
  for (const size_t size : {3, 77, 100'001}) {
    direct.succeed(direct.table.allocate(direct.device, size, &block));
    exercise(direct, block, size);
    direct.table.free(direct.device, block);
    direct.succeed(direct.table.acquire_temporary(direct.device, nullptr, size, &block));
    exercise(direct, block, size);
    direct.table.release_temporary(direct.device, nullptr, block);
  }
  expect(direct.code_of(direct.table.allocate(direct.device, size_t{1} << 60, &block)) ==
             TB_ERROR_LIMIT,
         "allocating 2^60 bytes is not a `limit` error");
}

}  // namespace

void check_table(Session& session, const Plugin& plugin) {
  const auto run = [&](const std::string& name, void (*check)(Direct&)) {
    session.run("plugin/table/" + name, [&] {
      Direct direct(plugin);
      check(direct);
    });
  };
  session.run("plugin/table/exports_one_symbol", [&] { exports_one_symbol(plugin); });
  session.run("plugin/table/names_its_devices", [&] { names_its_devices(plugin); });
  run("options_and_hints", options_and_hints);
  run("refuses_later_ir", refuses_later_ir);
  run("refuses_foreign_artifact", refuses_foreign_artifact);
  run("starts_idle", starts_idle);
  run("memory", memory);
}

}  // namespace tilebound::conformance
