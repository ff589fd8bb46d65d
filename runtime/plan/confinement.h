// A launch that runs only some blocks, on tensors of which only a part is in memory.
//
// The rewrite comes after every proof. A share's blocks are some of the whole grid's, with the same
// coordinates, and they touch the same addresses as if each tensor were whole. So each mask,
// alignment and barrier still holds, and only two things change: where the grid starts and ends,
// and the corner from which positions are counted. A backend sees an ordinary program on smaller
// tensors, so not even its copy engine knows of the memory that is missing.
#pragma once

#include <optional>

#include "runtime/ir/program.h"

namespace tilebound::plan {

/// The trips `first <= n < first + count` of one range of a grid.
struct Trips {
  int64_t first = 0;
  int64_t count = 0;
};

/// The one block loop that the author wrote, which is the one to be shared. Null if there are more.
const ir::Op* sole_block_loop(const ir::Program& program);

/// The parameter that `tensor` is a repacked copy of, if it is one.
std::optional<size_t> original_of(const ir::Program& program, const ir::Tensor& tensor);

/// For a program whose accesses are decided. After the launch inputs, the result takes:
///   - the `Trips` of each range of the sole block loop, if there is one;
///   - for each tensor parameter, the start and then the lengths of the part that its address is
///     that of, which must hold all that those blocks touch;
///   - for each repacked copy, its strides. It has the same part as its original.
ir::Program confine(const ir::Program& decided, bool parts_fit_32_bits);

}  // namespace tilebound::plan
