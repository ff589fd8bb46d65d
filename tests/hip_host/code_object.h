// What an AMDGPU code object says about itself, in the note that the HIP runtime reads too.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

struct KernelMetadata {
  std::vector<size_t> argument_sizes;
  /// Only a runtime that knows of each can fill them in.
  bool has_hidden_arguments = false;
  unsigned max_threads = 0;
  unsigned wave_size = 0;
  unsigned shared_bytes = 0;
};

struct CodeObject {
  std::string target;  ///< Such as "gfx942:xnack-".
  std::map<std::string, KernelMetadata> kernels;
};

/// There is none unless `image` is a linked code object.
std::optional<CodeObject> read_code_object(const char* image);
