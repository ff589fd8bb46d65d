// Making a bundle, and saying what one holds.
#pragma once

#include "runtime/launch/module.h"

namespace tilebound::launch {

struct BuildRequest {
  struct Instance {
    std::string kernel;
    Arguments arguments;
  };

  std::vector<std::string> targets;
  std::vector<Instance> instances;  ///< With none, each kernel is built with its defaults.
  bool with_shares = false;
  std::function<void(size_t done, size_t total)> progress;  ///< Called on the caller's thread.
};

/// The bytes depend only on the source and its file's name, the set of targets, the instances, the
/// stored tuning results and the compilers.
std::string build_bundle(const Module& module, const BuildRequest& request);

/// One JSON object. It checks every checksum of the file.
std::string report_bundle(const compile::bundle::Bundle& bundle);

}  // namespace tilebound::launch
