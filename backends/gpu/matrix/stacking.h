// Tiles of more than two axes as matrices.
//
// A convolution multiplies the pixels of several images and rows at once, as in
// `x[n:n+4, r:r+2, c:c+16, 0:64].reshape(128, 64)`. Such a tile is *stacked*: its leading axes
// together number the rows of a matrix, and it lies in a stage just as that matrix would.
#pragma once

#include "backends/gpu/layout.h"
#include "backends/gpu/matrix/panel_tile.h"

namespace tilebound::gpu::matrix {

/// Its last axis must be the consecutive one, and the other extents powers of two.
bool is_stacked(const ir::Access& access);

/// The matrix of an access that has two axes or is stacked.
Panels panels_of(const ir::Access& access, ir::DType dtype);

/// The same lanes in the same slots, for the matrix of such an access.
Layout matrix_layout(const Layout& layout);

}  // namespace tilebound::gpu::matrix
