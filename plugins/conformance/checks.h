// The checks. Each function gives some to the session, which decides whether they run.
#pragma once

#include "plugins/conformance/session.h"

namespace tilebound::conformance {

/// What the runtime says about the plugin under test.
struct Plugin {
  std::string name;
  std::string path;
  std::vector<std::string> archs;
  std::vector<std::string> devices;
  std::string reason;  ///< Why it has no compiler or no device.
};

/// Its shared object, and its table called with no runtime in between.
void check_table(Session& session, const Plugin& plugin);

/// Buffers, timing, threads and wide offsets, against answers that the kit works out itself.
void check_device(Session& session, const tb::Runtime& runtime, const std::string& device);
/// That a later process can run the code which `check_device` compiled.
void check_stored_code(Session& session, const tb::Runtime& runtime, const std::string& device);

/// Runs each case on `device`, and on `debug` for comparison.
void run_cases(Session& session, const tb::Runtime& runtime, const std::string& device);
/// Compiles each case for `target`, such as "cuda:sm_80".
void compile_cases(Session& session, const tb::Runtime& runtime, const std::string& target);
/// Compiles one case for each architecture that the plugin lists.
void compile_for_each_arch(Session& session, const tb::Runtime& runtime, const Plugin& plugin);

}  // namespace tilebound::conformance
