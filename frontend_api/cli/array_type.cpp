#include "frontend_api/cli/array_type.h"

#include <algorithm>

#include "frontend_api/cli/failure.h"

namespace tilebound::cli {

size_t ArrayType::byte_count() const {
  int64_t bits = tb_dtype_bits(dtype);
  for (int64_t length : shape) {
    if (__builtin_mul_overflow(bits, std::max<int64_t>(length, 1), &bits)) {
      throw Failure(TB_ERROR_LIMIT, fmt::format("{} has more than 2^60 bytes", to_string()));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : (static_cast<size_t>(bits) + 7) / 8;
}

std::vector<int64_t> ArrayType::strides() const {
  byte_count();
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = is_fortran_order ? i : shape.size() - 1 - i;
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

std::string ArrayType::to_string() const {
  std::string text = std::string(tb_dtype_name(dtype)) + "[";
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    text += fmt::format("{}{}", axis > 0 ? "," : "", shape[axis]);
  }
  return text + "]";
}

}  // namespace tilebound::cli
