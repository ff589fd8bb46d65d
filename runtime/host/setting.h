// One key of the configuration with its value, wherever it was written.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "runtime/support/error.h"

namespace tilebound::host {

struct Setting {
  /// In the order of `Value`. The first three are numbered as a plugin's option types.
  enum class Type : uint8_t { Other, Text, Integer, Bool, List };
  using List = std::vector<std::string>;
  using Value = std::variant<std::monostate, std::string, int64_t, bool, List>;

  std::string key;  ///< Such as "backend.cpu.threads".
  Value value;
  std::string source;  ///< "default", "file:line", a variable's name, or what the program says.
  Location location;   ///< Of the key, where it comes from the file.
  /// As it was written outside the file, where only the key can tell the number 4 from the text.
  std::optional<std::string> spelling;

  Type type() const { return static_cast<Type>(value.index()); }
  /// An error about it, at its line or with a note of its source.
  Error blamed_for(Error error) const;
};

struct KnownKey {
  std::string_view name;
  Setting::Type type;
};

/// From a variable or the program: an integer, `true`, `false`, a TOML array, or else plain text.
Setting setting_from_text(std::string key, const std::string& text, std::string source);

/// Gives `setting` the type of its entry of `keys`, whose names follow `prefix`. Throws `config`
/// if it cannot have that type, or with the nearest key if it has no entry.
void conform(Setting& setting, std::string_view prefix, std::span<const KnownKey> keys);

/// The bytes in a number, or in a text such as "10 GiB" or "1.5GB".
std::optional<int64_t> size_in(const Setting::Value& value);

/// The parts between the separators, but for empty ones.
Setting::List split(std::string_view text, char separator);
/// Nothing unless all of `text` is one.
std::optional<int64_t> integer_in(std::string_view text);

}  // namespace tilebound::host
