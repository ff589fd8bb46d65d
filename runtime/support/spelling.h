#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilebound {

/// Levenshtein's distance, blind to case.
size_t edit_distance(std::string_view a, std::string_view b);

/// "did you mean `name`?" for the candidate nearest to `written`, or nothing if none is near.
std::string suggest_spelling(std::string_view written,
                             const std::vector<std::string_view>& candidates);

/// Such as "`a`, `b` and `c`".
std::string list_names(const std::vector<std::string_view>& names);

}  // namespace tilebound
