// Reading a model's folder, with errors that name the file.
#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

namespace gpt2 {

/// Gives what `read` makes of the open file.
template <typename Read>
auto read_file(const std::filesystem::path& path, Read read) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path.string());
  try {
    return read(file);
  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

}  // namespace gpt2
