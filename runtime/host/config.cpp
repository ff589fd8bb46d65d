#include "runtime/host/config.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "runtime/host/files.h"
#include "runtime/host/toml_reader.h"
#include "runtime/support/spelling.h"

namespace tilebound::host {
namespace {

namespace fs = std::filesystem;
using Type = Setting::Type;
using List = Setting::List;

constexpr size_t kLargestFile = size_t{1} << 20;
constexpr int64_t kDefaultCacheBytes = int64_t{1} << 30;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBackendPrefix = "backend.";

constexpr const char* kPluginPaths = "runtime.plugin_paths";
constexpr const char* kPrefer = "runtime.prefer";
constexpr const char* kDevice = "runtime.device";
constexpr const char* kLocalRank = "runtime.local_rank";
constexpr const char* kRagged = "runtime.ragged";
constexpr const char* kRetile = "runtime.retile";
constexpr const char* kCacheDir = "cache.dir";
constexpr const char* kCacheSize = "cache.max_size";
constexpr auto kKeys = std::to_array<KnownKey>({{kPluginPaths, Type::List},
                                                {kPrefer, Type::List},
                                                {kDevice, Type::List},
                                                {kLocalRank, Type::Integer},
                                                {kRagged, Type::List},
                                                {kRetile, Type::Text},
                                                {kCacheDir, Type::Text},
                                                {kCacheSize, Type::Integer}});

/// A launcher inherits the variables of the one that started it, so the innermost stands first:
/// torchrun, Open MPI, MPICH, Slurm.
constexpr std::array kRankVariables = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                                       "MPI_LOCALRANKID", "SLURM_LOCALID"};
constexpr std::array kVisibilityVariables = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                             "ROCR_VISIBLE_DEVICES"};

/// "cpu" for "backend.cpu.threads", and nothing for a key of any other form.
std::string_view backend_of(std::string_view key) {
  if (!key.starts_with(kBackendPrefix)) return {};
  key.remove_prefix(kBackendPrefix.size());
  const size_t dot = key.find('.');
  return dot == std::string_view::npos ? "" : key.substr(0, dot);
}

/// "cache.max_size" for TILEBOUND_CACHE_MAX_SIZE. Nothing for a variable that is neither a key nor
/// a slip for one: a site may have its own, such as TILEBOUND_CACHE_ROOT.
std::string key_of_variable(std::string_view variable) {
  constexpr std::string_view kPrefix = "TILEBOUND_";
  if (!variable.starts_with(kPrefix)) return {};
  std::string key(variable.substr(kPrefix.size()));
  for (char& letter : key) letter = letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  int dots = key.starts_with("backend_") ? 2 : 1;
  for (char& letter : key) letter = letter == '_' && dots-- > 0 ? '.' : letter;
  const auto is_near = [&](const KnownKey& known) { return edit_distance(key, known.name) <= 2; };
  return !backend_of(key).empty() || std::ranges::any_of(kKeys, is_near) ? key : "";
}

/// Takes the shorter ways to write a size or a list.
void expand(Setting& setting) {
  if (setting.key == kCacheSize) {
    const std::optional<int64_t> bytes = size_in(setting.value);
    if (!bytes) {
      throw setting.blamed_for(
          Error(ErrorCode::Config, "`{}` must be a size", kCacheSize)
              .with_fix("write a number of bytes, or a string such as \"10 GiB\""));
    }
    setting.value = *bytes;
    return;
  }
  const auto known = std::ranges::find(kKeys, setting.key, &KnownKey::name);
  if (known == kKeys.end() || known->type != Type::List) return;
  if (setting.spelling && !setting.spelling->starts_with('[')) {
    setting.value = split(*setting.spelling, setting.key == kPluginPaths ? ':' : ',');
  } else if (setting.key == kDevice && setting.type() == Type::Text) {
    setting.value = List{std::get<std::string>(setting.value)};
  }
}

void check_local_rank(const Setting& setting) {
  if (setting.location) {
    throw setting.blamed_for(
        Error(ErrorCode::Config, "`{}` differs between processes, so no file sets it", kLocalRank)
            .with_fix("to give some ranks other keys, write a rule with `when.local_rank`"));
  }
  if (std::get<int64_t>(setting.value) < 0) {
    throw setting.blamed_for(Error(ErrorCode::Config, "`{}` is negative", kLocalRank));
  }
}

void check_retile(const Setting& setting) {
  const auto& when = std::get<std::string>(setting.value);
  if (when == "auto" || when == "never" || when == "always") return;
  throw setting.blamed_for(Error(ErrorCode::Config, "`{}` cannot be `{}`", kRetile, when)
                               .with_fix(R"(write "auto", "never" or "always")"));
}

std::string text_of_file(const std::string& path) {
  std::string text = read_file(path, kLargestFile + 1);
  if (text.size() > kLargestFile) {
    throw Error(ErrorCode::Limit, "`{}` is larger than {} bytes", path, kLargestFile);
  }
  // In UTF-16 one of the first characters has a zero byte, with or without a byte order mark.
  if (text.substr(0, 4).find('\0') != std::string::npos) {
    throw Error(ErrorCode::Config, "`{}` seems to be UTF-16, but TOML is UTF-8", path)
        .with_fix("save it as UTF-8");
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace

Environment Environment::of_this_process() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) continue;
    variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  const auto take = [&](const char* name) {
    const auto entry = variables.extract(name);
    return entry ? entry.mapped() : "";
  };
  std::array<char, 256> host_name{};
  gethostname(host_name.data(), host_name.size() - 1);
  return {take("TILEBOUND_CONFIG"), take("TILEBOUND_CACHE_DIR"),
          take("XDG_CACHE_HOME"),   take("HOME"),
          host_name.data(),         std::move(variables)};
}

Config::Config(const Environment& environment) : process_{environment.host_name} {
  std::string caches = environment.user_cache_dir;
  if (caches.empty() && !environment.home.empty()) caches = environment.home + "/.cache";
  before_rules_ = {{kPluginPaths, List{}},
                   {kPrefer, List{"cuda", "hip", "cpu"}},
                   {kDevice, List{}},
                   {kLocalRank, int64_t{0}},
                   {kRagged, List{}},
                   {kRetile, "auto"},
                   {kCacheDir, caches.empty() ? "" : caches + "/tilebound"},
                   {kCacheSize, kDefaultCacheBytes}};
  for (Setting& setting : before_rules_) setting.source = "default";

  try {
    if (!environment.config_path.empty()) read_file(environment);
    read_variables(environment);
    for (const Setting& setting : environment.overrides) {
      after_rules_.push_back(adopt(setting, {".", environment.home}));
    }
  } catch (const Error& error) {
    refuse(error);
  }
  for (const Setting& setting : after_rules_) {
    if (setting.key == kLocalRank) process_.local_rank = std::get<int64_t>(setting.value);
  }
  merge_layers();
}

void Config::read_file(const Environment& environment) {
  const std::string& path = environment.config_path;
  file_ = std::make_shared<SourceFile>(SourceFile{path, text_of_file(path)});
  Document document = read_toml(*file_);
  // A path in the file starts from the file's folder, so that it means the same to every process.
  const Roots roots = {fs::absolute(path).parent_path(), environment.home};
  for (Setting& setting : document.settings) {
    before_rules_.push_back(adopt(std::move(setting), roots));
  }
  for (std::vector<Setting>& entries : document.rules) adopt_rule(Rule(std::move(entries)), roots);
}

void Config::adopt_rule(Rule rule, const Roots& roots) {
  for (Setting& setting : rule.settings) {
    setting = adopt(std::move(setting), roots);
    if (!rule.asks_about_device() || !setting.key.starts_with("runtime.")) continue;
    throw setting.blamed_for(
        Error(ErrorCode::Config, "`{}` chooses the device, which this rule asks about", setting.key)
            .with_fix("set it in a rule that asks only about `host` and `local_rank`"));
  }
  if (const std::optional<Setting>& condition = rule.backend_condition()) {
    for (const std::string& name : std::get<List>(condition->value)) {
      if (name.find_first_of("*?[") == std::string::npos)
        named_backends_.insert({name, {*condition}});
    }
  }
  rules_.push_back(std::move(rule));
}

void Config::read_variables(const Environment& environment) {
  const std::map<std::string, std::string>& variables = environment.variables;
  for (const char* name : kVisibilityVariables) {
    if (variables.contains(name)) visible_devices_[name] = variables.at(name);
  }
  for (const char* name : kRankVariables) {
    // These are not ours to refuse: training scripts set LOCAL_RANK to -1 for no rank.
    const int64_t rank =
        variables.contains(name) ? integer_in(variables.at(name)).value_or(-1) : -1;
    if (rank < 0) continue;
    after_rules_.push_back({kLocalRank, rank, name});
    break;
  }
  if (!environment.cache_dir.empty()) {
    after_rules_.push_back(
        {kCacheDir, fs::absolute(environment.cache_dir).string(), "TILEBOUND_CACHE_DIR"});
  }
  for (const auto& [name, text] : variables) {
    std::string key = key_of_variable(name);
    if (key.empty() || text.empty()) continue;
    // A variable follows its owner into every folder, so it may not name the working directory.
    after_rules_.push_back(
        adopt(setting_from_text(std::move(key), text, name), {"", environment.home}));
  }
}

/// Checks a setting whether or not it will be in effect, and puts its value into its final form.
Setting Config::adopt(Setting setting, const Roots& roots) {
  if (const std::string backend(backend_of(setting.key)); !backend.empty()) {
    Mention& mention = named_backends_[backend];
    if (!mention.has_keys) mention = {setting, true};
    return backend_keys_.emplace_back(std::move(setting));
  }
  expand(setting);
  conform(setting, "", kKeys);

  const auto resolve = [&](std::string& path) {
    if (path.starts_with("~/") && !roots.home.empty()) path = roots.home + path.substr(1);
    if (roots.folder.empty() && !path.starts_with('/')) {
      throw setting.blamed_for(
          Error(ErrorCode::Config, "`{}` has the relative path `{}`", setting.key, path)
              .with_fix("write the whole path"));
    }
    path = fs::absolute(roots.folder / path).lexically_normal();
  };
  if (setting.key == kPluginPaths) {
    std::erase(std::get<List>(setting.value), "");
    std::ranges::for_each(std::get<List>(setting.value), resolve);
  } else if (setting.key == kCacheDir) {
    if (auto& path = std::get<std::string>(setting.value); !path.empty()) resolve(path);
  } else if (setting.key == kDevice) {
    // A slip could go unseen in a rule or ahead of a fallback. Any other is a `target` error.
    const List& names = std::get<List>(setting.value);
    for (const std::string& name : setting.location || names.size() > 1 ? names : List{}) {
      named_backends_.insert({name.substr(0, name.find(':')), {setting}});
    }
  } else if (setting.key == kLocalRank) {
    check_local_rank(setting);
  } else if (setting.key == kRetile) {
    check_retile(setting);
  }
  return setting;
}

void Config::merge_layers() {
  const auto apply = [&](const std::vector<Setting>& layer) {
    for (const Setting& setting : layer) settings_[setting.key] = setting;
  };
  settings_.clear();
  apply(before_rules_);
  for (const Rule& rule : rules_) {
    if (rule.matches(process_)) apply(rule.settings);
  }
  apply(after_rules_);
}

bool Config::has_rules_about_device() const {
  return std::ranges::any_of(rules_, &Rule::asks_about_device);
}

void Config::settle_device(std::string backend, std::string arch) {
  process_.backend = std::move(backend);
  process_.arch = std::move(arch);
  merge_layers();
}

void Config::refuse(Error error) const {
  if (!error.location) throw std::move(error);
  throw FileError(std::move(error), file_);
}

const List& Config::plugin_paths() const {
  return std::get<List>(settings_.at(kPluginPaths).value);
}

const List& Config::preferred_backends() const {
  return std::get<List>(settings_.at(kPrefer).value);
}

const List& Config::wanted_devices() const { return std::get<List>(settings_.at(kDevice).value); }

const std::string& Config::cache_dir() const {
  return std::get<std::string>(settings_.at(kCacheDir).value);
}

uint64_t Config::cache_max_bytes() const {
  return static_cast<uint64_t>(std::get<int64_t>(settings_.at(kCacheSize).value));
}

std::vector<Setting> Config::backend_settings(std::string_view backend,
                                              std::span<const KnownKey> keys) const {
  const std::string prefix = fmt::format("{}{}.", kBackendPrefix, backend);
  const auto conformed = [&](Setting setting) {
    try {
      conform(setting, prefix, keys);
    } catch (const Error& error) {
      refuse(error);
    }
    return setting;
  };
  for (const Setting& setting : backend_keys_) {
    if (setting.key.starts_with(prefix)) conformed(setting);
  }
  std::vector<Setting> found;
  for (const auto& [key, setting] : settings_) {
    if (key.starts_with(prefix)) found.emplace_back(conformed(setting)).key.erase(0, prefix.size());
  }
  return found;
}

}  // namespace tilebound::host
