// The C table over the C++ classes. No exception gets past it.
#include <deque>
#include <mutex>
#include <optional>

#include "plugins/sdk/backend.h"

/// A backend, and the descriptions that it has lent to the runtime.
struct tb_plugin_backend {
  std::unique_ptr<tilebound::sdk::Backend> backend;

  std::mutex compiler_mutex;
  std::optional<tilebound::sdk::CompilerInfo> compiler;
  std::vector<const char*> archs;
  std::vector<const char*> bundle_archs;
  tb_plugin_compiler_info compiler_view{};

  std::mutex devices_mutex;
  std::optional<std::vector<tilebound::sdk::DeviceInfo>> devices;
  std::deque<std::vector<const char*>> also_runs;
  std::vector<tb_plugin_device_info> device_views;
  std::vector<const tb_plugin_device_info*> device_pointers;
};

namespace tilebound::sdk {
namespace {

constexpr int32_t number_of(ErrorCode code) { return static_cast<int32_t>(code) + 1; }

/// Needs no memory to report.
tb_plugin_error out_of_memory = {.code = number_of(ErrorCode::Limit),
                                 .message = "the host is out of memory"};

struct OwnedError : tb_plugin_error {
  explicit OwnedError(Error thrown) : tb_plugin_error{}, error(std::move(thrown)) {
    for (const std::string& note : error.notes) lines += note + '\n';
    code = number_of(error.code);
    line = error.location.line;
    column = error.location.column;
    length = error.location.length;
    message = error.message.c_str();
    notes = lines.c_str();
    fix = error.fix.c_str();
  }

  Error error;
  std::string lines;
};

tb_plugin_error* current_error() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return new OwnedError(error);
    } catch (const std::bad_alloc&) {
      return &out_of_memory;
    } catch (const std::exception& error) {
      return new OwnedError(Error(ErrorCode::Internal, "{}", error.what()));
    } catch (...) {
      return new OwnedError(Error(ErrorCode::Internal, "the backend threw an unknown exception"));
    }
  } catch (...) {
    return &out_of_memory;
  }
}

template <typename Body>
tb_plugin_error* guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

Device* unwrap(tb_plugin_device* device) { return reinterpret_cast<Device*>(device); }
Executable* unwrap(tb_plugin_program* program) { return reinterpret_cast<Executable*>(program); }
Source unwrap(const tb_plugin_source* source) {
  return {{source->ir, source->ir_size}, source->arch};
}

void write(tb_plugin_sink sink, std::string_view bytes) {
  sink.write(sink.user, bytes.data(), bytes.size());
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

const tb_plugin_compiler_info* describe_compiler(tb_plugin_backend& self) {
  const std::lock_guard lock(self.compiler_mutex);
  if (!self.compiler) {
    self.compiler = self.backend->describe_compiler();
    self.archs = pointers_to(self.compiler->archs);
    self.bundle_archs = pointers_to(self.compiler->bundle_archs);
    self.compiler_view = {sizeof(tb_plugin_compiler_info),
                          self.compiler->version.c_str(),
                          self.archs.data(),
                          self.archs.size(),
                          self.compiler->portable_driver_version,
                          self.bundle_archs.data(),
                          self.bundle_archs.size()};
  }
  return &self.compiler_view;
}

std::span<const tb_plugin_device_info* const> list_devices(tb_plugin_backend& self) {
  const std::lock_guard lock(self.devices_mutex);
  if (!self.devices) {
    self.devices = self.backend->list_devices();
    for (const DeviceInfo& device : *self.devices) {
      const auto& others = self.also_runs.emplace_back(pointers_to(device.also_runs));
      self.device_views.push_back({sizeof(tb_plugin_device_info), device.name.c_str(),
                                   device.arch.c_str(), device.description.c_str(),
                                   static_cast<int32_t>(device.memory_kind), device.memory_index,
                                   device.features, others.data(), others.size(),
                                   device.driver_version, device.parallel_blocks});
    }
    for (const auto& view : self.device_views) self.device_pointers.push_back(&view);
  }
  return self.device_pointers;
}

void add_compiler(tb_plugin& table) {
  table.describe_compiler = [](tb_plugin_backend* self, const tb_plugin_compiler_info** out) {
    return guard([&] { *out = describe_compiler(*self); });
  };
  table.compile = [](tb_plugin_backend* self, const tb_plugin_source* source,
                     tb_plugin_sink artifact, tb_plugin_sink report) {
    return guard([&] {
      const Compiled compiled = self->backend->compile(unwrap(source));
      write(artifact, compiled.artifact);
      write(report, compiled.report);
    });
  };
  table.emit = [](tb_plugin_backend* self, const tb_plugin_source* source, const char* stage,
                  tb_plugin_sink text) {
    return guard([&] { write(text, self->backend->emit(unwrap(source), stage)); });
  };
}

void add_devices(tb_plugin& table) {
  table.list_devices = [](tb_plugin_backend* self, const tb_plugin_device_info* const** out,
                          size_t* out_count) {
    return guard([&] {
      const auto devices = list_devices(*self);
      *out = devices.data();
      *out_count = devices.size();
    });
  };
  table.open_device = [](tb_plugin_backend* self, size_t index, tb_plugin_device** out,
                         const uint32_t** out_fault_flag) {
    return guard([&] {
      std::unique_ptr<Device> device = self->backend->open_device(index);
      *out_fault_flag = device->fault_flag();
      *out = reinterpret_cast<tb_plugin_device*>(device.release());
    });
  };
  table.close_device = [](tb_plugin_device* device) { delete unwrap(device); };
  table.collect_fault = [](tb_plugin_device* device, Fault* out) {
    return guard([&] { *out = unwrap(device)->collect_fault(); });
  };
  table.synchronize = [](tb_plugin_device* device) {
    return guard([&] { unwrap(device)->synchronize(); });
  };
  table.is_capturing = [](tb_plugin_device* device, Stream stream, int32_t* out) {
    return guard([&] { *out = unwrap(device)->is_capturing(stream) ? 1 : 0; });
  };
  table.time = [](tb_plugin_device* device, Stream stream, void (*work)(void*), void* user,
                  double* out_seconds) {
    return guard([&] { *out_seconds = unwrap(device)->time(stream, [&] { work(user); }); });
  };
}

void add_programs(tb_plugin& table) {
  table.load = [](tb_plugin_device* device, const char* artifact, size_t artifact_size,
                  uint64_t program_id, tb_plugin_program** out, uint64_t* out_flags) {
    return guard([&] {
      auto program = unwrap(device)->load({artifact, artifact_size}, program_id);
      *out_flags = program->uses_workspace() ? TB_PLUGIN_PROGRAM_USES_WORKSPACE : 0;
      *out = reinterpret_cast<tb_plugin_program*>(program.release());
    });
  };
  table.unload = [](tb_plugin_program* program) { delete unwrap(program); };
  table.size_workspace = [](tb_plugin_program* program, const Launch* launch, size_t* out) {
    return guard([&] { *out = unwrap(program)->workspace_size(*launch); });
  };
  table.launch = [](tb_plugin_program* program, const Launch* launch) {
    return guard([&] { unwrap(program)->launch(*launch); });
  };
}

void add_memory(tb_plugin& table) {
  table.allocate = [](tb_plugin_device* device, size_t size, void** out) {
    return guard([&] { *out = unwrap(device)->allocate(size); });
  };
  table.free = [](tb_plugin_device* device, void* memory) { unwrap(device)->free(memory); };
  table.acquire_temporary = [](tb_plugin_device* device, Stream stream, size_t size, void** out) {
    return guard([&] { *out = unwrap(device)->acquire_temporary(stream, size); });
  };
  table.release_temporary = [](tb_plugin_device* device, Stream stream, void* memory) {
    unwrap(device)->release_temporary(stream, memory);
  };
  table.zero = [](tb_plugin_device* device, Stream stream, void* memory, size_t size) {
    return guard([&] { unwrap(device)->zero(stream, memory, size); });
  };
  table.copy = [](tb_plugin_device* device, Stream stream, void* destination, const void* source,
                  size_t size) {
    return guard([&] { unwrap(device)->copy(stream, destination, source, size); });
  };
}

}  // namespace

tb_plugin_error* detail::create(Factory factory, const tb_plugin_context* context,
                                tb_plugin_backend** out) noexcept {
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `guard` catches it
  return guard([&] { *out = new tb_plugin_backend{factory(Context(*context))}; });
}

tb_plugin detail::make_table(decltype(tb_plugin::create) create,
                             std::span<const tb_plugin_option> options,
                             const Preferences& preferences) {
  tb_plugin table = {sizeof(tb_plugin), TB_PLUGIN_VERSION, options.data(), options.size()};
  table.destroy_error = [](tb_plugin_error* error) {
    if (error != &out_of_memory) delete static_cast<OwnedError*>(error);
  };
  table.create = create;
  table.product_row_alignment = preferences.product_row_alignment;
  table.hints = preferences.hints.data();
  table.hint_count = preferences.hints.size();
  table.product_tiles = preferences.product_tiles.data();
  table.product_tile_count = preferences.product_tiles.size();
  table.parallel_blocks = preferences.parallel_blocks;
  table.can_share_tiles = preferences.can_share_tiles ? 1 : 0;
  table.destroy = [](tb_plugin_backend* self) { delete self; };
  add_compiler(table);
  add_devices(table);
  add_programs(table);
  add_memory(table);
  return table;
}

}  // namespace tilebound::sdk
