// Reading the library's reports.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

namespace tilebound::cli {

using Json = nlohmann::ordered_json;

/// Null where the member is missing.
inline const Json& member(const Json& object, const char* key) {
  static const Json null;
  return object.contains(key) ? object[key] : null;
}

/// A string with no quotes, nothing for null, and any other value as JSON.
inline std::string text_of(const Json& value) {
  if (value.is_null()) return {};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

inline std::string text_of(const Json& object, const char* key) {
  return text_of(member(object, key));
}

/// Bounded, so that sums of a few of them cannot overflow.
inline int64_t integer(const Json& value, int64_t otherwise) {
  constexpr int64_t kBound = int64_t{1} << 60;
  return value.is_number_integer() ? std::clamp(value.get<int64_t>(), -kBound, kBound) : otherwise;
}

/// An array as "a, b", and an object as "i=0, j=64".
inline std::string list_of(const Json& values) {
  std::string list;
  for (const auto& [key, value] : values.items()) {
    list += (list.empty() ? "" : ", ") + (values.is_object() ? key + "=" : "") + text_of(value);
  }
  return list;
}

}  // namespace tilebound::cli
