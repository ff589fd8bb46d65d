// Turns `a @ b` into `(b.T @ a.T).T` where only that suits the tensor cores.
#pragma once

#include <map>
#include <string>

#include "backends/gpu/target.h"
#include "runtime/ir/program.h"

namespace tilebound::gpu::matrix {

/// An instruction takes rows in multiples of 16 or 64, but columns in multiples of 8. So a tile of
/// 136 x 256 is fast only as one of 256 x 136. No lane moves for that: the operands are read from
/// their stages the other way round, and the sums stay turned until their loops end.
///
/// Gives the lines for `explain`, by the number of the block loop.
std::map<size_t, std::string> turn_products(ir::Program& program, const Target& target);

}  // namespace tilebound::gpu::matrix
