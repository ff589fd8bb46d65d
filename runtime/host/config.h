// The configuration: built-in defaults, then the TOML file and its rules, then the environment.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <variant>

#include "runtime/host/source_file.h"

namespace tilebound::host {

struct Setting {
  /// In the order of `Value`. The first three are numbered as a plugin's option types.
  enum class Type : uint8_t { Other, Text, Integer, Bool, List };
  using Value = std::variant<std::monostate, std::string, int64_t, bool, std::vector<std::string>>;

  std::string key;  ///< Such as "backend.cpu.threads".
  Value value;
  std::string source;  ///< "default", a variable's name, or "file:line".
  Location location;   ///< Of the key, where it comes from the file.

  Type type() const { return static_cast<Type>(value.index()); }
};

struct KnownKey {
  std::string_view name;
  Setting::Type type;
};

/// What the process's surroundings say. Empty is not set.
struct Environment {
  std::string config_path;
  std::string cache_dir;
  std::string user_cache_dir;
  std::string home;
  std::string host_name;

  static Environment of_this_process();
};

class Config {
 public:
  /// Throws `io` for a file that cannot be read, and `config` for a mistake in it.
  explicit Config(const Environment& environment = {});

  /// Empty with no file.
  const std::string& file_name() const { return file_->name; }
  /// Those in effect on this host, by key.
  const std::map<std::string, Setting>& settings() const { return settings_; }

  const std::vector<std::string>& plugin_paths() const;
  const std::vector<std::string>& preferred_backends() const;
  /// Empty where there is no disk cache.
  const std::string& cache_dir() const;
  uint64_t cache_max_bytes() const;

  /// The backends that the file has keys for, on any host, each with the position of one.
  std::map<std::string, Location> named_backends() const;
  /// A backend's settings, their keys without its prefix. Its keys are known only once its plugin
  /// is loaded, so this is where a wrong one is refused, even in a rule for another host.
  std::vector<Setting> backend_settings(std::string_view backend,
                                        std::span<const KnownKey> keys) const;

  /// Throws `error` with an excerpt of the file.
  [[noreturn]] void refuse(Error error) const;

 private:
  void read_file(const Environment& environment);
  void adopt(Setting setting, bool is_in_effect, const Environment& environment);
  void check(const Setting& setting, std::string_view prefix, std::span<const KnownKey> keys) const;

  std::shared_ptr<const SourceFile> file_ = std::make_shared<SourceFile>();
  std::map<std::string, Setting> settings_;
  std::vector<Setting> backend_keys_;  ///< Every one in the file.
};

}  // namespace tilebound::host
