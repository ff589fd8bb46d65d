#include "runtime/host/rule.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace tilebound::host {
namespace {

using List = Setting::List;
using Type = Setting::Type;

constexpr std::string_view kPrefix = "when.";
constexpr auto kConditions = std::to_array<KnownKey>({{"host", Type::List},
                                                      {"backend", Type::List},
                                                      {"arch", Type::List},
                                                      {"local_rank", Type::Text}});

bool fits(const List& patterns, const std::string& name) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
         });
}

}  // namespace

Rule::Rule(std::vector<Setting> entries) {
  for (Setting& entry : entries) {
    if (!entry.key.starts_with(kPrefix)) {
      settings.push_back(std::move(entry));
    } else if (entry.key == "when.local_rank") {
      read_ranks(entry);
    } else {
      if (const auto* text = std::get_if<std::string>(&entry.value)) entry.value = List{*text};
      conform(entry, kPrefix, kConditions);
      const List& patterns = std::get<List>(entry.value);
      if (patterns.empty()) {
        throw entry.blamed_for(Error(ErrorCode::Config, "`{}` is an empty list", entry.key));
      }
      if (entry.key == "when.backend") backend_condition_ = entry;
      (entry.key == "when.host"   ? hosts_
       : entry.key == "when.arch" ? archs_
                                  : backends_) = patterns;
    }
  }
}

void Rule::read_ranks(const Setting& condition) {
  std::string text;
  if (const auto* ranges = std::get_if<std::string>(&condition.value)) text = *ranges;
  if (const auto* rank = std::get_if<int64_t>(&condition.value)) text = std::to_string(*rank);
  const List ranges = split(text, ',');
  for (const std::string_view range : ranges) {
    const size_t dash = range.find('-');
    const std::string_view end = dash == std::string_view::npos ? range : range.substr(dash + 1);
    const std::optional<int64_t> first = integer_in(range.substr(0, dash));
    const std::optional<int64_t> last = end.empty() ? INT64_MAX : integer_in(end);
    if (first && last && *first <= *last) ranks_.emplace_back(*first, *last);
  }
  if (!ranges.empty() && ranks_.size() == ranges.size()) return;
  throw condition.blamed_for(
      Error(ErrorCode::Config, "`{}` must be a rank, or a string of ranges", condition.key)
          .with_fix(R"(write 0, "0-3", "4-" or "0,2")"));
}

bool Rule::matches(const Process& process) const {
  const auto holds_rank = [&](const std::pair<int64_t, int64_t>& range) {
    return range.first <= process.local_rank && process.local_rank <= range.second;
  };
  if (asks_about_device() && process.backend.empty()) return false;
  // An AMD device's architecture ends in its feature flags, as "gfx942:xnack-" does.
  const bool fits_arch =
      fits(archs_, process.arch) || fits(archs_, process.arch.substr(0, process.arch.find(':')));
  return fits(hosts_, process.host_name) && fits(backends_, process.backend) && fits_arch &&
         (ranks_.empty() || std::ranges::any_of(ranks_, holds_rank));
}

}  // namespace tilebound::host
