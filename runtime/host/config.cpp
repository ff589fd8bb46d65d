#include "runtime/host/config.h"

#include <fnmatch.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "runtime/host/files.h"
#include "runtime/host/toml_reader.h"
#include "runtime/support/spelling.h"

namespace tilebound::host {
namespace {

using Type = Setting::Type;
using List = std::vector<std::string>;

constexpr size_t kLargestFile = size_t{1} << 20;
constexpr int64_t kDefaultCacheBytes = int64_t{1} << 30;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBackendPrefix = "backend.";

constexpr const char* kPluginPaths = "runtime.plugin_paths";
constexpr const char* kPrefer = "runtime.prefer";
constexpr const char* kCacheDir = "cache.dir";
constexpr const char* kCacheSize = "cache.max_size";
constexpr auto kKeys = std::to_array<KnownKey>({{kPluginPaths, Type::List},
                                                {kPrefer, Type::List},
                                                {kCacheDir, Type::Text},
                                                {kCacheSize, Type::Integer}});
constexpr auto kConditions = std::to_array<KnownKey>({{"host", Type::Text}});

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

const char* describe(Type type) {
  static constexpr std::array kWords = {"something else", "a string", "an integer", "true or false",
                                        "a list of strings"};
  return kWords.at(static_cast<size_t>(type));
}

/// "cpu" for "backend.cpu.threads", and nothing for a key of any other form.
std::string_view backend_of(std::string_view key) {
  if (!key.starts_with(kBackendPrefix)) return {};
  key.remove_prefix(kBackendPrefix.size());
  const size_t dot = key.find('.');
  return dot == std::string_view::npos ? "" : key.substr(0, dot);
}

/// The bytes in a size such as "10 GiB" or "1.5GB".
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
  while (*rest == ' ') ++rest;
  for (const auto& [unit, bytes] : kUnits) {
    if (strcasecmp(rest, unit) == 0 && number >= 0 && number * bytes < 0x1p63) {
      return static_cast<int64_t>(number * bytes);
    }
  }
  return std::nullopt;
}

std::optional<int64_t> size_in(const Setting::Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return parse_size(*text);
  const auto* bytes = std::get_if<int64_t>(&value);
  return bytes != nullptr && *bytes >= 0 ? std::optional(*bytes) : std::nullopt;
}

/// A path in the file starts from the file's folder, so that it means the same to every process.
std::string resolve_path(const std::string& path, const Environment& environment) {
  if (path.starts_with("~/") && !environment.home.empty()) return environment.home + path.substr(1);
  const auto folder = std::filesystem::absolute(environment.config_path).parent_path();
  return (folder / path).lexically_normal();
}

}  // namespace

Environment Environment::of_this_process() {
  std::array<char, 256> host_name{};
  gethostname(host_name.data(), host_name.size() - 1);
  return {variable("TILEBOUND_CONFIG"), variable("TILEBOUND_CACHE_DIR"), variable("XDG_CACHE_HOME"),
          variable("HOME"), host_name.data()};
}

Config::Config(const Environment& environment) {
  const auto set = [&](const char* key, Setting::Value value, const char* source = "default") {
    settings_[key] = {key, std::move(value), source};
  };
  std::string caches = environment.user_cache_dir;
  if (caches.empty() && !environment.home.empty()) caches = environment.home + "/.cache";
  set(kPluginPaths, List{});
  set(kPrefer, List{"cuda", "hip", "cpu"});
  set(kCacheDir, caches.empty() ? "" : caches + "/tilebound");
  set(kCacheSize, kDefaultCacheBytes);

  if (!environment.config_path.empty()) read_file(environment);
  if (!environment.cache_dir.empty()) {
    set(kCacheDir, std::filesystem::absolute(environment.cache_dir).string(),
        "TILEBOUND_CACHE_DIR");
  }
}

void Config::read_file(const Environment& environment) {
  std::string text = host::read_file(environment.config_path, kLargestFile + 1);
  if (text.size() > kLargestFile) {
    throw Error(ErrorCode::Limit, "`{}` is larger than {} bytes", environment.config_path,
                kLargestFile);
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  file_ = std::make_shared<SourceFile>(SourceFile{environment.config_path, std::move(text)});

  Document document;
  try {
    document = read_toml(*file_);
  } catch (const Error& error) {
    refuse(error);
  }
  for (Setting& setting : document.settings) adopt(std::move(setting), true, environment);

  const auto is_condition = [](const Setting& setting) { return setting.key.starts_with("when."); };
  for (const std::vector<Setting>& rule : document.rules) {
    bool applies = true;
    for (const Setting& setting : rule) {
      if (!is_condition(setting)) continue;
      check(setting, "when.", kConditions);
      const std::string& pattern = std::get<std::string>(setting.value);
      applies = applies && fnmatch(pattern.c_str(), environment.host_name.c_str(), 0) == 0;
    }
    for (const Setting& setting : rule) {
      if (!is_condition(setting)) adopt(setting, applies, environment);
    }
  }
}

void Config::adopt(Setting setting, bool is_in_effect, const Environment& environment) {
  if (setting.key == kCacheSize) {
    const std::optional<int64_t> bytes = size_in(setting.value);
    if (!bytes) {
      refuse(Error(ErrorCode::Config, "`{}` must be a size", kCacheSize)
                 .at(setting.location)
                 .with_fix("write a number of bytes, or a string such as \"10 GiB\""));
    }
    setting.value = *bytes;
  }
  if (backend_of(setting.key).empty()) {
    check(setting, "", kKeys);
  } else {
    backend_keys_.push_back(setting);
  }
  if (!is_in_effect) return;

  if (setting.key == kPluginPaths) {
    for (std::string& path : std::get<List>(setting.value)) path = resolve_path(path, environment);
  } else if (setting.key == kCacheDir) {
    auto& path = std::get<std::string>(setting.value);
    if (!path.empty()) path = resolve_path(path, environment);
  }
  settings_[setting.key] = setting;
}

void Config::check(const Setting& setting, std::string_view prefix,
                   std::span<const KnownKey> keys) const {
  const std::string_view name = std::string_view(setting.key).substr(prefix.size());
  const auto known = std::ranges::find(keys, name, &KnownKey::name);
  if (known != keys.end()) {
    if (known->type == setting.type()) return;
    refuse(Error(ErrorCode::Config, "`{}` must be {}, but is {}", setting.key,
                 describe(known->type), describe(setting.type()))
               .at(setting.location));
  }

  std::vector<std::string> choices;
  for (const KnownKey& key : keys) choices.push_back(std::string(prefix) + std::string(key.name));
  if (prefix.empty()) {
    // It may be the first part that is misspelt, of a backend's key or of a rule's.
    const std::string_view rest = name.substr(std::min(name.find('.'), name.size()));
    if (std::ranges::count(rest, '.') == 2) choices.push_back(fmt::format("backend{}", rest));
    choices.emplace_back("when.host");
  }
  const auto nearest = std::ranges::min_element(choices, {}, [&](const std::string& choice) {
    return choice == setting.key ? SIZE_MAX : edit_distance(setting.key, choice);
  });
  refuse(Error(ErrorCode::Config, "there is no key `{}`", setting.key)
             .at(setting.location)
             .with_fix(name.starts_with("rule") ? "start each rule with `[[rule]]`"
                                                : fmt::format("the nearest is `{}`", *nearest)));
}

void Config::refuse(Error error) const { throw FileError(std::move(error), file_); }

const List& Config::plugin_paths() const {
  return std::get<List>(settings_.at(kPluginPaths).value);
}

const List& Config::preferred_backends() const {
  return std::get<List>(settings_.at(kPrefer).value);
}

const std::string& Config::cache_dir() const {
  return std::get<std::string>(settings_.at(kCacheDir).value);
}

uint64_t Config::cache_max_bytes() const {
  return static_cast<uint64_t>(std::get<int64_t>(settings_.at(kCacheSize).value));
}

std::map<std::string, Location> Config::named_backends() const {
  std::map<std::string, Location> backends;
  for (const Setting& setting : backend_keys_) {
    backends.emplace(backend_of(setting.key), setting.location);
  }
  return backends;
}

std::vector<Setting> Config::backend_settings(std::string_view backend,
                                              std::span<const KnownKey> keys) const {
  const std::string prefix = fmt::format("{}{}.", kBackendPrefix, backend);
  for (const Setting& setting : backend_keys_) {
    if (setting.key.starts_with(prefix)) check(setting, prefix, keys);
  }
  std::vector<Setting> found;
  for (const auto& [key, setting] : settings_) {
    if (key.starts_with(prefix)) found.emplace_back(setting).key = key.substr(prefix.size());
  }
  return found;
}

}  // namespace tilebound::host
