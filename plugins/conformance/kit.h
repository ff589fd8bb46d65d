// The conformance kit: checks that a backend keeps the contracts of the plugin ABI.
#pragma once

#include <functional>
#include <string>
#include <tilebound.hpp>
#include <vector>

namespace tilebound::conformance {

enum class Outcome : uint8_t {
  Passed,
  Refused,  ///< The backend said that it lacks an optional capability.
  Skipped,  ///< This machine cannot run the check.
  Failed,
};

const char* name_of(Outcome outcome);

struct Result {
  /// Such as "cpu/bounds/ragged": what was checked, the group, and the check.
  std::string name;
  Outcome outcome = Outcome::Passed;
  std::string detail;
};

struct Request {
  std::string plugin;  ///< A backend's name, or the path of its shared object.
  /// With the caller's configuration, and then these.
  std::function<tb::Runtime(const std::vector<tb::Setting>&)> open_runtime;
  std::string device;  ///< Run on this one alone, instead of all.
  std::string target;  ///< Only compile, for this architecture.
  std::string only;    ///< Run just the checks whose names contain this.
  int timeout_seconds = 120;
};

/// A mistake in the request or the configuration, which says nothing about the plugin.
struct Mistake {
  tb_error_code code;
  std::string message;
  std::string fix;
};

/// Runs the checks in child processes, so call it while this one has a single thread. A plugin that
/// crashes or hangs fails a check. Throws a `Mistake`.
std::vector<Result> check_plugin(const Request& request,
                                 const std::function<void(const Result&)>& on_result);

}  // namespace tilebound::conformance
