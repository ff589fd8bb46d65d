#include "runtime/support/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace tilebound {
namespace {

constexpr size_t kLongestCompared = 40;

}  // namespace

size_t edit_distance(std::string_view a, std::string_view b) {
  const auto folded = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t k = 1; k <= b.size(); ++k) {
      const size_t replaced = diagonal + (folded(letter) == folded(b[k - 1]) ? 0 : 1);
      diagonal = row[k];
      row[k] = std::min({replaced, row[k] + 1, row[k - 1] + 1});
    }
  }
  return row.back();
}

std::string suggest_spelling(std::string_view written,
                             const std::vector<std::string_view>& candidates) {
  if (written.size() > kLongestCompared) return {};
  std::string_view nearest;
  size_t least = std::min<size_t>(written.size() / 2, 2) + 1;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() > kLongestCompared) continue;
    if (const size_t distance = edit_distance(written, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : fmt::format("did you mean `{}`?", nearest);
}

std::string list_names(const std::vector<std::string_view>& names) {
  std::string list;
  for (size_t k = 0; k < names.size(); ++k) {
    if (k > 0) list += k + 1 == names.size() ? " and " : ", ";
    list += fmt::format("`{}`", names[k]);
  }
  return list;
}

}  // namespace tilebound
