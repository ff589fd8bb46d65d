#pragma once

#include <gmock/gmock.h>

#include "runtime/host/log.h"
#include "runtime/support/error.h"
#include "tests/host/scratch_folder.h"

namespace tilebound::host {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline Error error_of(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    return error;
  }
  ADD_FAILURE() << "nothing was thrown";
  return {ErrorCode::Internal, "nothing was thrown"};
}

/// What was logged.
struct Heard {
  std::vector<std::string> warnings;
  std::vector<std::string> others;

  Log::Sink sink() {
    return [this](LogLevel level, const std::string& message) {
      (level == LogLevel::Warning ? warnings : others).push_back(message);
    };
  }
};

}  // namespace tilebound::host
