// Copying an operand of `@` into aligned rows, ahead of a kernel that would read it slowly.
//
// Rows that can be moved in vectors, but straddle cache sectors, only cost the cache more requests.
// Blocks that share their tiles make up for those, and need no copy.
#pragma once

#include <span>

#include "runtime/ir/scalar_program.h"

namespace tilebound::compile {

/// How one tensor is repacked. By default it is not.
struct Repack {
  int8_t unit_axis = ir::kNoAxis;
  bool has_short_rows = false;  ///< The copy then takes many rows in each block.

  explicit operator bool() const { return unit_axis != ir::kNoAxis; }
  bool operator==(const Repack&) const = default;
};

/// What a backend makes of rows.
struct RowPreference {
  size_t alignment = 0;  ///< It is slower unless they start at multiples of this.
  bool can_share_tiles = false;
};

/// The inputs of a lowered program that go straight into `@`, in a dtype that matrix units take.
class ProductOperands {
 public:
  ProductOperands() = default;
  explicit ProductOperands(const ir::Program& program);

  bool empty() const { return operands_.empty(); }

  /// Fills in the entries of `by_tensor` whose copy pays at this launch. Returns whether the blocks
  /// should share their tiles.
  bool choose(std::span<const ir::Bits> launch_inputs, RowPreference preference,
              std::span<Repack> by_tensor) const;

 private:
  struct Operand {
    int tensor;
    int rank;
    int bytes;           ///< Of an element.
    unsigned tile_axes;  ///< The tensor's axes along which the tile has lanes.
    int64_t lanes;
    /// Gives the address, the lengths, the strides and the trips of each loop around the load.
    ir::ScalarProgram sizes;
  };

  /// How an operand's rows lie at one launch.
  struct Rows {
    Repack repack;      ///< None if they are aligned, or cannot be copied. The rest is then 0.
    int alignment = 0;  ///< In bytes, up to a cache line's.
    double elements = 0;
    double elements_read = 0;
  };

  static Rows examine(const Operand& operand, std::span<const ir::Bits> sizes, size_t wanted);

  std::vector<Operand> operands_;
  bool is_plain_matmul_ = false;
};

/// Gives each chosen tensor a scratch twin with aligned rows, which a helper block loop fills and
/// the kernel then reads. The twin's rows go on with zeros up to their stride, as a copy engine is
/// slow on a row that ends inside a vector. The result is a lowered program, to be proved like any
/// other.
ir::Program repack(const ir::Program& lowered, std::span<const Repack> by_tensor,
                   bool shares_tiles);

}  // namespace tilebound::compile
