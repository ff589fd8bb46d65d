#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_set>

namespace tilebound::host {

/// Numbered as in both C interfaces.
enum class LogLevel : int32_t { Debug = 1, Info, Warning };

/// Passes messages on, and each warning only once.
class Log {
 public:
  using Sink = std::function<void(LogLevel, const std::string&)>;

  /// With no sink, warnings go to the standard error stream.
  explicit Log(Sink sink = {}) : sink_(std::move(sink)) {}

  void write(LogLevel level, const std::string& message) const;
  void warn(const std::string& message) const { write(LogLevel::Warning, message); }

 private:
  Sink sink_;
  mutable std::mutex mutex_;
  mutable std::unordered_set<std::string> warnings_;
};

}  // namespace tilebound::host
