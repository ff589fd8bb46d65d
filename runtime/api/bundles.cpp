#include "runtime/api/boundary.h"
#include "runtime/compile/bundle/bundle.h"
#include "runtime/host/files.h"
#include "runtime/launch/build/build.h"

using namespace tilebound;
using namespace tilebound::api;

namespace {

launch::BuildRequest read_request(const launch::Module& module, const tb_build_options& options) {
  launch::BuildRequest request = {.with_shares = options.with_shares};
  for (const char* target : need(options.targets, options.target_count, "targets")) {
    request.targets.emplace_back(need_text(target, "targets[k]"));
  }
  for (const tb_instance& instance : need(options.instances, options.instance_count, "instances")) {
    const launch::Kernel& kernel = need(unwrap(instance.kernel), "instances[k].kernel");
    const std::string& name = kernel.declared.name;
    if (&kernel.module != &module.source() || &kernel != &module.find_kernel(name)) {
      throw Error(ErrorCode::Type, "an instance's kernel `{}` is not one of the module's", name);
    }
    request.instances.push_back({name, need(instance.args, instance.arg_count, "args")});
  }
  if (options.progress != nullptr) {
    request.progress = [options](size_t done, size_t total) {
      options.progress(options.progress_user, done, total);
    };
  }
  return request;
}

/// Follows links, and refuses what a new file must not take the place of.
std::filesystem::path destination_of(std::string_view path) {
  namespace fs = std::filesystem;
  std::error_code problem;
  fs::path destination = fs::weakly_canonical(fs::absolute(path, problem), problem);
  const fs::file_status status = fs::status(destination, problem);
  if (!destination.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw Error(ErrorCode::Io, "cannot write `{}`: it is not a regular file", path);
  }
  return destination;
}

}  // namespace

tb_error* tb_module_build(const tb_module* module, const char* path,
                          const tb_build_options* options) {
  try {
    const launch::Module& source = need(module, "module").module;
    const std::filesystem::path destination = destination_of(need_text(path, "path"));
    const std::string bytes =
        launch::build_bundle(source, read_request(source, read_options(options)));
    host::publish_file(destination, bytes, {.survives_power_loss = true});
    return nullptr;
  } catch (...) {
    return current_error(module != nullptr ? module->module.source().file().get() : nullptr);
  }
}

tb_error* tb_bundle_report(const char* path, tb_string** out_json) {
  return guard([&] {
    tb_string*& result = need(out_json, "out_json");
    result = wrap(launch::report_bundle(compile::bundle::Bundle(need_text(path, "path"))));
  });
}
