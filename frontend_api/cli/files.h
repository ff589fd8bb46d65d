// Reading files, and replacing them so that a failure loses nothing.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace tilebound::cli {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

class InputFile {
 public:
  explicit InputFile(std::string path);

  const std::string& path() const { return path_; }
  /// Returns fewer than `size` bytes only at the file's end.
  std::string read(size_t size);

 private:
  std::string path_;
  File file_;
};

/// A new file beside `path` that takes its place on `commit`, and is removed otherwise. The
/// permissions of the old file, and any link to it, are kept.
class Replacement {
 public:
  explicit Replacement(std::string path);
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  void write(std::string_view bytes);
  /// After this, only the renaming is left that could fail.
  void flush();
  void commit();

 private:
  std::string path_;
  std::filesystem::path target_;
  std::string temporary_;
  File file_;
};

/// Refuses a path that `Replacement` could not write, before any work is spent on its contents.
void require_writable(const std::string& path);

/// The same for every spelling of one path, whether or not the file exists.
std::filesystem::path identity_of(const std::string& path);

}  // namespace tilebound::cli
