#include "runtime/host/log.h"

#include <cstdio>

namespace tilebound::host {

void Log::write(LogLevel level, const std::string& message) const {
  if (level == LogLevel::Warning) {
    const std::lock_guard lock(mutex_);
    if (!warnings_.insert(message).second) return;
  }
  if (sink_) {
    sink_(level, message);
  } else if (level == LogLevel::Warning) {
    std::fprintf(stderr, "tilebound: warning: %s\n", message.c_str());
  }
}

}  // namespace tilebound::host
