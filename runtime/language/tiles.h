// Operations that move a tile's lanes, and the matrix product.
#pragma once

#include "runtime/language/object.h"

namespace tilebound::language {

/// `tile[items]`, with constant positions and slices, and `None`.
Number subscript_tile(Emitter& emitter, const Number& tile, const std::vector<Object>& items);
Number permute_tile(Emitter& emitter, const Number& tile, const std::vector<int64_t>& order);
/// One extent may be -1.
Number reshape_tile(Emitter& emitter, const Number& tile, ir::Shape shape);
Number concatenate(Emitter& emitter, const std::vector<Number>& tiles, int axis);

/// `axis`, counted from the front; a negative one counts from the back.
int checked_axis(int64_t axis, int rank);
std::vector<int64_t> reversed_axes(size_t rank);

Number multiply_matrices(Emitter& emitter, const Number& a, const Number& b, ir::Product product);
/// `addend + product` as one `Dot`, where `product` is a bare one of the addend's type.
std::optional<Number> accumulate_product(Emitter& emitter, const Number& product,
                                         const Number& addend);

}  // namespace tilebound::language
