// The tensors that an author keeps in shared memory.
#pragma once

#include <map>

#include "backends/gpu/block.h"
#include "backends/gpu/schedule.h"

namespace tilebound::gpu {

/// Where a tensor's bytes lie. They are swizzled as bytes, so every view of it agrees: the bits of
/// an offset that count rows flip those that count banks, and a column then meets every bank.
struct SharedPlace {
  int64_t start = 0;
  int shift = 0;
  int64_t mask = 0;  ///< The bank bits, less those inside the tensor's widest access.

  /// The shared address of the byte at the i32 `offset` in the tensor.
  Register address(Block& block, Register offset) const;
};

/// Sets bytes aside for each shared tensor that `schedule` has an access to, by tensor number.
std::map<int, SharedPlace> place_shared_tensors(Block& block, const ir::Program& program,
                                                const Schedule& schedule);

}  // namespace tilebound::gpu
