// The machine as the runtime sees it: its configuration, cache, backends and devices.
#pragma once

#include "runtime/host/append_list.h"
#include "runtime/host/backend.h"

namespace tilebound::host {

/// What to compile for. There may be no device.
struct Target {
  const Backend* backend = nullptr;
  std::string arch;
  const Device* device = nullptr;
};

/// A plugin that was found. It is loaded when its backend is first needed.
struct Installed {
  std::string name;
  std::filesystem::path path;
};

class Host {
 public:
  /// Looks for plugins where the configuration says and then in `plugin_folder`, and loads none
  /// unless a rule asks about the device.
  Host(Config config, const std::filesystem::path& plugin_folder, Log::Sink sink = {});

  const Config& config() const { return config_; }
  const Log& log() const { return log_; }
  const Cache& cache() const { return cache_; }

  /// Those of the configuration, and with no value each key that a backend has and none sets. Loads
  /// every plugin.
  std::map<std::string, Setting> all_settings() const;

  /// The preferred ones first, and the rest by name.
  std::vector<Installed> installed() const;
  /// Throws `target` if it is not installed, or else why it cannot be loaded.
  const Backend& backend(std::string_view name) const;

  /// Loads every plugin, passing over those that are unavailable.
  std::vector<const Device*> devices() const;
  /// A backend's name stands for its device of this process's local rank.
  const Device& find_device(std::string_view name) const;
  /// The first of `runtime.device` that is present, or with no such list, by `runtime.prefer`.
  const Device& best_device() const;
  /// The device that works on `memory` unless another is named. After the first time, no lock.
  const Device& device_for(const Memory& memory) const {
    const Memory home = memory.home();
    const auto* known = homes_.find([&](const Device* device) { return device->memory == home; });
    return known != nullptr ? **known : find_home(home);
  }
  /// Reads the name of a backend, of a device, or such as "cuda:sm_90a".
  Target find_target(std::string_view name) const;

  /// Waits for every device that has been used, and then throws the first pending fault.
  void synchronize() const;

 private:
  struct Slot {
    Installed plugin;
    std::mutex mutex;
    std::unique_ptr<Backend> backend;
    std::atomic<const Backend*> loaded = nullptr;
    std::exception_ptr failure;
  };

  struct AsItStands {};
  Host(AsItStands /*tag*/, Config config, const std::filesystem::path& plugin_folder,
       Log::Sink sink);
  static Config with_device_settled(Config config, const std::filesystem::path& plugin_folder);

  void check_backend_names() const;
  const Device* device_named(const Backend& backend, std::string_view name) const;
  const Device& wanted_device() const;
  const Device& preferred_device() const;
  const Device& find_home(const Memory& home) const;
  /// Tries the backend named `first`, and then the others in order. `wanted` is for the error.
  const Device& first_device(std::string_view first, std::string_view wanted,
                             const std::function<bool(const Device&)>& suits) const;

  Config config_;
  Log log_;
  Cache cache_;
  mutable std::deque<Slot> slots_;
  mutable std::mutex homes_mutex_;
  mutable AppendList<const Device*> homes_;
};

/// Runs `attempt`, and returns why a backend is unavailable if that is how it fails. A mistake in
/// the configuration is not such a reason, and is thrown.
std::optional<std::string> reason_unavailable(const std::function<void()>& attempt);

}  // namespace tilebound::host
