// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <functional>

#include "frontend_api/cli/array_type.h"
#include "frontend_api/cli/files.h"

namespace tilebound::cli {

class NpyReader {
 public:
  /// Reads the header, and checks it against the file's size. The format has no names for bf16 and
  /// the 8-bit floats, so `stated` (or 0) says which dtype raw or unsigned elements hold. With
  /// a 4-bit dtype, each byte of a u8 file is two elements of the last axis.
  NpyReader(const std::string& path, tb_dtype stated);

  const ArrayType& type() const { return type_; }
  /// Hands over the elements, in this machine's byte order, piece by piece with each one's offset.
  void read(const std::function<void(size_t, std::string_view)>& consume);

 private:
  std::string read_exactly(size_t size, const char* part);

  InputFile file_;
  ArrayType type_;
  bool is_swapped_ = false;
};

/// What precedes the elements in a file of that type. A 4-bit type's last length must be even.
std::string npy_header(ArrayType type);

}  // namespace tilebound::cli
