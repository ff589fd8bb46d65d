#include "runtime/host/setting.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "runtime/host/toml_reader.h"
#include "runtime/support/spelling.h"

namespace tilebound::host {
namespace {

using Type = Setting::Type;

const char* describe(Type type) {
  static constexpr std::array kWords = {"something else", "a string", "an integer", "true or false",
                                        "a list of strings"};
  return kWords.at(static_cast<size_t>(type));
}

std::optional<int64_t> parse_size(const std::string& text) {
  static constexpr auto kUnits = std::to_array<std::pair<const char*, double>>({{"", 1},
                                                                                {"B", 1},
                                                                                {"kB", 1e3},
                                                                                {"MB", 1e6},
                                                                                {"GB", 1e9},
                                                                                {"TB", 1e12},
                                                                                {"KiB", 0x1p10},
                                                                                {"MiB", 0x1p20},
                                                                                {"GiB", 0x1p30},
                                                                                {"TiB", 0x1p40}});
  double number = 0;
  auto [rest, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc()) return std::nullopt;
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  if (std::string_view(rest).starts_with(kNoBreakSpace)) rest += kNoBreakSpace.size();
  while (*rest == ' ') ++rest;
  for (const auto& [unit, bytes] : kUnits) {
    if (strcasecmp(rest, unit) == 0 && number >= 0 && number * bytes < 0x1p63) {
      return static_cast<int64_t>(number * bytes);
    }
  }
  return std::nullopt;
}

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

std::string advise(const Setting& setting, std::string_view prefix,
                   std::span<const KnownKey> keys) {
  const std::string_view name = std::string_view(setting.key).substr(prefix.size());
  if (setting.location && name.starts_with("rule")) return "start each rule with `[[rule]]`";
  std::vector<std::string> choices;
  for (const KnownKey& key : keys) choices.push_back(std::string(prefix) + std::string(key.name));
  if (prefix.empty()) {
    const std::string_view first = name.substr(0, name.find('.'));
    const std::string_view rest = name.substr(first.size());
    if (first == "backend")
      return "name a backend and one of its keys, as in `backend.cpu.threads`";
    if (name.starts_with("when.")) return "put it in a rule, which starts with `[[rule]]`";
    if (setting.location && (name == "host" || name == "arch" || name == "local_rank")) {
      return fmt::format("a rule's condition is written `when = {{ {} = ... }}`", name);
    }
    // It may be the first part that is misspelt, of a backend's key or of a rule's.
    if (std::ranges::count(rest, '.') == 2) choices.push_back(fmt::format("backend{}", rest));
    if (setting.location && edit_distance(first, "when") <= 2) {
      choices.push_back(fmt::format("when{}", rest.empty() ? ".host" : rest));
    }
    choices.insert(choices.end(), {"backend.cpu.threads", "backend.NAME.target"});
  }
  // A key under the wrong table, or under none, still has the right end.
  const auto nearest = std::ranges::min_element(choices, {}, [&](const std::string& choice) {
    const size_t at_end = 2 + edit_distance(last_part(setting.key), last_part(choice));
    const size_t in_all = edit_distance(setting.key, choice);
    return std::pair(std::min(at_end, in_all), in_all);
  });
  return fmt::format("the nearest is `{}`", *nearest);
}

}  // namespace

Error Setting::blamed_for(Error error) const {
  if (location) return std::move(error).at(location);
  return std::move(error).with_note(fmt::format("it was set by {}", source));
}

Setting setting_from_text(std::string key, const std::string& text, std::string source) {
  Setting setting{std::move(key), text, std::move(source), {}, text};
  if (const std::optional<int64_t> integer = integer_in(text)) {
    setting.value = *integer;
  } else if (text == "true" || text == "false") {
    setting.value = text == "true";
  } else if (text.starts_with('[')) {
    setting.value = read_toml_value(text);
  }
  return setting;
}

void conform(Setting& setting, std::string_view prefix, std::span<const KnownKey> keys) {
  const std::string_view name = std::string_view(setting.key).substr(prefix.size());
  const auto known = std::ranges::find(keys, name, &KnownKey::name);
  if (known == keys.end()) {
    throw setting.blamed_for(Error(ErrorCode::Config, "there is no key `{}`", setting.key)
                                 .with_fix(advise(setting, prefix, keys)));
  }
  if (setting.spelling && known->type == Type::Text) setting.value = *setting.spelling;
  if (known->type == setting.type()) return;
  throw setting.blamed_for(
      Error(ErrorCode::Config, "`{}` must be {}, but is {}", setting.key, describe(known->type),
            setting.spelling ? fmt::format("`{}`", *setting.spelling) : describe(setting.type())));
}

std::optional<int64_t> size_in(const Setting::Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return parse_size(*text);
  const auto* bytes = std::get_if<int64_t>(&value);
  return bytes != nullptr && *bytes >= 0 ? std::optional(*bytes) : std::nullopt;
}

Setting::List split(std::string_view text, char separator) {
  Setting::List parts;
  while (!text.empty()) {
    std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (separator == ',') part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    if (!part.empty()) parts.emplace_back(part);
  }
  return parts;
}

std::optional<int64_t> integer_in(std::string_view text) {
  int64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, problem] = std::from_chars(std::to_address(text.begin()), end, number);
  return problem == std::errc() && rest == end ? std::optional(number) : std::nullopt;
}

}  // namespace tilebound::host
