#include "plugins/sdk/backend.h"

namespace tilebound::sdk {

Context::Context(const tb_plugin_context& context)
    : log_(context.log), log_user_(context.log_user) {
  for (const tb_plugin_setting& setting : std::span(context.settings, context.setting_count)) {
    settings_[setting.key] = {setting.text != nullptr ? setting.text : "", setting.integer};
  }
}

std::string Context::text(const std::string& key, std::string_view otherwise) const {
  const auto found = settings_.find(key);
  return found == settings_.end() ? std::string(otherwise) : found->second.first;
}

int64_t Context::integer(const std::string& key, int64_t otherwise) const {
  const auto found = settings_.find(key);
  return found == settings_.end() ? otherwise : found->second.second;
}

void Context::log(int32_t level, const std::string& message) const {
  if (log_ != nullptr) log_(log_user_, level, message.c_str());
}

std::string Backend::emit(const Source& /*source*/, std::string_view stage) {
  throw Error(ErrorCode::Target, "this backend has no stage `{}`", stage);
}

}  // namespace tilebound::sdk
