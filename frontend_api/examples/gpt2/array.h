// A dense tensor that owns its memory on a device.
#pragma once

#include <numeric>
#include <tilebound.hpp>

namespace gpt2 {

class Array : public tb::Tensor {
 public:
  Array(const tb::Device& device, tb_dtype dtype, const Extents& shape)
      : Array(device.allocate(std::accumulate(shape.begin(), shape.end(), element_size(dtype),
                                              std::multiplies())),
              device.info().memory, dtype, shape) {}

  const tb::Buffer& buffer() const { return buffer_; }
  tb_dtype dtype() const { return get().dtype; }
  /// The elements from `first` on, in another shape.
  tb::Tensor view(Extents shape, int64_t first = 0) const {
    char* data = static_cast<char*>(buffer_.data()) + first * element_size(dtype());
    return {data, dtype(), std::move(shape), {}, get().memory};
  }

 private:
  Array(tb::Buffer buffer, tb_memory memory, tb_dtype dtype, const Extents& shape)
      : Tensor(buffer.data(), dtype, shape, {}, memory), buffer_(std::move(buffer)) {}

  static int64_t element_size(tb_dtype dtype) { return tb_dtype_bits(dtype) / 8; }

  tb::Buffer buffer_;
};

}  // namespace gpt2
