// A `[[rule]]` of the configuration file: keys that apply only to some processes.
#pragma once

#include "runtime/host/setting.h"

namespace tilebound::host {

/// What a rule may ask of a process.
struct Process {
  std::string host_name;
  int64_t local_rank = 0;
  /// Of the device that it takes by default. Empty where it has none, or has yet to choose.
  std::string backend;
  std::string arch;
};

class Rule {
 public:
  /// Takes the `when.` keys out of `entries`. Throws `config` for a mistake in one.
  explicit Rule(std::vector<Setting> entries);

  bool matches(const Process& process) const;
  bool asks_about_device() const { return !backends_.empty() || !archs_.empty(); }
  /// Its `when.backend`, if it has one.
  const std::optional<Setting>& backend_condition() const { return backend_condition_; }

  std::vector<Setting> settings;

 private:
  void read_ranks(const Setting& condition);

  // Any entry of a list may match, and an empty list stands for no condition.
  Setting::List hosts_;
  Setting::List backends_;
  Setting::List archs_;
  std::vector<std::pair<int64_t, int64_t>> ranks_;  ///< The first and the last.
  std::optional<Setting> backend_condition_;
};

}  // namespace tilebound::host
