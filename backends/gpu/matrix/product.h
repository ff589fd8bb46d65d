// A `Dot` on the tensor cores: which instruction takes it, in which layouts, and its code.
#pragma once

#include <string>
#include <variant>

#include "backends/gpu/dataflow.h"
#include "backends/gpu/matrix/panel_tile.h"
#include "backends/gpu/target.h"

namespace tilebound::gpu::matrix {

struct ProductShape {
  ProductShape(const Dataflow& dataflow, const ir::Op& dot);

  /// The lanes that one instruction contracts.
  int64_t step() const { return kProductBytes / ir::bytes_of(element); }

  ir::DType element;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// A thread's lanes of the contracted axis come in runs of this many: one word, as the hardware
  /// has them. But a sum does not depend on its order, so a `WaveProduct` may take longer runs in
  /// both operands.
  int64_t run;
  /// The lanes of a run that share a word lie this far apart.
  int64_t spacing = 1;
};

/// Why no instruction takes `dot` in a block of so many threads; empty if one does.
std::string why_no_product(const Dataflow& dataflow, const ir::Op& dot, const Target& target,
                           int threads);
/// Why it cannot be a `GroupProduct`, which is the faster one.
std::string why_no_group_product(const ProductShape& shape, const Target& target, int threads);

/// The layout of the result. Waves take different rows where they `keep_rows`, so that a fold along
/// a row stays in one wave, and the result can be another product's `a` as it is. Otherwise each
/// wave's part is as square as it can be, which takes the fewest loads.
Layout accumulator_layout(const ProductShape& shape, int threads, bool keep_rows);
/// The layout of operand 0 or 1 that goes with it, over `depth` lanes of the contracted axis.
Layout fragment_layout(const Layout& accumulator, int operand, int64_t run, int64_t depth);

/// In registers it has its `fragment_layout`.
using Operand = std::variant<Tile, PanelTile>;

/// Each of these gives `addend + a @ b` in `layout`. An addend with no slots is zero.
Tile wave_product(Block& block, const ProductShape& shape, const Operand& a, const Operand& b,
                  Tile addend);

/// Wave groups take turns at 64 rows. It runs while the threads go on.
class GroupProduct {
 public:
  /// `group` is the number of this thread's wave group.
  GroupProduct(Block& block, const ProductShape& shape, const Layout& layout, Register group);

  /// The registers in which an `a` that is held enters the product.
  Registers words_of(const Tile& a) const;
  /// Starts the product of `width` columns from `first` as one batch. `a` is in shared memory, or
  /// else in `words`. `sums` are variables, by slot of those columns; with none it makes them.
  void start(const PanelTile* a, const Registers& words, const PanelTile& b, Registers& sums,
             int64_t first, int64_t width) const;
  /// Waits for the batch of `sums` and `words`, after which `later` more have been started.
  void await(const Registers& sums, const Registers& words, int later) const;

  /// The whole product, awaited. `meanwhile`, if any, starts one more batch, which is left running.
  Tile run(const Operand& a, const PanelTile& b, Tile addend,
           const ThreadBuilder::Body& meanwhile) const;

 private:
  Block& block_;
  ProductShape shape_;
  Layout layout_;
  Register group_;
};

}  // namespace tilebound::gpu::matrix
