// `tilebound conform`: runs the conformance kit, and prints what it finds.
#include "frontend_api/cli/commands.h"
#include "frontend_api/cli/failure.h"
#include "frontend_api/cli/json.h"
#include "plugins/conformance/kit.h"

namespace tilebound::cli {
namespace {

using conformance::Outcome;
using conformance::Result;

constexpr std::array kOutcomes = {Outcome::Passed, Outcome::Refused, Outcome::Skipped,
                                  Outcome::Failed};

size_t count_of(Outcome outcome, const std::vector<Result>& results) {
  return std::ranges::count(results, outcome, &Result::outcome);
}

/// Such as "24 passed, 1 refused".
std::string tally(const std::vector<Result>& results) {
  std::string text;
  for (const Outcome outcome : kOutcomes) {
    if (count_of(outcome, results) == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count_of(outcome, results),
                        name_of(outcome));
  }
  return text;
}

/// Prints a line for each group as it ends, and under it the checks that did not pass.
class Listing {
 public:
  void add(const Result& result) {
    if (!group_.empty() && group_of(group_.front()) != group_of(result)) end_group();
    group_.push_back(result);
  }

  void end_group() {
    fmt::print("{:<34} {}\n", group_of(group_.front()), tally(group_));
    for (const Result& result : group_) {
      if (result.outcome == Outcome::Passed) continue;
      std::string detail;
      for (const char c : result.detail) detail += c == '\n' ? "\n      " : std::string(1, c);
      fmt::print("  {} {}: {}\n", result.name.substr(result.name.rfind('/') + 1),
                 name_of(result.outcome), detail);
    }
    std::fflush(stdout);
    group_.clear();
  }

 private:
  static std::string group_of(const Result& result) {
    return result.name.substr(0, result.name.rfind('/'));
  }

  std::vector<Result> group_;
};

void print_as_json(const std::string& plugin, const std::vector<Result>& results) {
  Json report = {{"plugin", plugin}, {"conforms", count_of(Outcome::Failed, results) == 0}};
  for (const Outcome outcome : kOutcomes)
    report["counts"][name_of(outcome)] = count_of(outcome, results);
  for (const Result& result : results) {
    report["checks"].push_back({{"name", result.name},
                                {"outcome", name_of(result.outcome)},
                                {"detail", result.detail.empty() ? Json() : Json(result.detail)}});
  }
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

int conform(const Options& options) try {
  const auto open = [&](const std::vector<tb::Setting>& more) {
    return open_runtime(options, more);
  };
  Listing listing;
  const std::vector<Result> results = conformance::check_plugin(
      {options.plugin, open, options.device, options.target, options.only, options.timeout_seconds},
      [&](const Result& result) {
        if (!options.json) listing.add(result);
      });

  const bool conforms = count_of(Outcome::Failed, results) == 0;
  const auto is_selected = [&](const Result& result) {
    return result.name.find(options.only) != std::string::npos;
  };
  if (conforms && std::ranges::none_of(results, is_selected)) {
    throw wrong_call(fmt::format("no check has `{}` in its name", options.only),
                     "give a part of one such as `bounds/ragged`");
  }
  if (options.json) {
    print_as_json(options.plugin, results);
  } else {
    listing.end_group();
    fmt::print("{} {}: {}\n", options.plugin, conforms ? "conforms" : "does not conform",
               tally(results));
  }
  return conforms ? 0 : kRefused;
} catch (const conformance::Mistake& mistake) {
  throw Failure(mistake.code, mistake.message, mistake.fix);
}

}  // namespace tilebound::cli
