// Copying an operand of `@` into aligned rows, ahead of a kernel that would read it slowly.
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

/// The inputs of a lowered program that go straight into `@`, in a dtype that matrix units take.
class ProductOperands {
 public:
  ProductOperands() = default;
  explicit ProductOperands(const ir::Program& program);

  bool empty() const { return operands_.empty(); }

  /// Fills in the entries of `by_tensor` whose copy pays at this launch, on a backend that is
  /// slower unless rows start at multiples of `row_alignment` bytes. Returns whether there is one.
  bool choose(std::span<const ir::Bits> launch_inputs, int row_alignment,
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

  static Repack choose(const Operand& operand, std::span<const ir::Bits> sizes, int row_alignment);

  std::vector<Operand> operands_;
};

/// Gives each chosen tensor a scratch twin with aligned rows, which a helper block loop fills and
/// the kernel then reads. The twin's rows go on with zeros up to their stride, as a copy engine is
/// slow on a row that ends inside a vector. The result is a lowered program, to be proved like any
/// other.
ir::Program repack(const ir::Program& lowered, std::span<const Repack> by_tensor);

}  // namespace tilebound::compile
