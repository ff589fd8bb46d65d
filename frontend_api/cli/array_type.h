// The dtype, shape and order of a dense tensor.
#pragma once

#include <tilebound.h>

#include <string>
#include <vector>

namespace tilebound::cli {

struct ArrayType {
  tb_dtype dtype = 0;
  std::vector<int64_t> shape;
  bool is_fortran_order = false;

  /// Refuses a size past 2^60 bytes, counting an empty axis as 1, so that strides fit too.
  size_t byte_count() const;
  std::vector<int64_t> strides() const;
  /// Such as "f32[64,100]".
  std::string to_string() const;
};

}  // namespace tilebound::cli
