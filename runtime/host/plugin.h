// A plugin's shared object, and calls across its table.
#pragma once

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include "plugins/abi/tilebound_plugin.h"

namespace tilebound::host {

/// It stays loaded until the process ends, since it may have started threads.
class Plugin {
 public:
  /// Throws a `plugin` error that says why the file is no usable plugin.
  explicit Plugin(const std::filesystem::path& path);

  /// Its table, as long as ours whatever its own size.
  const tb_plugin* operator->() const { return &table_; }
  const tb_plugin& table() const { return table_; }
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

/// A struct from a plugin, which may know fewer of its members or more.
template <typename Sized>
Sized read_sized(const Sized& given) {
  Sized known{};
  std::memcpy(&known, &given, std::min(given.size, sizeof known));
  return known;
}

/// Reads a string from a plugin, which may be null.
inline std::string text_of(const char* text) { return text != nullptr ? text : ""; }
std::vector<std::string> texts_of(const char* const* texts, size_t count);

}  // namespace tilebound::host
