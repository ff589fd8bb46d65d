// What the schedule and the lowering ask about the values of a program.
#pragma once

#include <optional>
#include <vector>

#include "runtime/ir/program.h"

namespace tilebound::gpu {

class Dataflow {
 public:
  explicit Dataflow(const ir::Program& program);

  const ir::Program& program() const { return program_; }
  const ir::Shape& shape_of(ir::Value value) const { return program_.type_of(value).shape; }
  ir::DType dtype_of(ir::Value value) const { return program_.type_of(value).dtype; }
  /// The op that gives `value` as a result or as an argument of its region; null at the top level.
  const ir::Op* definition(ir::Value value) const { return facts_[value.id].definition; }

  /// A tile that is a short formula of scalars and lane numbers. It has no layout: each use
  /// computes the lanes that it needs.
  bool is_formula(ir::Value value) const { return facts_[value.id].formula_size > 0; }
  /// A tile that threads hold in their slots.
  bool is_held(ir::Value value) const { return !shape_of(value).empty() && !is_formula(value); }
  bool is_used(ir::Value value) const { return facts_[value.id].is_used; }
  /// Every use rounds it, or a product with it, to a float of 16 bits or fewer.
  bool is_only_narrowed(ir::Value value) const { return facts_[value.id].is_only_narrowed; }
  /// It is certainly an `Index`, and so has not wrapped round in any lane that counts.
  bool is_index(ir::Value value) const { return facts_[value.id].is_index; }
  /// Every use adds 1 to it, and that sum `is_only_narrowed`.
  bool is_only_incremented(ir::Value value) const { return facts_[value.id].is_only_incremented; }
  /// If `op` adds 1 to a value, that value.
  ir::Value incremented_by(const ir::Op& op) const;
  /// The bits of a constant, or of a tile of one.
  std::optional<ir::Bits> constant_of(ir::Value value) const;
  /// Bit `k` is set if it depends on coordinate `k` of its block loop.
  unsigned coordinates_of(ir::Value value) const { return facts_[value.id].coordinates; }
  /// No block loop writes the tensor, under this name or another.
  bool is_read_only(int tensor) const;

 private:
  struct Fact {
    const ir::Op* definition = nullptr;
    int formula_size = 0;
    unsigned coordinates = 0;
    bool is_used = false;
    bool is_index = false;
    bool is_only_narrowed = true;
    bool is_only_incremented = true;
  };

  void visit(const ir::Op& op);
  void find_narrowed(const ir::Region& region);
  int formula_size(const ir::Op& op) const;

  const ir::Program& program_;
  std::vector<Fact> facts_;
  std::vector<bool> is_written_;  ///< By storage.
};

}  // namespace tilebound::gpu
