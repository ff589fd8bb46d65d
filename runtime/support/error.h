// Refusals. They are thrown inside the runtime and the plugins, and become values at the C ABIs.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilebound {

enum class ErrorCode : uint8_t {
  Syntax,
  Type,
  Contract,
  Overlap,
  Race,
  Layout,
  Fault,
  Target,
  Limit,
  Config,
  Plugin,
  Io,
  Internal,
};

/// The code as users see it, such as "contract".
const char* name_of(ErrorCode code);

/// A span of one source line. Lines and columns count from 1, columns and lengths in bytes.
/// Line 0 is no position.
struct Location {
  uint32_t line = 0;
  uint32_t column = 0;
  uint32_t length = 0;

  explicit operator bool() const { return line != 0; }
  bool operator==(const Location&) const = default;
};

/// Something that the user can mend. Thrown as
///     throw Error(ErrorCode::Type, "`{}` is only read", name).at(location).with_fix("...");
class Error : public std::exception {
 public:
  template <typename... Args>
  Error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args)
      : code(code), message(fmt::format(format, std::forward<Args>(args)...)) {}

  Error&& at(Location where) &&;
  Error&& with_note(std::string note) &&;
  Error&& with_fix(std::string advice) &&;
  Error&& with_witness(std::string json) &&;

  const char* what() const noexcept override { return message.c_str(); }

  /// The whole report, with an excerpt of `source` where the error has a position in it.
  /// `source` is a part of `file` that starts at line `first_line`.
  std::string render(std::string_view file, std::string_view source, uint32_t first_line = 1) const;

  ErrorCode code;
  std::string message;
  Location location;
  std::vector<std::string> notes;  ///< The values and the witness, in words.
  std::string fix;
  std::string witness;  ///< The witness as a JSON object, for tools that draw it.
};

/// Throws an `internal` error: a broken invariant of ours, never the user's mistake.
[[noreturn]] void fail_internally(std::string_view what);

inline void ensure(bool invariant, std::string_view what) {
  if (!invariant) fail_internally(what);
}

}  // namespace tilebound
