#pragma once

#include "backends/gpu/thread_ir.h"
#include "backends/sim/hazards.h"
#include "plugins/sdk/tensor_memory.h"

namespace tilebound::sim {

/// Global and shared memory, as the threads of one hardware block reach them.
class BlockMemory {
 public:
  BlockMemory(std::span<const sdk::TensorMemory> tensors, int shared_bytes, int wave_size,
              int waves);

  void begin_block();
  void pass_block_barrier();
  void pass_wave_barrier(int wave);

  /// The host's address for the `bytes` that `thread` reaches at `address`. Throws where they are
  /// misaligned, stray, unordered with another thread's access, or shared and never written.
  void* reach(const gpu::Instruction& access, int thread, uint64_t address, int bytes);

 private:
  void* reach_global(const gpu::Instruction& access, int thread, uint64_t address, int bytes);
  void* reach_shared(const gpu::Instruction& access, int thread, uint64_t address, int bytes);

  std::span<const sdk::TensorMemory> tensors_;
  std::vector<bool> may_change_;  ///< By tensor.
  std::vector<std::byte> shared_;
  std::vector<bool> is_initialised_;  ///< By shared byte.
  Hazards global_hazards_;            ///< By element.
  Hazards shared_hazards_;            ///< By byte.
};

}  // namespace tilebound::sim
