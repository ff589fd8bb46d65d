// A `Dot` on the tensor cores: which instruction takes it, in which layouts, and its code.
#pragma once

#include <string>
#include <variant>

#include "backends/gpu/dataflow.h"
#include "backends/gpu/matrix/instruction.h"
#include "backends/gpu/matrix/panel_tile.h"

namespace tilebound::gpu::matrix {

struct ProductShape {
  /// For a `dot` whose dtype the target takes.
  ProductShape(const Dataflow& dataflow, const ir::Op& dot, const Target& target);

  /// Whether instructions cover the tile with nothing left over.
  bool is_whole() const;
  /// The lanes that one instruction contracts.
  int64_t step() const { return instruction.depth; }
  int64_t threads_along_depth() const { return instruction.operands[0].threads_along(1); }
  /// The lanes that are read from shared memory at a time: whole steps, and whole runs.
  int64_t span() const { return std::max(step(), threads_along_depth() * run); }

  ir::DType element;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  WaveInstruction instruction;  ///< The deepest that divides `depth`, if any does.
  /// A thread's lanes of the contracted axis come in runs of this many: one word, as the hardware
  /// has them. But a sum does not depend on its order, so a `WaveProduct` may take longer runs in
  /// both operands.
  int64_t run;
  /// The lanes of a run that share a word lie this far apart.
  int64_t spacing = 1;
};

/// The tensor cores sum these in few bits, so their products are added up outside them.
inline bool is_f8(ir::DType dtype) { return ir::is_float(dtype) && ir::bits_of(dtype) == 8; }

bool takes_dtype(const Dataflow& dataflow, const ir::Op& dot, const Target& target);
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
Layout fragment_layout(const ProductShape& shape, const Layout& accumulator, int operand,
                       int64_t depth);

/// Of the loads from which an operand is computed lane by lane, that of the narrowest elements.
struct OperandSource {
  const ir::Op* load = nullptr;
  int k_axis = 0;  ///< The axis of its tile that is contracted.
};
OperandSource source_of(const Dataflow& dataflow, const ir::Op& dot, int operand);

/// In registers it has its `fragment_layout`.
using Operand = std::variant<Tile, PanelTile>;

/// Gives `addend + a @ b`. An addend with no slots is zero. An operand in registers may be deeper
/// than `shape`, and is then taken from lane `first` on.
Tile wave_product(Block& block, const ProductShape& shape, const Operand& a, const Operand& b,
                  Tile addend, int64_t first = 0);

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
