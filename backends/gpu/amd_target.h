// The limits of AMD's GPUs, which the `hip` backend and the simulator share.
#pragma once

#include "backends/gpu/target.h"

namespace tilebound::gpu {

/// For the generation that has these `cores`; with `None`, for another RDNA GPU.
constexpr Target amd_target(MatrixCores cores) {
  constexpr int kMaxThreads = 1024;
  const bool is_rdna = cores == MatrixCores::Gfx1100 || cores == MatrixCores::None;
  return {.wave_size = is_rdna ? 32 : 64,
          .max_threads = kMaxThreads,
          .max_shared_bytes = (cores == MatrixCores::Gfx950 ? 160 : 64) * 1024,
          // A launch counts the threads along each axis in 32 bits.
          .max_grid = {UINT32_MAX / kMaxThreads, 65535, 65535},
          .matrix_cores = cores};
}

}  // namespace tilebound::gpu
