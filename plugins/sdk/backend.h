// A backend in C++. Its plugin.cpp is:
//
//     const tb_plugin* tb_plugin_entry() {
//       static constexpr tb_plugin_option kOptions[] = {{"threads", TB_PLUGIN_OPTION_INTEGER}};
//       static const tb_plugin table = tilebound::sdk::make_table<MyBackend>(kOptions);
//       return &table;
//     }
//
// Any method may throw; an `Error` keeps its code, position, notes and fix. Any method may be
// called from many threads at once, unless it says otherwise. tilebound_plugin.h has the contracts.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/abi/tilebound_plugin.h"
#include "runtime/support/error.h"

namespace tilebound::sdk {

using Fault = tb_plugin_fault;
using Launch = tb_plugin_launch;
using Stream = void*;

/// The backend's table in the configuration, and the runtime's log. A backend may keep a copy.
class Context {
 public:
  /// No settings, and no log.
  Context() = default;
  explicit Context(const tb_plugin_context& context);

  std::string text(const std::string& key, std::string_view otherwise = {}) const;
  /// Of an integer or a bool.
  int64_t integer(const std::string& key, int64_t otherwise = 0) const;

  void log(int32_t level, const std::string& message) const;
  void warn(const std::string& message) const { log(TB_PLUGIN_LOG_WARNING, message); }

 private:
  std::map<std::string, std::pair<std::string, int64_t>> settings_;
  decltype(tb_plugin_context::log) log_ = nullptr;
  void* log_user_ = nullptr;
};

/// Code that is loaded on a device. Launches that are queued must survive its destructor.
class Executable {
 public:
  virtual ~Executable() = default;

  virtual bool uses_workspace() const { return false; }
  virtual size_t workspace_size(const Launch& /*launch*/) const { return 0; }
  /// On the path of every launch, so it should neither allocate nor lock.
  virtual void launch(const Launch& launch) const = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::unique_ptr<Executable> load(std::string_view artifact, uint64_t program_id) = 0;

  /// A word of host memory that is not 0 while a fault waits. Every launch reads it first.
  virtual const uint32_t* fault_flag() const = 0;
  /// Takes the first fault, without waiting. With none, its `site` is 0.
  virtual Fault collect_fault() = 0;
  virtual void synchronize() = 0;
  virtual bool is_capturing(Stream /*stream*/) { return false; }

  virtual void* allocate(size_t size) = 0;
  virtual void free(void* memory) noexcept = 0;
  virtual void* acquire_temporary(Stream stream, size_t size) = 0;
  virtual void release_temporary(Stream stream, void* memory) noexcept = 0;
  virtual void zero(Stream stream, void* memory, size_t size) = 0;
  virtual void copy(Stream stream, void* destination, const void* source, size_t size) = 0;

  /// The seconds that the work which `work` queues takes on `stream`.
  virtual double time(Stream stream, const std::function<void()>& work) = 0;
};

/// DLPack's device types.
enum class MemoryKind : int32_t { Host = 1, Cuda = 2, Hip = 10 };

struct DeviceInfo {
  std::string name;
  std::string arch;
  std::string description;
  MemoryKind memory_kind = MemoryKind::Host;
  int32_t memory_index = 0;
  uint64_t features = 0;               ///< `TB_PLUGIN_DEVICE_*`.
  std::vector<std::string> also_runs;  ///< Other architectures, the best first.
  uint32_t driver_version = 0;
  size_t parallel_blocks = 0;
};

struct CompilerInfo {
  /// Whatever decides the code besides the plugin's build, its settings and the architecture: a
  /// vendor compiler's version, or the host's instruction sets.
  std::string version;
  std::vector<std::string> archs;  ///< The lowest first.
  uint32_t portable_driver_version = 0;
  std::vector<std::string> bundle_archs;
};

struct Source {
  std::string_view ir;  ///< For `ir::parse_program`.
  std::string_view arch;
};

struct Compiled {
  std::string artifact;
  std::string report;  ///< Lines of text about the schedule.
};

/// Constructed from a `const Context&`, which must be quick.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Called until it succeeds once, by one thread at a time. Throws why there is no compiler.
  virtual CompilerInfo describe_compiler() = 0;
  virtual Compiled compile(const Source& source) = 0;
  /// The text of "source" or "asm". By default, a `target` error: there is no such stage.
  virtual std::string emit(const Source& source, std::string_view stage);

  /// Called until it succeeds once, by one thread at a time. Throws why there is no device.
  virtual std::vector<DeviceInfo> list_devices() = 0;
  virtual std::unique_ptr<Device> open_device(size_t index) = 0;
};

/// What the runtime may do to make a backend's programs faster.
struct Preferences {
  size_t product_row_alignment = 0;
  std::span<const tb_plugin_hint> hints;
  std::span<const tb_plugin_tile> product_tiles;
  size_t parallel_blocks = 0;
  bool can_share_tiles = false;
};

namespace detail {

using Factory = std::unique_ptr<Backend> (*)(const Context&);

tb_plugin_error* create(Factory factory, const tb_plugin_context* context,
                        tb_plugin_backend** out) noexcept;
tb_plugin make_table(decltype(tb_plugin::create) create, std::span<const tb_plugin_option> options,
                     const Preferences& preferences);

}  // namespace detail

/// The table through which the runtime reaches a `T`. The options and hints must outlive it.
template <typename T>
tb_plugin make_table(std::span<const tb_plugin_option> options = {},
                     const Preferences& preferences = {}) {
  const auto create = [](const tb_plugin_context* context, tb_plugin_backend** out) {
    const detail::Factory factory = [](const Context& settings) -> std::unique_ptr<Backend> {
      return std::make_unique<T>(settings);
    };
    return detail::create(factory, context, out);
  };
  return detail::make_table(create, options, preferences);
}

}  // namespace tilebound::sdk
