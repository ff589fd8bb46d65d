// A plugin's shared object, and calls across its table.
#pragma once

#include <filesystem>
#include <string>

#include "plugins/abi/tilebound_plugin.h"

namespace tilebound::host {

/// It stays loaded until the process ends, since it may have started threads.
class Plugin {
 public:
  /// Throws a `plugin` error that says why the file is no usable plugin.
  explicit Plugin(const std::filesystem::path& path);

  /// Its table, as long as ours whatever its own size.
  const tb_plugin* operator->() const { return &table_; }
  /// Differs between any two builds.
  const std::string& build() const { return build_; }

  /// Throws what a function of the table returned, if anything.
  void check(tb_plugin_error* error) const {
    if (error != nullptr) raise(error);
  }

 private:
  [[noreturn]] void raise(tb_plugin_error* error) const;

  tb_plugin table_{};
  std::string build_;
};

/// Reads a string from a plugin, which may be null.
inline std::string text_of(const char* text) { return text != nullptr ? text : ""; }

}  // namespace tilebound::host
