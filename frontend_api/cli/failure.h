// The command's own reasons to stop. The library's arrive as tb::Error.
#pragma once

#include <fmt/core.h>
#include <tilebound.h>

#include <stdexcept>
#include <string>

namespace tilebound::cli {

inline constexpr int kRefused = 1;
inline constexpr int kWrongCall = 2;

struct Failure : std::runtime_error {
  Failure(tb_error_code code, const std::string& message, std::string fix = {},
          int status = kRefused)
      : runtime_error(message), code(code), fix(std::move(fix)), status(status) {}

  tb_error_code code;
  std::string fix;
  int status;
};

inline Failure wrong_call(const std::string& message, std::string fix = {}) {
  return {TB_ERROR_TYPE, message, std::move(fix), kWrongCall};
}

}  // namespace tilebound::cli
