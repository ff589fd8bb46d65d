#include "runtime/host/files.h"

#include <array>
#include <cstdio>
#include <memory>
#include <random>

#include "runtime/support/error.h"

namespace tilebound::host {
namespace {

using File = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

Error last_error(std::string_view verb, const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  return {ErrorCode::Io, "cannot {} `{}`: {}", verb, path.string(), reason};
}

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t limit) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw last_error("read", path);
  std::string bytes;
  std::array<char, 16384> chunk;
  while (bytes.size() < limit && std::feof(file.get()) == 0) {
    const size_t wanted = std::min(chunk.size(), limit - bytes.size());
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, wanted, file.get()));
    if (std::ferror(file.get()) != 0) throw last_error("read", path);
  }
  return bytes;
}

void publish_file(const std::filesystem::path& path, std::string_view bytes) {
  // Process ids repeat across the hosts that share a folder.
  std::random_device random;
  const std::string partial =
      fmt::format("{}.{:08x}{:08x}{}", path.string(), random(), random(), kPartialSuffix);
  const File file(std::fopen(partial.c_str(), "wbxe"));
  if (!file) throw last_error("write in", path.parent_path());
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0 || std::rename(partial.c_str(), path.c_str()) != 0) {
    Error error = last_error("write in", path.parent_path());
    std::remove(partial.c_str());
    throw std::move(error);
  }
}

}  // namespace tilebound::host
