// The configuration file as flat lists of keys, which keeps the TOML library in one place.
#pragma once

#include "runtime/host/setting.h"
#include "runtime/host/source_file.h"

namespace tilebound::host {

struct Document {
  std::vector<Setting> settings;
  std::vector<std::vector<Setting>> rules;  ///< One list for each `[[rule]]`, in order.
};

/// Throws a `config` error, with its position, where `file` is not TOML.
Document read_toml(const SourceFile& file);

/// What stands right of an `=`. It has no type where `text` is not TOML.
Setting::Value read_toml_value(const std::string& text);

}  // namespace tilebound::host
