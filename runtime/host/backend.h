// A loaded plugin, started with its settings.
#pragma once

#include <deque>

#include "runtime/host/cache.h"
#include "runtime/host/config.h"
#include "runtime/host/device.h"
#include "runtime/host/plugin.h"

namespace tilebound::host {

class Backend {
 public:
  /// Throws `plugin` if it cannot be loaded or started, and `config` for a wrong setting.
  Backend(std::string name, const std::filesystem::path& path, const Config& config,
          const Cache& cache, const Log& log);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  const std::string& name() const { return name_; }
  const Plugin& plugin() const { return plugin_; }
  tb_plugin_backend* handle() const { return handle_; }

  /// Never empty: throws why there is none.
  const std::deque<Device>& devices() const;
  /// Those of `devices` that have been opened. It starts no driver.
  std::vector<const Device*> open_devices() const;

  /// Throws why there is no compiler.
  std::vector<std::string> archs() const;
  /// Resolves the configured architecture, else the own one of `device`, else the lowest.
  std::string arch_for(const Device* device) const;
  /// What a bundle is built for where only the backend is named.
  std::vector<std::string> bundle_archs() const;
  /// Among code that is already `built`, what `device` should run: that for the configured
  /// architecture, else the best. It needs no compiler.
  std::optional<std::string> choose_built(std::span<const std::string> built,
                                          const Device& device) const;

  /// All that decides its code, besides the program and the architecture.
  std::string fingerprint() const;
  /// Compiles a proved program, unless the cache has its code.
  Code compile(std::string_view ir, const std::string& arch) const;
  std::string emit(std::string_view ir, const std::string& arch, const std::string& stage) const;

 private:
  tb_plugin_compiler_info compiler() const;
  CompilerArchs compiler_archs() const;

  std::string name_;
  Plugin plugin_;
  const Cache& cache_;
  const Log& log_;
  tb_plugin_backend* handle_ = nullptr;
  std::string configured_arch_;
  std::string settings_text_;

  mutable std::mutex devices_mutex_;
  mutable std::optional<Error> why_no_device_;
  mutable std::deque<Device> devices_;
  mutable std::atomic<bool> has_devices_ = false;
};

}  // namespace tilebound::host
