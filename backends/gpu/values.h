// Where a thread has each value of the tile IR.
#pragma once

#include <map>

#include "backends/gpu/access.h"
#include "backends/gpu/recipe.h"
#include "backends/gpu/schedule.h"

namespace tilebound::gpu {

class Values {
 public:
  /// Defines the values of the top level, and the addresses of the tensors.
  Values(Block& block, const Dataflow& dataflow, const Schedule& schedule);

  /// Of a value of the top level.
  Slot slot_of(ir::Value value) const;
  /// What each `Parameter` stands for.
  const std::vector<Slot>& slots() const { return slots_; }

  /// The schedule's; for a formula, one that serves where any would.
  Layout layout_of(ir::Value value) const;
  void define(ir::Value value, Register scalar) { registers_[value] = {scalar}; }
  /// Brings the tile to the value's layout first.
  void define(ir::Value value, const Tile& tile);

  Register scalar(ir::Value value) const { return registers_.at(value)[0]; }
  Tile tile(ir::Value value) { return tile(value, layout_of(value)); }
  Tile tile(ir::Value value, const Layout& layout);

  /// One slot of an elementwise op.
  Register compute(const ir::Op& op, Registers operands);
  MaskRegisters mask(const ir::Mask& mask, const Layout& layout);
  Addressing addressing(const ir::Access& access, const Layout& layout);
  /// The lanes by which to rotate a row so that its runs are aligned for `access`, which comes
  /// later. It is a guess where the address is not known yet; any phase gives the right result.
  Register foresee_phase(const ir::Access& access);

 private:
  Tile convert(const Tile& tile, const Layout& layout);
  Register evaluate(ir::Value formula, const Lane& lane);
  /// An i64 formula as a part that a thread's slots mostly share, and a constant.
  Coordinate evaluate_sum(ir::Value formula, const Lane& lane);
  Register compare_indices(const ir::Op& comparison, const Lane& lane);
  Register foresee(ir::Value value, int& fuel);
  /// The element offset of lane 0, leaving out index tiles.
  Register first_offset(const ir::Access& access, const std::function<Register(ir::Value)>& scalar);

  Block& block_;
  ThreadBuilder& builder_;
  const Dataflow& dataflow_;
  const Schedule& schedule_;
  std::vector<Slot> slots_;
  Registers addresses_;
  std::map<ir::Value, Registers> registers_;
};

}  // namespace tilebound::gpu
