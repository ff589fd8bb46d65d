#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tilebound::host {

/// The first `limit` bytes of a file. Throws `io`.
std::string read_file(const std::filesystem::path& path, size_t limit = SIZE_MAX);

/// Writes a file beside `path`, named with `kPartialSuffix`, and renames it, so that a reader finds
/// all of `bytes` or none. Throws `io`.
void publish_file(const std::filesystem::path& path, std::string_view bytes);

inline constexpr std::string_view kPartialSuffix = ".partial";

}  // namespace tilebound::host
