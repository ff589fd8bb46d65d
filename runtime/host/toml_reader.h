// The configuration file as flat lists of keys, which keeps the TOML library in one place.
#pragma once

#include "runtime/host/config.h"

namespace tilebound::host {

struct Document {
  std::vector<Setting> settings;
  std::vector<std::vector<Setting>> rules;  ///< One list for each `[[rule]]`, in order.
};

/// Throws a `config` error, with its position, where `file` is not TOML.
Document read_toml(const SourceFile& file);

}  // namespace tilebound::host
