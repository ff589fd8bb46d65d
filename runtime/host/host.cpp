#include "runtime/host/host.h"

#include <algorithm>

#include "runtime/host/arch.h"
#include "runtime/support/spelling.h"

namespace tilebound::host {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPluginPrefix = "libtilebound_";

bool is_named_as_plugin(const fs::path& file) {
  return file.extension() == ".so" && file.stem().string().starts_with(kPluginPrefix);
}

/// Adds the plugin at `place`, or those in that folder. The first of each name is kept.
void discover(const fs::path& place, std::map<std::string, fs::path>& found) {
  const auto consider = [&](const fs::path& file) {
    if (!is_named_as_plugin(file)) return;
    found.emplace(file.stem().string().substr(kPluginPrefix.size()), file);
  };
  consider(place);
  std::error_code problem;
  for (fs::directory_iterator file(place, problem), end; file != end; file.increment(problem)) {
    consider(file->path());
  }
}

std::string_view backend_part(std::string_view name) { return name.substr(0, name.find(':')); }

/// The backend that is tried first for a kind of memory, so that no other has to be loaded.
std::string_view native_backend(const Memory& home) {
  if (home.kind == Memory::Cuda) return "cuda";
  if (home.kind == Memory::Hip) return "hip";
  return home.kind == Memory::Host ? "cpu" : "";
}

Error with_visible_devices(Error error, const Config& config) {
  for (const auto& [name, value] : config.visible_devices()) {
    error.notes.push_back(
        fmt::format("{} is \"{}\", and the cards in it count from 0", name, value));
  }
  return error;
}

/// No shell has read a path in the file, so every user would share a folder called `$USER`.
void warn_if_unexpanded(const Setting& folder, const Log& log) {
  const auto& path = std::get<std::string>(folder.value);
  if (!folder.location || (path.find('$') == path.npos && path.find("/~") == path.npos)) return;
  log.warn(
      fmt::format("{} sets `{}` to `{}`, letter for letter; to have a shell expand it, set "
                  "TILEBOUND_CACHE_DIR instead",
                  folder.source, folder.key, path));
}

}  // namespace

std::optional<std::string> reason_unavailable(const std::function<void()>& attempt) {
  try {
    attempt();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code == ErrorCode::Config) throw;
    return error.message;
  }
}

Host::Host(Config config, const fs::path& plugin_folder, Log::Sink sink)
    : Host({}, with_device_settled(std::move(config), plugin_folder), plugin_folder,
           std::move(sink)) {}

// A backend gets its settings when it starts, and only a started one can tell its devices. So a
// host that is then thrown away finds the device, with no word of what the real one will repeat.
Config Host::with_device_settled(Config config, const fs::path& plugin_folder) {
  if (!config.has_rules_about_device()) return config;
  const Host scout({}, config, plugin_folder, [](LogLevel, const std::string&) {});
  reason_unavailable([&] {
    const Device& device = scout.best_device();
    config.settle_device(device.backend.name(), device.arch);
  });
  return config;
}

Host::Host(AsItStands /*tag*/, Config config, const fs::path& plugin_folder, Log::Sink sink)
    : config_(std::move(config)),
      log_(std::move(sink)),
      cache_(config_.cache_dir(), config_.cache_max_bytes(), log_) {
  warn_if_unexpanded(config_.settings().at("cache.dir"), log_);
  std::map<std::string, fs::path> found;
  for (const std::string& place : config_.plugin_paths()) {
    if (std::error_code problem; !fs::exists(place, problem)) {
      log_.warn(fmt::format("the plugin path `{}` does not exist", place));
    } else if (!fs::is_directory(place, problem) && !is_named_as_plugin(place)) {
      log_.warn(fmt::format("`{}` is not loaded as a plugin, since it is not named {}NAME.so",
                            place, kPluginPrefix));
    }
    discover(place, found);
  }
  discover(plugin_folder, found);

  for (const std::string& name : config_.preferred_backends()) {
    if (const auto plugin = found.extract(name)) {
      slots_.emplace_back().plugin = {name, plugin.mapped()};
    }
  }
  for (const auto& [name, path] : found) slots_.emplace_back().plugin = {name, path};
  check_backend_names();
}

// One file may serve hosts with different plugins, so a table for a backend that is not installed
// is a mistake only if its name looks like a slip for one that is.
void Host::check_backend_names() const {
  const std::vector<Installed> plugins = installed();
  const std::vector<std::string>& preferred = config_.preferred_backends();
  for (const auto& [name, mention] : config_.named_backends()) {
    if (std::ranges::count(plugins, name, &Installed::name) > 0) continue;
    if (std::ranges::count(preferred, name) > 0) continue;
    for (const Installed& plugin : plugins) {
      if (edit_distance(name, plugin.name) > 1 && !std::ranges::is_permutation(name, plugin.name)) {
        continue;
      }
      config_.refuse(
          mention.setting.blamed_for(Error(ErrorCode::Config, "there is no backend `{}`", name))
              .with_fix(fmt::format("the nearest is `{}`; if other hosts have `{}`, "
                                    "name it in `runtime.prefer`",
                                    plugin.name, name)));
    }
    if (!mention.has_keys) continue;
    log_.warn(fmt::format("{} configures the backend `{}`, which is not installed",
                          mention.setting.source, name));
  }
}

std::map<std::string, Setting> Host::all_settings() const {
  std::map<std::string, Setting> settings = config_.settings();
  for (const Slot& slot : slots_) {
    reason_unavailable([&] {
      const Plugin& plugin = backend(slot.plugin.name).plugin();
      std::vector<const char*> names = {"target"};
      for (const tb_plugin_option& option : std::span(plugin->options, plugin->option_count)) {
        names.push_back(option.key);
      }
      for (const char* name : names) {
        const std::string key = fmt::format("backend.{}.{}", slot.plugin.name, name);
        settings.try_emplace(key, Setting{.key = key, .source = "default"});
      }
    });
  }
  return settings;
}

std::vector<Installed> Host::installed() const {
  std::vector<Installed> plugins;
  for (const Slot& slot : slots_) plugins.push_back(slot.plugin);
  return plugins;
}

const Backend& Host::backend(std::string_view name) const {
  const auto slot =
      std::ranges::find_if(slots_, [&](const Slot& other) { return other.plugin.name == name; });
  if (slot == slots_.end()) {
    std::vector<std::string_view> names;
    for (const Slot& other : slots_) names.emplace_back(other.plugin.name);
    throw Error(ErrorCode::Target, "there is no backend `{}`", name)
        .with_note(names.empty() ? "no plugin is installed" : "installed: " + list_names(names))
        .with_fix(fmt::format("put {}{}.so in a folder that `runtime.plugin_paths` names",
                              kPluginPrefix, name));
  }
  if (const Backend* loaded = slot->loaded) return *loaded;

  const std::lock_guard lock(slot->mutex);
  if (!slot->backend && !slot->failure) {
    try {
      slot->backend =
          std::make_unique<Backend>(slot->plugin.name, slot->plugin.path, config_, cache_, log_);
      slot->loaded = slot->backend.get();
    } catch (const Error&) {
      slot->failure = std::current_exception();
    }
  }
  if (slot->failure) std::rethrow_exception(slot->failure);
  return *slot->backend;
}

std::vector<const Device*> Host::devices() const {
  std::vector<const Device*> devices;
  for (const Slot& slot : slots_) {
    reason_unavailable([&] {
      for (const Device& device : backend(slot.plugin.name).devices()) devices.push_back(&device);
    });
  }
  return devices;
}

// A driver shows only the cards that its vendor's variable leaves visible. Taking the rank modulo
// their count is right whether the scheduler has left this process one card or all of the node's.
const Device* Host::device_named(const Backend& backend, std::string_view name) const {
  const std::deque<Device>& devices = backend.devices();
  if (name == backend.name()) {
    if (devices.front().is_diagnostic) return &devices.front();
    std::vector<const Device*> usable;
    for (const Device& device : devices) {
      if (!device.is_diagnostic) usable.push_back(&device);
    }
    return usable[config_.process().local_rank % usable.size()];
  }
  const auto found = std::ranges::find(devices, name, &Device::name);
  return found != devices.end() ? &*found : nullptr;
}

const Device& Host::find_device(std::string_view name) const {
  const Backend& owner = backend(backend_part(name));
  const Device* device = nullptr;
  if (const auto reason = reason_unavailable([&] { device = device_named(owner, name); })) {
    throw with_visible_devices(
        Error(ErrorCode::Target, "there is no device `{}`: {}", name, *reason), config_);
  }
  if (device != nullptr) return *device;
  std::vector<std::string_view> names;
  for (const Device& other : owner.devices()) names.emplace_back(other.name);
  throw with_visible_devices(Error(ErrorCode::Target, "there is no device `{}`: the backend has {}",
                                   name, list_names(names)),
                             config_);
}

const Device& Host::first_device(std::string_view first, std::string_view wanted,
                                 const std::function<bool(const Device&)>& suits) const {
  std::vector<std::string_view> order;
  if (!first.empty()) order.push_back(first);
  for (const Slot& slot : slots_) {
    if (slot.plugin.name != first) order.emplace_back(slot.plugin.name);
  }
  Error error(ErrorCode::Target, "there is no device {}", wanted);
  for (const std::string_view name : order) {
    const Device* found = nullptr;
    const auto reason = reason_unavailable([&] {
      for (const Device& device : backend(name).devices()) {
        if (found == nullptr && !device.is_diagnostic && suits(device)) found = &device;
      }
    });
    if (found != nullptr) return *found;
    if (reason) error.notes.push_back(fmt::format("{}: {}", name, *reason));
  }
  throw std::move(error);
}

const Device& Host::best_device() const {
  return config_.wanted_devices().empty() ? preferred_device() : wanted_device();
}

const Device& Host::wanted_device() const {
  const std::vector<std::string>& names = config_.wanted_devices();
  const Setting& setting = config_.settings().at("runtime.device");
  Error error(ErrorCode::Target, "no device that `{}` allows is present", setting.key);
  for (const std::string& name : names) {
    const Device* device = nullptr;
    const auto reason = reason_unavailable([&] { device = &find_device(name); });
    if (device != nullptr) return *device;
    error.notes.push_back(*reason);
  }
  if (std::ranges::count(names, "cpu") == 0) error.fix = "to fall back on the CPU, add `cpu` to it";
  config_.refuse(setting.blamed_for(with_visible_devices(std::move(error), config_)));
}

const Device& Host::preferred_device() const {
  const bool allows_cpu = std::ranges::count(config_.preferred_backends(), "cpu") > 0;
  try {
    const Device& first = first_device("", "to use by default", [&](const Device& device) {
      return allows_cpu || device.backend.name() != "cpu";
    });
    // A backend whose first device is for diagnosis has no order in which ranks take them.
    const Device* own = device_named(first.backend, first.backend.name());
    return own->is_diagnostic ? first : *own;
  } catch (Error& error) {
    if (!allows_cpu) error.fix = "to fall back on the CPU, add `cpu` to `runtime.prefer`";
    throw with_visible_devices(std::move(error), config_);
  }
}

const Device& Host::find_home(const Memory& home) const {
  const Device& found = first_device(native_backend(home), "for " + to_string(home),
                                     [&](const Device& device) { return device.memory == home; });
  const std::lock_guard lock(homes_mutex_);
  return *homes_.add(&found);
}

Target Host::find_target(std::string_view name) const {
  if (std::ranges::count(installed(), backend_part(name), &Installed::name) == 0) {
    if (name.starts_with("sm_")) return find_target(fmt::format("cuda:{}", name));
    if (name.starts_with("gfx")) return find_target(fmt::format("hip:{}", name));
  }
  const Backend& owner = backend(backend_part(name));
  const Device* device = nullptr;
  reason_unavailable([&] { device = device_named(owner, name); });
  if (device != nullptr || name == owner.name()) return {&owner, owner.arch_for(device), device};
  const std::string_view arch = name.substr(owner.name().size() + 1);
  const bool is_ordinal = !arch.empty() && arch.find_first_not_of("0123456789") == arch.npos;
  if (is_ordinal && std::ranges::count(owner.archs(), arch) == 0)
    find_device(name);  // Says why not.
  return {&owner, resolve_arch(arch, {owner.archs()}, {}, log_)};
}

void Host::synchronize() const {
  std::vector<const Device*> open;
  for (const Slot& slot : slots_) {
    const Backend* loaded = slot.loaded;
    if (loaded != nullptr) std::ranges::copy(loaded->open_devices(), std::back_inserter(open));
  }
  for (const Device* device : open) device->wait();
  for (const Device* device : open) device->raise_pending_fault();
}

}  // namespace tilebound::host
