#include "runtime/ir/types.h"

#include <array>

namespace tilebound::ir {
namespace {

enum class Family : uint8_t { Bool, Signed, Unsigned, Float };

struct Traits {
  const char* name;
  int bits;
  Family family;
};

constexpr std::array<Traits, kDTypeCount> kTraits = {{
    {"bool", 8, Family::Bool},
    {"i8", 8, Family::Signed},
    {"i16", 16, Family::Signed},
    {"i32", 32, Family::Signed},
    {"i64", 64, Family::Signed},
    {"u8", 8, Family::Unsigned},
    {"u16", 16, Family::Unsigned},
    {"u32", 32, Family::Unsigned},
    {"u64", 64, Family::Unsigned},
    {"f16", 16, Family::Float},
    {"bf16", 16, Family::Float},
    {"f32", 32, Family::Float},
    {"f64", 64, Family::Float},
    {"f8e4m3", 8, Family::Float},
    {"f8e5m2", 8, Family::Float},
    {"i4", 4, Family::Signed},
    {"u4", 4, Family::Unsigned},
    {"f4e2m1", 4, Family::Float},
}};

const Traits& traits_of(DType dtype) { return kTraits[static_cast<size_t>(dtype)]; }

}  // namespace

const char* name_of(DType dtype) { return traits_of(dtype).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (name == kTraits[i].name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int bits_of(DType dtype) { return traits_of(dtype).bits; }
bool is_float(DType dtype) { return traits_of(dtype).family == Family::Float; }
bool is_signed_integer(DType dtype) { return traits_of(dtype).family == Family::Signed; }
bool is_unsigned_integer(DType dtype) { return traits_of(dtype).family == Family::Unsigned; }

int64_t lowest_of(DType dtype) {
  return is_signed_integer(dtype) ? -static_cast<int64_t>(highest_of(dtype)) - 1 : 0;
}

uint64_t highest_of(DType dtype) {
  if (dtype == DType::Bool) return 1;
  return UINT64_MAX >> (64 - bits_of(dtype) + (is_signed_integer(dtype) ? 1 : 0));
}

int64_t lane_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count)) return INT64_MAX;
  }
  return count;
}

std::string to_string(const Type& type) {
  std::string text = name_of(type.dtype);
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    text += (axis == 0 ? "[" : ",") + std::to_string(type.shape[axis]);
  }
  return type.is_scalar() ? text : text + "]";
}

}  // namespace tilebound::ir
