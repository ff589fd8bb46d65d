// Moves the scaling of a product from ahead of its rows' maximum to after it.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::gpu::matrix {

/// For a positive, finite `c`, rounding keeps the order and -inf stays, so `max(s * c)` is
/// `max(s) * c` exactly, through masks with -inf too. The lanes then get their factor where they
/// are next used, which in a softmax is a multiply-add that they pass through anyway. Any other
/// `c` is applied at once, by a product with `select(is_positive, 1, c)`.
void scale_after_maxima(ir::Program& program);

}  // namespace tilebound::gpu::matrix
