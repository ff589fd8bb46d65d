#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tilebound::gpu {

/// A vendor's library. It is never closed, as its threads and exit handlers may outlive us.
class SharedLibrary {
 public:
  /// Opens the first of `candidates` that loads. With none, throws `target` with each one's reason.
  /// `oldest` is the first release that has every function, such as "CUDA 12".
  SharedLibrary(std::string_view what, const std::vector<std::string>& candidates,
                std::string_view oldest, std::string_view fix);

  /// Throws `target` where the library lacks it.
  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_ = nullptr;
  std::string name_;
  std::string oldest_;
};

/// Whether the process has the library of this name already.
bool is_loaded(const std::string& name);

/// The folder of the shared object that holds `function`.
std::filesystem::path folder_holding(const void* function);

}  // namespace tilebound::gpu
