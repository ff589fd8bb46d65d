#include "frontend_api/cli/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "frontend_api/cli/failure.h"

namespace tilebound::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char* verb, const std::string& path,
                       const char* reason = std::strerror(errno)) {
  throw Failure(TB_ERROR_IO, fmt::format("cannot {} {}: {}", verb, path, reason));
}

}  // namespace

InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "rb"), std::fclose) {
  if (!file_) fail("read", path_);
}

std::string InputFile::read(size_t size) {
  constexpr size_t kStep = 1 << 20;
  std::string bytes;
  while (bytes.size() < size && !std::feof(file_.get())) {
    const size_t start = bytes.size();
    bytes.resize(start + std::min(kStep, size - start));
    bytes.resize(start + std::fread(&bytes[start], 1, bytes.size() - start, file_.get()));
    if (std::ferror(file_.get())) fail("read", path_);
  }
  return bytes;
}

fs::path identity_of(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  const fs::path resolved = fs::weakly_canonical(absolute, error);
  return error ? absolute : resolved;  // The link to a pipe leads to no path.
}

void require_writable(const std::string& path) {
  const fs::path target = identity_of(path);
  if (fs::exists(target)) {
    if (!fs::is_regular_file(target)) fail("write", path, "it is not a regular file");
    if (access(target.c_str(), W_OK) != 0) fail("write", path);
  }
  if (access(target.parent_path().c_str(), W_OK | X_OK) != 0) fail("write", path);
}

Replacement::Replacement(std::string path)
    : path_(std::move(path)), target_(identity_of(path_)), file_(nullptr, std::fclose) {
  require_writable(path_);
  for (int attempt = 0; !file_; ++attempt) {
    temporary_ = target_.parent_path() / fmt::format(".tilebound-{}-{}", getpid(), attempt);
    file_.reset(std::fopen(temporary_.c_str(), "wbx"));
    if (!file_ && errno != EEXIST) fail("write", path_);
  }
  // Some file systems have no permissions to keep.
  std::error_code ignored;
  if (const auto old = fs::status(target_, ignored); fs::exists(old)) {
    fs::permissions(temporary_, old.permissions(), ignored);
  }
}

Replacement::~Replacement() {
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

void Replacement::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail("write", path_);
}

void Replacement::flush() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) fail("write", path_);
}

void Replacement::commit() {
  flush();
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail("write", path_);
  temporary_.clear();
}

}  // namespace tilebound::cli
