// Running checks in child processes, out of reach of what a plugin does to its own.
#pragma once

#include <fmt/core.h>

#include "plugins/conformance/kit.h"

namespace tilebound::conformance {

/// Thrown to end a check with another outcome than passing. Any other exception fails it.
struct Verdict {
  Outcome outcome;
  std::string detail;
};

template <typename... Args>
void expect(bool condition, fmt::format_string<Args...> complaint, Args&&... args) {
  if (condition) return;
  throw Verdict{Outcome::Failed, fmt::format(complaint, std::forward<Args>(args)...)};
}

using Check = std::function<void()>;

/// A worker's side. A worker ends at the first failure, which may have damaged it. The next one
/// goes through the same script, passing over the checks that have a result.
class Session {
 public:
  Session(int channel, const std::vector<Result>& earlier, std::string only);

  /// Runs `check` if it is selected.
  void run(const std::string& name, const Check& check);
  /// Likewise, in a worker that has run no other.
  void run_afresh(const std::string& name, const Check& check);
  /// Runs `check` whatever is selected, and returns whether it passed.
  bool require(const std::string& name, const Check& check);

  /// What has been written to the standard output since the last call.
  static std::string take_output();

 private:
  bool is_due(const std::string& name) const;

  int channel_;
  const std::vector<Result>& earlier_;
  std::string only_;
  bool is_fresh_ = true;
};

/// Runs `script` in as many workers as it takes to reach its end, or until a check hangs.
std::vector<Result> supervise(const Request& request, const std::function<void(Session&)>& script,
                              const std::function<void(const Result&)>& on_result);

}  // namespace tilebound::conformance
