#include "backends/gpu/matrix/stacking.h"

#include <bit>

namespace tilebound::gpu::matrix {
namespace {

ir::Shape matrix_shape(const ir::Shape& shape) {
  return {ir::lane_count(shape) / shape.back(), shape.back()};
}

}  // namespace

bool is_stacked(const ir::Access& access) {
  const ir::Shape& shape = access.shape;
  return shape.size() > 2 && access.vector_axis == std::ssize(shape) - 1 &&
         std::has_single_bit(static_cast<uint64_t>(matrix_shape(shape)[0]));
}

Panels panels_of(const ir::Access& access, ir::DType dtype) {
  if (is_stacked(access)) return {{dtype, matrix_shape(access.shape)}, 1};
  return {{dtype, access.shape}, access.vector_axis};
}

Layout matrix_layout(const Layout& layout) {
  const int last = layout.rank() - 1;
  Layout matrix = layout;
  matrix.shape = matrix_shape(layout.shape);
  for (auto& [axis, bit] : matrix.threads) {
    if (axis == ir::kNoAxis) continue;
    for (int later = axis + 1; later < last; ++later) bit += bits_for(layout.shape[later]);
    axis = axis == last ? 1 : 0;
  }
  return matrix;
}

}  // namespace tilebound::gpu::matrix
