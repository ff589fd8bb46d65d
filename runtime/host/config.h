// The configuration, in layers: built-in defaults, the TOML file, its rules, the environment, and
// what the program sets.
#pragma once

#include <filesystem>
#include <map>

#include "runtime/host/rule.h"
#include "runtime/host/source_file.h"

namespace tilebound::host {

/// What the process's surroundings say. Empty is not set.
struct Environment {
  std::string config_path;
  std::string cache_dir;
  std::string user_cache_dir;
  std::string home;
  std::string host_name;
  std::map<std::string, std::string> variables;
  std::vector<Setting> overrides;  ///< The program's own, which come last.

  static Environment of_this_process();
};

class Config {
 public:
  /// Throws `io` for a file that cannot be read, and `config` for a mistake in any layer. No rule
  /// about the device applies yet.
  explicit Config(const Environment& environment = {});

  bool has_rules_about_device() const;
  /// Applies the rules that match the device which the process takes by default.
  void settle_device(std::string backend, std::string arch);

  /// Empty with no file.
  const std::string& file_name() const { return file_->name; }
  const Process& process() const { return process_; }
  /// Those in effect in this process, by key.
  const std::map<std::string, Setting>& settings() const { return settings_; }
  /// The vendors' variables that are set and narrow what a driver shows, by name.
  const std::map<std::string, std::string>& visible_devices() const { return visible_devices_; }

  const Setting::List& plugin_paths() const;
  const Setting::List& preferred_backends() const;
  /// The only devices and backends that the process may take by default. Empty is any.
  const Setting::List& wanted_devices() const;
  /// Empty where there is no disk cache.
  const std::string& cache_dir() const;
  uint64_t cache_max_bytes() const;

  struct Mention {
    Setting setting;
    bool has_keys = false;  ///< Otherwise only a list of devices or a condition names it.
  };
  /// The backends that the configuration names, for any process, apart from `runtime.prefer`.
  const std::map<std::string, Mention>& named_backends() const { return named_backends_; }
  /// A backend's settings, their keys without its prefix. Its keys are known only once its plugin
  /// is loaded, so this is where a wrong one is refused, even in a rule for another host.
  std::vector<Setting> backend_settings(std::string_view backend,
                                        std::span<const KnownKey> keys) const;

  /// Throws `error`, with an excerpt of the file if it has a position.
  [[noreturn]] void refuse(Error error) const;

 private:
  /// Where a setting's relative paths start. With no folder they are refused.
  struct Roots {
    std::filesystem::path folder;
    std::string home;
  };

  void read_file(const Environment& environment);
  void read_variables(const Environment& environment);
  Setting adopt(Setting setting, const Roots& roots);
  void adopt_rule(Rule rule, const Roots& roots);
  void merge_layers();

  std::shared_ptr<const SourceFile> file_ = std::make_shared<SourceFile>();
  std::vector<Setting> before_rules_;
  std::vector<Rule> rules_;
  std::vector<Setting> after_rules_;
  std::vector<Setting> backend_keys_;  ///< Those of every layer and rule.
  std::map<std::string, Mention> named_backends_;
  std::map<std::string, std::string> visible_devices_;
  Process process_;
  std::map<std::string, Setting> settings_;
};

}  // namespace tilebound::host
