#include <array>

#include "runtime/api/boundary.h"

using namespace tilebound;
using namespace tilebound::api;

namespace {

static_assert(TB_F4E2M1 == ir::kDTypeCount && TB_BF16 == static_cast<int>(ir::DType::BF16) + 1);

/// The layout of DLPack's `DLTensor`, which its ABI fixes.
struct DlTensor {
  void* data;
  tb_memory device;
  int32_t rank;
  uint8_t type_code;
  uint8_t bits;
  uint16_t lanes;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
};

constexpr uint64_t kDlReadOnly = 1;
constexpr uint64_t kDlSubByteTypeIsPadded = 4;

tb_dtype dtype_of(const DlTensor& tensor) {
  enum : uint8_t { Int, UInt, Float, BFloat = 4, Bool = 6, E4M3 = 10, E5M2 = 12, E2M1 = 17 };
  struct Known {
    uint8_t type_code;
    uint8_t bits;
    tb_dtype dtype;
  };
  static constexpr auto kKnown = std::to_array<Known>({
      {Float, 32, TB_F32},
      {BFloat, 16, TB_BF16},
      {Float, 16, TB_F16},
      {Float, 64, TB_F64},
      {Int, 32, TB_I32},
      {Int, 64, TB_I64},
      {Int, 8, TB_I8},
      {Int, 16, TB_I16},
      {UInt, 8, TB_U8},
      {UInt, 16, TB_U16},
      {UInt, 32, TB_U32},
      {UInt, 64, TB_U64},
      {Bool, 8, TB_BOOL},
      {E4M3, 8, TB_F8E4M3},
      {E5M2, 8, TB_F8E5M2},
      {Int, 4, TB_I4},
      {UInt, 4, TB_U4},
      {E2M1, 4, TB_F4E2M1},
  });
  for (const Known& known : kKnown) {
    if (known.type_code == tensor.type_code && known.bits == tensor.bits && tensor.lanes == 1) {
      return known.dtype;
    }
  }
  throw Error(ErrorCode::Type, "the language has no dtype for DLPack's code {}, bits {}, lanes {}",
              tensor.type_code, tensor.bits, tensor.lanes);
}

}  // namespace

const char* tb_dtype_name(tb_dtype dtype) {
  return launch::is_dtype(dtype) ? ir::name_of(launch::from_public(dtype)) : "";
}

tb_dtype tb_dtype_from_name(const char* name) {
  const std::optional<ir::DType> dtype = ir::dtype_named(name != nullptr ? name : "");
  return dtype ? launch::to_public(*dtype) : 0;
}

int32_t tb_dtype_bits(tb_dtype dtype) {
  return launch::is_dtype(dtype) ? ir::bits_of(launch::from_public(dtype)) : 0;
}

tb_error* tb_tensor_from_dlpack(const void* dl_tensor, uint64_t dl_flags, tb_tensor* out) {
  return guard([&] {
    DlTensor tensor;
    std::memcpy(&tensor, &need(static_cast<const char*>(dl_tensor), "dl_tensor"), sizeof tensor);
    if (tensor.bits < 8 && (dl_flags & kDlSubByteTypeIsPadded) != 0) {
      throw Error(ErrorCode::Type, "a 4-bit tensor must lie two elements to a byte");
    }
    need(out, "out") = {
        .data =
            reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset),
        .dtype = dtype_of(tensor),
        .rank = tensor.rank,
        .shape = tensor.shape,
        .strides = tensor.strides,
        .memory = tensor.device,
        .flags = (dl_flags & kDlReadOnly) != 0 ? uint32_t{TB_TENSOR_READ_ONLY} : 0,
    };
  });
}
