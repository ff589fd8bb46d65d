// The `WaveProduct`s that each generation has, with their lanes as data.
#pragma once

#include <array>

#include "backends/gpu/layout.h"
#include "backends/gpu/matrix_form.h"
#include "backends/gpu/target.h"

namespace tilebound::gpu::matrix {

/// Where a wave has the lanes of one matrix of a product.
struct LaneMap {
  /// What each bit of the thread's number gives. Bits of the contracted axis count from the end of
  /// a thread's run, whose length is free: a sum does not depend on its order.
  std::vector<LaneBit> threads;
  /// The axis that each bit of an element's number runs along, among the lanes that a thread has.
  std::vector<int> element_axes;

  /// The threads that have different lanes along `axis`.
  int64_t threads_along(int axis) const;
  /// The lanes along `axis` that each of them has.
  size_t elements_along(int axis) const;
};

struct WaveInstruction {
  MatrixFamily family;
  /// It may be wider than the operands' dtype, and then holds each of its values.
  ir::DType element;
  /// Waves take parts of a tile that are multiples of these.
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// A tile is a multiple of this shape. Where that is smaller, the rest of the lanes are surplus.
  std::array<int64_t, 2> least_tile;
  std::array<LaneMap, 2> operands;
  LaneMap sums;
  /// The hardware computes `b.T @ a.T`, and so gives the transpose of what the maps describe.
  bool swaps_operands = false;
};

/// Those that take operands of `dtype`, the deepest first.
std::vector<WaveInstruction> instructions_for(MatrixCores cores, ir::DType dtype, bool allow_tf32);

/// Of one of AMD's, such as "mfma 16x16x32 bf16".
std::string name_of(const WaveInstruction& instruction);
/// What the vendor calls that hardware.
std::string_view name_of(MatrixCores cores);

}  // namespace tilebound::gpu::matrix
