#include "backends/gpu/host/shared_library.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstring>

#include "runtime/support/error.h"

namespace tilebound::gpu {

SharedLibrary::SharedLibrary(std::string_view what, const std::vector<std::string>& candidates,
                             std::string_view oldest, std::string_view fix)
    : oldest_(oldest) {
  Error missing(ErrorCode::Target, "{} was not found", what);
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    name_ = candidate;
    if (handle_) return;
    const std::string& reason = missing.notes.emplace_back(dlerror());
    const bool is_absent =
        reason.starts_with(candidate + ":") && reason.ends_with(std::strerror(ENOENT));
    if (!is_absent) missing.message = fmt::format("{} did not load: {}", what, reason);
  }
  throw std::move(missing).with_fix(std::string(fix));
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (!address) {
    throw Error(ErrorCode::Target, "{} has no `{}`", name_, name)
        .with_fix(fmt::format("use {} or later", oldest_));
  }
  return address;
}

bool is_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle) dlclose(handle);
  return handle != nullptr;
}

std::filesystem::path folder_holding(const void* function) {
  Dl_info info{};
  ensure(dladdr(function, &info) != 0, "a function lies in no shared object");
  return std::filesystem::absolute(info.dli_fname).parent_path();
}

}  // namespace tilebound::gpu
