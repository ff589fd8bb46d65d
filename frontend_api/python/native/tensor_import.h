// Describes the tensors of NumPy, PyTorch, CuPy and any DLPack producer, without copying them.
#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <vector>

#include "frontend_api/python/native/process.h"

namespace tilebound::python {

/// What the values of one Python type are to a kernel.
struct ValueKind {
  enum Tag : uint8_t {
    Unsupported,
    Bool,
    Int,
    Float,
    DType,
    PackedView,
    HeldRegion,
    NumPyArray,
    CuPyArray,
    ExchangeTensor,  ///< Has DLPack's table of C functions, as PyTorch's tensors do.
    CapsuleTensor,   ///< Has only `__dlpack__`.
  };

  Tag tag = Unsupported;
  const DLPackExchangeAPI* exchange = nullptr;
};

/// Remembered by type, so that a repeated launch looks up no attribute.
ValueKind kind_of(nb::handle value);

/// What `tb.packed` gives: 4-bit elements in the bytes of another tensor.
struct PackedView {
  nb::object storage;
  tb_dtype dtype = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;  ///< In elements, as the strides are.
};

/// What `tb.region` gives: a tensor of which only a part is in memory. `tb.placeholder` gives one
/// that holds nothing and has a dtype instead.
struct HeldRegion {
  nb::object held;
  std::vector<int64_t> shape;
  std::vector<int64_t> start;
  tb_dtype dtype = 0;
};

/// The kind of the tensor that holds the bytes of `value`, which is of that `kind`.
ValueKind kind_of_storage(nb::handle value, ValueKind kind);

/// The framework whose current stream a launch goes to.
struct StreamSource {
  ValueKind framework;
  tb_memory memory{};

  explicit operator bool() const { return framework.tag != ValueKind::Unsupported; }
  tb_stream current() const;
};

/// A descriptor with its own shape and strides, since another thread may reshape the tensor while
/// the GIL is released. It points into itself, so it stays where it is.
class ImportedTensor {
 public:
  ImportedTensor() = default;
  ImportedTensor(const ImportedTensor&) = delete;
  ImportedTensor& operator=(const ImportedTensor&) = delete;

  /// `name` is the parameter's. A capsule's producer orders its pending work ahead of `stream`.
  void import(const char* name, nb::handle value, ValueKind kind, tb_stream stream);

  const tb_tensor& get() const { return tensor_; }

 private:
  static constexpr int kMaxRank = 8;

  void import_unnamed(nb::handle value, ValueKind kind, tb_stream stream);
  void import_packed(const PackedView& view, tb_stream stream);
  void import_region(const HeldRegion& region, tb_stream stream);
  int64_t dense_element_count() const;
  void unpair_last_axis();
  void import_numpy(nb::handle array);
  void import_cupy(nb::handle array);
  void import_exchange(nb::handle value, const DLPackExchangeAPI& api);
  void import_capsule(nb::handle value, tb_stream stream);
  void describe(DLTensor tensor, uint64_t flags);
  void set_rank(int64_t rank);
  void divide_strides_by_element_size();

  tb_tensor tensor_{};
  std::array<int64_t, kMaxRank> shape_{};
  std::array<int64_t, kMaxRank> strides_{};
  tb_region region_{};
  nb::object export_;  ///< The capsule that lends the memory, where there is one.
};

}  // namespace tilebound::python
