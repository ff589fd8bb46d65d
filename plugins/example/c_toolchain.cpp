#include "c_toolchain.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iterator>

#include "runtime/support/error.h"

namespace example {

using tilebound::Error;
using tilebound::ErrorCode;

std::string Compiler::version() const { return run({"--version"}); }

std::string Compiler::shared_library(const std::string& source) const {
  return translate(source, "-shared");
}

std::string Compiler::assembly(const std::string& source) const { return translate(source, "-S"); }

std::string Compiler::translate(const std::string& source, const char* mode) const {
  const MemoryFile input(source);
  const MemoryFile output;
  // The IR's integers wrap, and tensors of different dtypes may share memory.
  run({mode, "-O1", "-fPIC", "-fwrapv", "-fno-strict-aliasing", "-xc", input.path(), "-o",
       output.path(), "-lm"});
  return output.read();
}

std::string Compiler::run(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), command_);
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  const MemoryFile log;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.path().c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int problem = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (problem != 0) {
    throw Error(ErrorCode::Target, "cannot run `{}`: {}", command_, std::strerror(problem))
        .with_fix("install a C compiler, or name one in `backend.example.compiler`");
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) throw Error(ErrorCode::Plugin, "`{}` failed", command_).with_note(log.read());
  return log.read();
}

MemoryFile::MemoryFile(std::string_view bytes) : descriptor_(memfd_create("kernel", MFD_CLOEXEC)) {
  if (descriptor_ < 0 || write(descriptor_, bytes.data(), bytes.size()) != std::ssize(bytes)) {
    const std::string reason = std::strerror(errno);
    close(descriptor_);
    throw Error(ErrorCode::Io, "cannot make a file in memory: {}", reason);
  }
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string MemoryFile::path() const {
  return fmt::format("/proc/{}/fd/{}", getpid(), descriptor_);
}

std::string MemoryFile::read() const {
  std::ifstream file(path(), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

LoadedLibrary::LoadedLibrary(std::string_view bytes)
    : file_(bytes), handle_(dlopen(file_.path().c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Error(ErrorCode::Plugin, "cannot load the kernel: {}", dlerror());
}

LoadedLibrary::~LoadedLibrary() { dlclose(handle_); }

void* LoadedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw Error(ErrorCode::Plugin, "the kernel lacks `{}`", symbol);
  return address;
}

}  // namespace example
