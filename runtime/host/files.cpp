#include "runtime/host/files.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <random>

namespace tilebound::host {
namespace {

using File = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

/// A write past this process's limit would end it with a signal.
bool fits_file_size_limit(size_t size) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur) return true;
  errno = EFBIG;
  return false;
}

bool fill_and_close(File file, std::string_view bytes, const Publishing& how) {
  const int descriptor = fileno(file.get());
  // Some file systems have no permissions to set.
  if (how.permissions) fchmod(descriptor, static_cast<mode_t>(*how.permissions));
  // NFS may report a full disk only when the file is closed.
  return fits_file_size_limit(bytes.size()) &&
         std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
         std::fflush(file.get()) == 0 && (!how.survives_power_loss || fsync(descriptor) == 0) &&
         std::fclose(file.release()) == 0;
}

}  // namespace

Error last_io_error(std::string_view verb, const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  return {ErrorCode::Io, "cannot {} `{}`: {}", verb, path.string(), reason};
}

std::string read_file(const std::filesystem::path& path, size_t limit) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw last_io_error("read", path);
  std::string bytes;
  std::array<char, 16384> chunk;
  while (bytes.size() < limit && std::feof(file.get()) == 0) {
    const size_t wanted = std::min(chunk.size(), limit - bytes.size());
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, wanted, file.get()));
    if (std::ferror(file.get()) != 0) throw last_io_error("read", path);
  }
  return bytes;
}

void publish_file(const std::filesystem::path& path, std::string_view bytes,
                  const Publishing& how) {
  // Process ids repeat across the hosts that share a folder.
  std::random_device random;
  const std::string partial =
      fmt::format("{}.{:08x}{:08x}{}", path.string(), random(), random(), kPartialSuffix);
  File file(std::fopen(partial.c_str(), "wbxe"));
  if (!file) throw last_io_error("write in", path.parent_path());
  if (!fill_and_close(std::move(file), bytes, how) ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    Error error = last_io_error("write in", path.parent_path());
    std::remove(partial.c_str());
    throw std::move(error);
  }
}

}  // namespace tilebound::host
