// The system's C compiler and loader, which stand in for a vendor's compiler and driver.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace example {

/// GCC 12 or later, or Clang 15 or later. Where it cannot be run, the error is `target`.
class Compiler {
 public:
  explicit Compiler(std::string command) : command_(std::move(command)) {}

  std::string version() const;
  std::string shared_library(const std::string& source) const;
  std::string assembly(const std::string& source) const;

 private:
  std::string translate(const std::string& source, const char* mode) const;
  /// Returns what it printed.
  std::string run(std::vector<std::string> arguments) const;

  std::string command_;
};

/// A file in memory, which has a path that this process and its children can open.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes = {});
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  std::string path() const;
  std::string read() const;

 private:
  int descriptor_;
};

class LoadedLibrary {
 public:
  explicit LoadedLibrary(std::string_view bytes);
  LoadedLibrary(const LoadedLibrary&) = delete;
  LoadedLibrary& operator=(const LoadedLibrary&) = delete;
  ~LoadedLibrary();

  void* find(const char* symbol) const;

 private:
  MemoryFile file_;  ///< The loader knows a library by its path, so no other may have that yet.
  void* handle_;
};

}  // namespace example
