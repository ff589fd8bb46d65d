// What the schedule needs to know about a GPU.
#pragma once

#include <array>
#include <cstdint>

namespace tilebound::gpu {

/// The generation of the hardware that runs a `WaveProduct`, named for the first GPU to have it.
enum class MatrixCores : uint8_t { None, Sm80, Sm89, Gfx90a, Gfx942, Gfx950, Gfx1100 };

/// The defaults are those that every NVIDIA GPU from sm_75 on meets.
struct Target {
  int wave_size = 32;  ///< 32 or 64.
  int max_threads = 1024;
  int max_shared_bytes = 64 * 1024;  ///< For one hardware block.
  /// The most hardware blocks of one launch, along each axis.
  std::array<int64_t, 3> max_grid = {2147483647, 65535, 65535};

  MatrixCores matrix_cores = MatrixCores::None;
  /// Signals, barriers of a role, `CopyChunk` and `LoadMatrices`: from sm_80.
  bool has_roles = false;
  bool has_pair_arithmetic = false;  ///< `FmaPairs`, `AndXor` and `PickBytes`: from sm_80.
  bool has_copy_engine = false;      ///< `CopyBox`: from sm_90.
  /// `GroupProduct`, and registers that pass between wave groups: on sm_90a alone.
  bool has_group_products = false;
  /// The most hardware blocks that can share signals and copies: 8 from sm_90.
  int max_cluster = 1;
};

}  // namespace tilebound::gpu
