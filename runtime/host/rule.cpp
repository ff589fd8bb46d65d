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

struct Range {
  int64_t first;
  int64_t last;
  size_t digits;  ///< In `first` as it was written, leading zeros included.
};

/// Of "0-3,7,9-". Empty if any part of it is no range.
std::vector<Range> ranges_in(std::string_view text) {
  std::vector<Range> ranges;
  for (const std::string_view part : split(text, ',')) {
    const size_t dash = part.find('-');
    const std::string_view start = part.substr(0, dash);
    const std::string_view end = dash == std::string_view::npos ? part : part.substr(dash + 1);
    const std::optional<int64_t> first = integer_in(start);
    const std::optional<int64_t> last = end.empty() ? INT64_MAX : integer_in(end);
    if (!first || !last || *first > *last) return {};
    ranges.push_back({*first, *last, start.size()});
  }
  return ranges;
}

bool fits_pattern(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

/// A shell takes "[12]" and "[0-3]" for one of those digits. A list or a range of longer numbers
/// would make no sense to it, and is Slurm's way to name nodes.
std::vector<Range> node_numbers_in(std::string_view bracketed) {
  if (bracketed.ends_with('-') || bracketed.find_first_of(",-") == bracketed.npos) return {};
  std::vector<Range> ranges = ranges_in(bracketed);
  const auto is_long = [](const Range& range) { return range.digits > 1 || range.last > 9; };
  return std::ranges::any_of(ranges, is_long) ? ranges : std::vector<Range>();
}

bool spells_one_of(const std::vector<Range>& ranges, std::string_view text) {
  const std::optional<int64_t> number = integer_in(text);
  return number && std::ranges::any_of(ranges, [&](const Range& range) {
           return range.first <= *number && *number <= range.last &&
                  text == fmt::format("{:0{}}", *number, range.digits);
         });
}

/// As `fits_pattern`, with numbers such as those of "gpu[01-16,20]".
bool fits_nodes(const std::string& pattern, const std::string& name) {
  for (size_t close = 0; (close = pattern.find(']', close + 1)) != pattern.npos;) {
    const size_t open = pattern.rfind('[', close);
    if (open == pattern.npos) continue;
    const std::vector<Range> ranges = node_numbers_in(pattern.substr(open + 1, close - open - 1));
    if (ranges.empty()) continue;
    for (size_t start = 0; start < name.size(); ++start) {
      if (!fits_pattern(pattern.substr(0, open), name.substr(0, start))) continue;
      for (size_t end = start + 1; end <= name.size(); ++end) {
        if (spells_one_of(ranges, name.substr(start, end - start)) &&
            fits_nodes(pattern.substr(close + 1), name.substr(end))) {
          return true;
        }
      }
    }
    return false;
  }
  return fits_pattern(pattern, name);
}

bool fits(const List& patterns, const std::string& name,
          decltype(&fits_pattern) by = fits_pattern) {
  return patterns.empty() ||
         std::ranges::any_of(patterns, [&](const std::string& each) { return by(each, name); });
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
  for (const Range& range : ranges_in(text)) ranks_.emplace_back(range.first, range.last);
  if (!ranks_.empty()) return;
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
  return fits(hosts_, process.host_name, fits_nodes) && fits(backends_, process.backend) &&
         fits_arch && (ranks_.empty() || std::ranges::any_of(ranks_, holds_rank));
}

}  // namespace tilebound::host
