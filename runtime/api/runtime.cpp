#include <dlfcn.h>

#include <climits>

#include "runtime/api/boundary.h"
#include "runtime/host/arch.h"
#include "runtime/launch/reports.h"

using namespace tilebound;
using namespace tilebound::api;

namespace {

/// The loader may know this library by a relative path, which means another file once the process
/// has changed its working directory. So it is resolved as the library is loaded.
const std::array<char, PATH_MAX> kLibraryPath = []() noexcept {
  std::array<char, PATH_MAX> path{};
  Dl_info library{};
  const bool is_found =
      dladdr(&kLibraryPath, &library) != 0 && realpath(library.dli_fname, path.data()) != nullptr;
  return is_found ? path : decltype(path){};
}();

/// The folder "tilebound" beside this library.
std::filesystem::path plugin_folder() {
  ensure(kLibraryPath[0] != '\0', "the library has no path");
  return std::filesystem::path(kLibraryPath.data()).parent_path() / "tilebound";
}

host::Log::Sink sink_for(const tb_runtime_options& options) {
  if (options.log == nullptr) return {};
  return [options](host::LogLevel level, const std::string& message) {
    options.log(options.log_user, static_cast<tb_log_level>(level), message.c_str());
  };
}

tb_error* report(const tb_runtime* runtime, std::string (*make)(const host::Host&),
                 tb_string** out_json) {
  return guard([&] {
    tb_string*& result = need(out_json, "out_json");
    result = wrap(make(need(runtime, "runtime").host));
  });
}

}  // namespace

const char* tb_version() { return TILEBOUND_VERSION; }

tb_error* tb_runtime_create(const tb_runtime_options* options, tb_runtime** out) {
  return guard([&] {
    tb_runtime*& result = need(out, "out");
    const tb_runtime_options chosen = read_options(options);
    auto environment = host::Environment::of_this_process();
    if (chosen.config_path != nullptr) environment.config_path = chosen.config_path;
    for (const tb_setting& setting : need(chosen.settings, chosen.setting_count, "settings")) {
      environment.overrides.push_back(
          host::setting_from_text(std::string(need_text(setting.key, "key")),
                                  std::string(need_text(setting.value, "value")),
                                  setting.source != nullptr ? setting.source : "the program"));
    }
    result = new tb_runtime{{host::Config(environment), plugin_folder(), sink_for(chosen)}};
  });
}

void tb_runtime_destroy(tb_runtime* runtime) { delete runtime; }

tb_error* tb_runtime_synchronize(const tb_runtime* runtime) {
  return guard([&] { need(runtime, "runtime").host.synchronize(); });
}

tb_error* tb_runtime_report_config(const tb_runtime* runtime, tb_string** out_json) {
  return report(runtime, launch::report_config, out_json);
}

tb_error* tb_runtime_report_devices(const tb_runtime* runtime, tb_string** out_json) {
  return report(runtime, launch::report_devices, out_json);
}

tb_error* tb_runtime_report_cache(const tb_runtime* runtime, tb_string** out_json) {
  return report(runtime, launch::report_cache, out_json);
}

tb_error* tb_runtime_trim_cache(const tb_runtime* runtime, uint64_t max_bytes) {
  return guard([&] {
    const host::Host& host = need(runtime, "runtime").host;
    if (!host.cache().trim(max_bytes)) {
      throw Error(ErrorCode::Io, "cannot remove entries from `{}`", host.config().cache_dir());
    }
  });
}

tb_error* tb_runtime_resolve_arch(const tb_runtime* runtime, const char* wanted,
                                  const char* const* supported, size_t supported_count,
                                  const char* device_arch, tb_string** out) {
  return guard([&] {
    tb_string*& result = need(out, "out");
    std::vector<std::string> archs;
    for (const char* arch : need(supported, supported_count, "supported")) {
      archs.emplace_back(need_text(arch, "supported[k]"));
    }
    result =
        wrap(host::resolve_arch(need_text(wanted, "wanted"), {archs}, {host::text_of(device_arch)},
                                need(runtime, "runtime").host.log()));
  });
}
