// Runs thread IR on the host, and throws `internal` at whatever a GPU would get silently wrong.
#pragma once

#include "backends/gpu/recipe.h"
#include "backends/gpu/thread_ir.h"
#include "plugins/sdk/host_device.h"
#include "plugins/sdk/tensor_memory.h"

namespace tilebound::sim {

/// The hardware blocks of a persistent kernel: few, so that each takes several blocks.
inline constexpr int kResidentBlocks = 3;
inline constexpr int kResidentClusters = 2;

struct Launch {
  std::span<const ir::Bits> arguments;  ///< Of the proved program.
  std::span<const sdk::TensorMemory> tensors;
  sdk::HostDevice& device;  ///< Takes the faults.
  uint64_t program_id;

  ir::Bits value_of(const gpu::Slot& slot) const;
};

/// Runs every hardware block of one block loop.
void simulate(const gpu::Kernel& kernel, const gpu::Recipe& recipe, int wave_size,
              const Launch& launch);

}  // namespace tilebound::sim
