// Dtypes, and the types of scalars and tiles.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilebound::ir {

enum class DType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  F8E4M3,
  F8E5M2,
  I4,
  U4,
  F4E2M1,
};
inline constexpr int kDTypeCount = 18;

/// The name in the language, such as "bf16".
const char* name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

/// Bits in memory. A `bool` takes a byte, and any byte but 0 reads as true.
int bits_of(DType dtype);
/// Bytes in memory, rounded up for the packed dtypes.
inline int bytes_of(DType dtype) { return (bits_of(dtype) + 7) / 8; }
inline bool is_packed(DType dtype) { return bits_of(dtype) < 8; }
bool is_float(DType dtype);
bool is_signed_integer(DType dtype);
bool is_unsigned_integer(DType dtype);
inline bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

/// The least and the greatest value of `bool` or an integer dtype. The greatest is unsigned.
int64_t lowest_of(DType dtype);
uint64_t highest_of(DType dtype);

/// The extents of a tile. Lanes are numbered in row-major order.
using Shape = std::vector<int64_t>;

/// Saturates, so that any shape can be compared with a limit.
int64_t lane_count(const Shape& shape);

/// A tile, or with no extents a scalar.
struct Type {
  DType dtype = DType::I64;
  Shape shape;

  bool is_scalar() const { return shape.empty(); }
  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const Type&) const = default;
};

/// Such as "f32" or "f32[8,32]".
std::string to_string(const Type& type);

}  // namespace tilebound::ir
