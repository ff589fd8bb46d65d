#include "plugins/conformance/kit.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "plugins/conformance/checks.h"

namespace tilebound::conformance {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// An empty cache, so that every case is really compiled and none is left behind.
class PrivateCache {
 public:
  PrivateCache() : path_(fs::temp_directory_path() / "tilebound-conform-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), path_);
  }
  PrivateCache(const PrivateCache&) = delete;
  PrivateCache& operator=(const PrivateCache&) = delete;
  ~PrivateCache() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

bool is_path(const std::string& plugin) {
  return plugin.find('/') != std::string::npos || plugin.ends_with(".so");
}

std::string backend_name(const std::string& plugin) {
  if (!is_path(plugin)) return plugin;
  constexpr std::string_view kPrefix = "libtilebound_";
  const std::string stem = fs::path(plugin).stem();
  if (!stem.starts_with(kPrefix) || !plugin.ends_with(".so")) {
    throw Mistake{TB_ERROR_PLUGIN, fmt::format("`{}` is not named like a plugin", plugin),
                  fmt::format("call the file {}NAME.so", kPrefix)};
  }
  return stem.substr(kPrefix.size());
}

tb::Runtime open_runtime(const Request& request, const PrivateCache& cache) {
  std::vector<tb::Setting> settings = {{"cache.dir", cache.path(), "conform"}};
  if (is_path(request.plugin)) {
    settings.push_back({"runtime.plugin_paths", Json::array({request.plugin}).dump(), "conform"});
  }
  return request.open_runtime(settings);
}

Plugin describe(const tb::Runtime& runtime, const std::string& name) {
  const Json report = Json::parse(runtime.report_devices());
  std::string installed;
  for (const Json& backend : report.at("backends")) {
    installed += ' ' + backend.at("name").get<std::string>();
    if (backend.at("name") != name) continue;
    const auto text = [&](const char* key) {
      return backend.at(key).is_string() ? backend.at(key).get<std::string>() : "";
    };
    Plugin plugin{
        .name = name, .path = text("path"), .archs = backend.at("archs"), .reason = text("reason")};
    for (const Json& device : backend.at("devices")) plugin.devices.push_back(device.at("name"));
    expect(!plugin.archs.empty(), "{}",
           plugin.reason.empty() ? "it lists no architecture" : plugin.reason);
    return plugin;
  }
  throw Mistake{TB_ERROR_TARGET, fmt::format("there is no backend `{}`", name),
                "give a plugin's path, or one of:" + installed};
}

/// One start of the plugin under test.
struct Subject {
  // A plugin's own failure to start is a reason in the report, so an error here is the caller's.
  Subject(const Request& request, const PrivateCache& cache) try
      : runtime(open_runtime(request, cache)),
        plugin(describe(runtime, backend_name(request.plugin))),
        devices(plugin.devices) {
    if (!request.device.empty()) choose_device(request.device);
    if (!request.target.empty()) choose_target(request.target);
  } catch (const tb::Error& error) {
    throw Mistake{error.code(), error.info().message, error.info().fix};
  }

  void choose_device(const std::string& name) {
    devices = {runtime.device(name).info().name};
    if (std::ranges::count(plugin.devices, devices[0]) > 0) return;
    throw Mistake{TB_ERROR_TARGET, fmt::format("`{}` is not a device of `{}`", name, plugin.name)};
  }

  void choose_target(const std::string& name) {
    const std::string prefix = plugin.name + ':';
    const std::string arch = name.substr(name.starts_with(prefix) ? prefix.size() : 0);
    target = name == plugin.name ? name : prefix + runtime.resolve_arch(arch, plugin.archs);
  }

  tb::Runtime runtime;
  Plugin plugin;
  std::vector<std::string> devices;
  std::string target;  ///< Where it is set, nothing is run.
};

void run_script(Session& session, const Request& request, const PrivateCache& cache) {
  const auto start_and_stop = [&] { const Subject first(request, cache); };
  if (!session.require("plugin/start/starts_and_stops", start_and_stop)) return;
  auto subject = std::make_unique<Subject>(request, cache);
  const auto& [runtime, plugin, devices, target] = *subject;

  check_table(session, plugin);
  compile_for_each_arch(session, runtime, plugin);
  if (!target.empty()) {
    compile_cases(session, runtime, target);
  } else if (devices.empty()) {
    session.run("plugin/devices/any", [&] { throw Verdict{Outcome::Skipped, plugin.reason}; });
    compile_cases(session, runtime, plugin.name);
  } else {
    for (const std::string& device : devices) {
      check_device(session, runtime, device);
      check_stored_code(session, runtime, device);
      run_cases(session, runtime, device);
    }
  }
  session.require("plugin/stop/stops_after_use", [&] { subject.reset(); });
}

}  // namespace

const char* name_of(Outcome outcome) {
  static constexpr std::array kNames = {"passed", "refused", "skipped", "failed"};
  return kNames.at(static_cast<size_t>(outcome));
}

std::vector<Result> check_plugin(const Request& request,
                                 const std::function<void(const Result&)>& on_result) {
  const PrivateCache cache;
  return supervise(
      request, [&](Session& session) { run_script(session, request, cache); }, on_result);
}

}  // namespace tilebound::conformance
