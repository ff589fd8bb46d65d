#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/support/error.h"

namespace tilebound::host {

/// Says "cannot VERB `path`", and why, from `errno`.
Error last_io_error(std::string_view verb, const std::filesystem::path& path);

/// The first `limit` bytes of a file. Throws `io`.
std::string read_file(const std::filesystem::path& path, size_t limit = SIZE_MAX);

struct Publishing {
  std::optional<std::filesystem::perms> permissions;  ///< Else those that the umask leaves.
  bool survives_power_loss = false;
};

/// Writes a file beside `path`, named with `kPartialSuffix`, and renames it, so that a reader finds
/// all of `bytes` or none. Throws `io`.
void publish_file(const std::filesystem::path& path, std::string_view bytes,
                  const Publishing& how = {});

inline constexpr std::string_view kPartialSuffix = ".partial";

}  // namespace tilebound::host
