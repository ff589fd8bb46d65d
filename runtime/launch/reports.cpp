#include "runtime/launch/reports.h"

#include <nlohmann/json.hpp>
#include <set>

namespace tilebound::launch {
namespace {

using Json = nlohmann::ordered_json;

/// A path need not be UTF-8.
std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

struct ToJson {
  Json operator()(std::monostate /*nothing*/) const { return nullptr; }
  Json operator()(ir::DType dtype) const { return ir::name_of(dtype); }
  Json operator()(const auto& value) const { return value; }
};

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json describe_backend(const host::Host& host, const host::Installed& plugin) {
  Json archs = Json::array();
  Json devices = Json::array();
  const host::Backend* backend = nullptr;
  auto reason = host::reason_unavailable([&] { backend = &host.backend(plugin.name); });
  if (backend != nullptr) {
    const auto no_compiler = host::reason_unavailable([&] { archs = backend->archs(); });
    reason = host::reason_unavailable([&] {
      for (const host::Device& device : backend->devices()) {
        devices.push_back(
            {{"name", device.name}, {"arch", device.arch}, {"description", device.description}});
      }
    });
    if (no_compiler) reason = reason ? *reason + "; " + *no_compiler : *no_compiler;
  }
  return {{"name", plugin.name},
          {"path", plugin.path.string()},
          {"reason", or_null(reason)},
          {"archs", archs},
          {"devices", devices}};
}

/// Those that the configuration names, and that are not installed.
std::set<std::string> missing_backends(const host::Host& host) {
  const host::Setting::List& preferred = host.config().preferred_backends();
  std::set<std::string> missing(preferred.begin(), preferred.end());
  for (const auto& named : host.config().named_backends()) missing.insert(named.first);
  for (const host::Installed& plugin : host.installed()) missing.erase(plugin.name);
  return missing;
}

/// Otherwise only the first launch that compiles would say so.
void warn_of_unusable_targets(const host::Host& host) {
  for (const host::Installed& plugin : host.installed()) {
    const auto target = host.config().settings().find("backend." + plugin.name + ".target");
    if (target == host.config().settings().end()) continue;
    if (host::reason_unavailable([&] { host.backend(plugin.name).archs(); })) continue;
    if (const auto reason = host::reason_unavailable([&] { host.find_target(plugin.name); })) {
      host.log().warn(fmt::format("`{}`, from {}, cannot be used here: {}", target->first,
                                  target->second.source, *reason));
    }
  }
}

}  // namespace

std::string report_config(const host::Host& host) {
  const host::Config& config = host.config();
  Json values = Json::array();
  for (const auto& [key, setting] : host.all_settings()) {
    values.push_back(
        {{"key", key}, {"value", std::visit(ToJson(), setting.value)}, {"source", setting.source}});
  }
  Json device;
  const auto reason = host::reason_unavailable([&] {
    const host::Device& own = host.best_device();
    device = {{"name", own.name}, {"backend", own.backend.name()}, {"arch", own.arch}};
  });
  warn_of_unusable_targets(host);
  return dump({{"file", or_null(config.file_name())},
               {"values", values},
               {"host", config.process().host_name},
               {"device", device},
               {"reason", or_null(reason)},
               {"visible_devices", config.visible_devices()}});
}

std::string report_devices(const host::Host& host) {
  Json backends = Json::array();
  for (const host::Installed& plugin : host.installed()) {
    backends.push_back(describe_backend(host, plugin));
  }
  for (const std::string& name : missing_backends(host)) {
    backends.push_back({{"name", name},
                        {"path", fmt::format("libtilebound_{}.so", name)},
                        {"reason", "no plugin folder holds this file"},
                        {"archs", Json::array()},
                        {"devices", Json::array()}});
  }
  return dump({{"backends", backends}});
}

std::string report_cache(const host::Host& host) {
  const host::Cache::Usage usage = host.cache().disk_usage();
  return dump({{"dir", host.config().cache_dir()},
               {"entries", usage.entries},
               {"bytes", usage.bytes},
               {"max_bytes", host.config().cache_max_bytes()}});
}

std::string report_trial(const Prepared& prepared, const std::optional<Timing>& timing) {
  Json constants = Json::object();
  for (const auto& [name, value] : prepared.constants)
    constants[name] = std::visit(ToJson(), value);
  Json hints = Json::object();
  for (size_t k = 0; k < prepared.hints.size(); ++k) {
    if (prepared.hints[k] != 0) hints[std::string(compile::kHintKinds[k].name)] = prepared.hints[k];
  }
  Json report = {{"device", prepared.device->name},
                 {"constants", constants},
                 {"hints", hints},
                 {"workspace_bytes", prepared.workspace_bytes}};
  if (timing) {
    report["median_seconds"] = timing->median_seconds;
    report["min_seconds"] = timing->min_seconds;
    report["runs"] = timing->runs;
  }
  return dump(report);
}

std::string report_plan(const Explanation& explanation) {
  Json plan = Json::parse(plan::to_json(explanation.report));
  Json& tensors = plan["tensors"] = Json::array();
  for (const Explanation::Tensor& tensor : explanation.tensors) {
    static constexpr std::array kKinds = {"In", "Out", "InOut"};
    tensors.push_back({{"name", tensor.parameter->name},
                       {"kind", kKinds.at(static_cast<size_t>(tensor.parameter->kind))},
                       {"dtype", ir::name_of(tensor.dtype)},
                       {"rank", tensor.parameter->rank},
                       {"shape", or_null(tensor.shape)},
                       {"strides", or_null(tensor.strides)}});
  }
  plan["stand_ins"] = explanation.stand_ins;
  if (explanation.target) {
    plan["target"] = explanation.target_name();
    plan["schedule"] = explanation.schedule;
  }
  return dump(plan);
}

}  // namespace tilebound::launch
