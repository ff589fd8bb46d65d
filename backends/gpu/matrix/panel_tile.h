// A matrix in shared memory, as the copy engine writes it and the tensor cores read it.
#pragma once

#include "backends/gpu/block.h"

namespace tilebound::gpu::matrix {

/// Every matrix starts at a multiple of the longest period of a swizzle.
inline constexpr int64_t kMatrixAlignment = 1024;

/// The rows lie along `inner_axis`. They are cut into pieces of `row_bytes`, and each *panel* holds
/// one piece of every row, `swizzled`.
struct Panels {
  /// Whether the rows are whole products' worth of bytes, and come in eights.
  static bool can_hold(const ir::Type& type, int inner_axis);

  int element_bytes() const { return ir::bytes_of(type.dtype); }
  int64_t rows() const { return type.shape[1 - inner_axis]; }
  int64_t columns() const { return type.shape[inner_axis]; }
  /// What so many lanes of a row take, rounded down.
  int64_t bytes_in(int64_t lanes) const { return lanes * ir::bits_of(type.dtype) / 8; }
  Register bytes_in(ThreadBuilder& builder, Register lanes) const;
  int64_t chunk_columns() const { return 8 * kChunkBytes / ir::bits_of(type.dtype); }
  int row_bytes() const;
  int64_t panel_columns() const { return row_bytes() / kChunkBytes * chunk_columns(); }
  int64_t panel_bytes() const { return rows() * row_bytes(); }
  int64_t bytes() const { return rows() * bytes_in(columns()); }
  int64_t aligned_bytes() const;
  /// Where a lane lies, before the swizzle.
  int64_t plain_offset(int64_t row, int64_t column) const;

  ir::Type type;
  int inner_axis = 1;
};

class PanelTile {
 public:
  PanelTile(Block& block, Panels panels, Register address)
      : block_(&block), panels_(std::move(panels)), address_(address) {}

  const Panels& panels() const { return panels_; }
  /// The same bytes, with the axes swapped.
  PanelTile transposed() const;

  /// A shared access to a lane. The two parts of a coordinate may have no bit in common.
  Instruction access_at(Coordinate row, Coordinate column) const;
  /// The address at which a `GroupProduct` finds the lanes from `first` on along `axis`, a multiple
  /// of 64.
  Register address_from(int axis, Register first) const;
  /// How it finds the lanes from `corner` on, where it contracts `k_axis`.
  SharedOperand operand_at(const Position& corner, int k_axis) const;

  /// A tile with longer rows than these, whose length is then a power of two, gives the part that
  /// starts at column `first`.
  void write(const Tile& tile, int64_t first = 0) const;
  /// The same, by `StoreMatrices` where the layout has their lanes.
  void write_matrices(const Tile& tile) const;
  /// The part that starts at `corner`, whose bits the layout leaves alone. It takes `LoadMatrices`
  /// where the layout has their lanes.
  Tile read(const Layout& layout, const Position& corner = {0, 0}) const;

 private:
  /// What one instruction moves between a wave and two or four 8 x 8 matrices.
  struct Matrices {
    Instruction access;
    std::vector<std::vector<size_t>> words;  ///< The slots in each.
  };

  /// None unless the layout has their lanes.
  std::vector<Matrices> matrices_of(const Layout& layout, const Position& corner) const;
  Register plain_offset(Register row, Register column) const;
  Instruction access_at(const Lane& lane, const Position& corner) const;
  std::vector<std::vector<size_t>> runs_of(const Lanes& lanes) const;
  std::optional<Tile> read_matrices(const Layout& layout, const Position& corner) const;

  Block* block_;
  Panels panels_;
  Register address_;
};

}  // namespace tilebound::gpu::matrix
