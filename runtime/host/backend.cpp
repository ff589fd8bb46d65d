#include "runtime/host/backend.h"

#include "runtime/host/host.h"

namespace tilebound::host {
namespace {

constexpr std::string_view kTargetKey = "target";

/// Gathers what a plugin writes. No exception may cross the plugin's frames.
class Collector {
 public:
  tb_plugin_sink sink() {
    return {this, [](void* user, const char* data, size_t size) {
              auto& self = *static_cast<Collector*>(user);
              try {
                self.bytes_.append(data, size);
              } catch (const std::exception&) {
                self.has_failed_ = true;
              }
            }};
  }

  std::string take() {
    if (has_failed_) throw std::bad_alloc();
    return std::move(bytes_);
  }

 private:
  std::string bytes_;
  bool has_failed_ = false;
};

void write_log(void* log, int32_t level, const char* message) noexcept {
  try {
    static_cast<const Log*>(log)->write(static_cast<LogLevel>(level), text_of(message));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is nowhere to say so
  }
}

tb_plugin_setting to_plugin(const Setting& setting) {
  tb_plugin_setting plain = {setting.key.c_str(), ""};
  if (const auto* text = std::get_if<std::string>(&setting.value)) plain.text = text->c_str();
  if (const auto* integer = std::get_if<int64_t>(&setting.value)) plain.integer = *integer;
  if (const auto* flag = std::get_if<bool>(&setting.value)) plain.integer = *flag ? 1 : 0;
  return plain;
}

tb_plugin_source source_of(std::string_view ir, const std::string& arch) {
  return {sizeof(tb_plugin_source), ir.data(), ir.size(), arch.c_str()};
}

}  // namespace

Backend::Backend(std::string name, const std::filesystem::path& path, const Config& config,
                 const Cache& cache, const Log& log)
    : name_(std::move(name)), plugin_(path), cache_(cache), log_(log) {
  std::vector<KnownKey> keys = {{kTargetKey, Setting::Type::Text}};
  for (const tb_plugin_option& option : std::span(plugin_->options, plugin_->option_count)) {
    keys.push_back({option.key, static_cast<Setting::Type>(option.type)});
  }
  const std::vector<Setting> configured = config.backend_settings(name_, keys);
  std::vector<tb_plugin_setting> settings;
  for (const Setting& setting : configured) {
    const tb_plugin_setting plain = to_plugin(setting);
    if (setting.key == kTargetKey) {
      configured_arch_ = plain.text;
    } else {
      settings.push_back(plain);
      settings_text_ +=
          fmt::format("{1}{0}{2}{0}{3}{0}", '\0', plain.key, plain.text, plain.integer);
    }
  }

  const tb_plugin_context context = {sizeof context, settings.data(), settings.size(), write_log,
                                     const_cast<Log*>(&log)};
  try {
    plugin_.check(plugin_->create(&context, &handle_));
  } catch (Error& error) {
    if (error.code != ErrorCode::Config) error.code = ErrorCode::Plugin;
    error.message = fmt::format("the backend `{}` did not start: {}", name_, error.message);
    throw;
  }
}

Backend::~Backend() {
  devices_.clear();
  plugin_->destroy(handle_);
}

const std::deque<Device>& Backend::devices() const {
  if (has_devices_) return devices_;
  const std::lock_guard lock(devices_mutex_);
  if (!has_devices_ && !why_no_device_) {
    try {
      const tb_plugin_device_info* const* listed = nullptr;
      size_t count = 0;
      plugin_.check(plugin_->list_devices(handle_, &listed, &count));
      if (count == 0) throw Error(ErrorCode::Target, "the backend `{}` found no device", name_);
      for (size_t index = 0; index < count; ++index) {
        devices_.emplace_back(*this, index, read_sized(*listed[index]));
      }
      has_devices_ = true;
    } catch (const Error& error) {
      why_no_device_ = error;
    }
  }
  if (why_no_device_) throw Error(*why_no_device_);
  return devices_;
}

std::vector<const Device*> Backend::open_devices() const {
  std::vector<const Device*> open;
  if (!has_devices_) return open;
  for (const Device& device : devices_) {
    if (device.is_open()) open.push_back(&device);
  }
  return open;
}

tb_plugin_compiler_info Backend::compiler() const {
  const tb_plugin_compiler_info* info = nullptr;
  plugin_.check(plugin_->describe_compiler(handle_, &info));
  if (info == nullptr)
    throw Error(ErrorCode::Plugin, "the backend `{}` described no compiler", name_);
  return read_sized(*info);
}

CompilerArchs Backend::compiler_archs() const {
  const tb_plugin_compiler_info info = compiler();
  return {texts_of(info.archs, info.arch_count), info.portable_driver_version};
}

std::vector<std::string> Backend::archs() const { return compiler_archs().supported; }

std::string Backend::arch_for(const Device* device) const {
  const DeviceArch capability = device != nullptr ? device->capability : DeviceArch{};
  if (configured_arch_.empty()) return resolve_own_arch(compiler_archs(), capability, log_);
  return resolve_arch(configured_arch_, compiler_archs(), capability, log_);
}

std::vector<std::string> Backend::bundle_archs() const {
  // A bundle is for other machines, so a device here does not narrow what is configured.
  if (!configured_arch_.empty()) return {arch_for(nullptr)};
  const tb_plugin_compiler_info info = compiler();
  if (info.bundle_arch_count > 0) return texts_of(info.bundle_archs, info.bundle_arch_count);
  const Device* device = nullptr;
  reason_unavailable([&] { device = &devices().front(); });
  return {arch_for(device)};
}

std::optional<std::string> Backend::choose_built(std::span<const std::string> built,
                                                 const Device& device) const {
  const std::vector<std::string> runnable = rank_archs(built, device.capability);
  if (runnable.empty()) return std::nullopt;
  if (std::ranges::count(runnable, configured_arch_) > 0) return configured_arch_;
  const std::vector<std::string> near = rank_archs(runnable, {configured_arch_});
  return near.empty() ? runnable.front() : near.front();
}

std::string Backend::fingerprint() const {
  const Digest digest =
      digest_of({name_, plugin_.build(), text_of(compiler().version), settings_text_});
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

Code Backend::compile(std::string_view ir, const std::string& arch) const {
  const Digest key = digest_of({fingerprint(), arch, ir});
  if (std::optional<Code> code = cache_.find(key)) return std::move(*code);

  log_.write(LogLevel::Info, fmt::format("compiling for {}:{}", name_, arch));
  const tb_plugin_source source = source_of(ir, arch);
  Collector artifact;
  Collector report;
  plugin_.check(plugin_->compile(handle_, &source, artifact.sink(), report.sink()));
  Code code = {artifact.take(), report.take()};
  cache_.store(key, code);
  return code;
}

std::string Backend::emit(std::string_view ir, const std::string& arch,
                          const std::string& stage) const {
  const tb_plugin_source source = source_of(ir, arch);
  Collector text;
  plugin_.check(plugin_->emit(handle_, &source, stage.c_str(), text.sink()));
  return text.take();
}

}  // namespace tilebound::host
