// A transfer's tile in its tensor, as rows whose lanes are consecutive.
#pragma once

#include "backends/gpu/matrix/pipeline.h"
#include "backends/gpu/values.h"

namespace tilebound::gpu::matrix {

/// The threads of one role.
struct Crew {
  Block& block;
  Values& values;
  const Dataflow& dataflow;
  int threads;
  Register thread;  ///< Its number among them.
  Task task;
};

class Rows {
 public:
  Rows(const Crew& crew, const Transfer& transfer);

  /// Narrows the mask to the columns of a part, in a round that has one.
  void keep_part();

  /// The lanes of the mask in each row.
  const MaskRegisters::Interval& columns() const { return mask_.intervals[access_.vector_axis]; }
  Register has_row(Register row) const;
  Register address(Register row, Register column) const;
  /// The lanes from the start of a row to its first aligned address.
  Register lanes_to_alignment(Register row) const;
  /// The present lanes of the chunk that starts at `column`.
  Register lanes_from(Register row, Register column) const;
  /// The `CopyChunk` of those to `place` in that row of `tile`.
  Instruction copy_chunk(const PanelTile& tile, Register row, Register place,
                         Register column) const;

  /// Shares out `count` places in every row, so that neighbouring threads have neighbouring places.
  /// A thread keeps its places from row to row, and takes `batch` rows at a time, whose
  /// instructions can then overlap. All but the first of those may be past the tile.
  void for_each(int64_t count, int batch, const std::function<void(Register, Register)>& visit);
  /// Inside `for_each`, keeps a store for the end of the batch, since no load is moved ahead of
  /// one.
  void hold(Instruction store) { held_.push_back(std::move(store)); }
  /// Likewise, but for no more than `kStoredRows` stores to the tensor.
  void store(Register row, Register column, Register when, const Registers& values);

  /// More would not fit the registers of a storer.
  static constexpr int kStoredRows = 3;

 private:
  Register widen(Register natural) const;
  /// The lanes of `row` along the other axes, by axis. The first is past the tile if the row is.
  std::map<int, Register> lanes_of(Register row) const;
  Register distance_to(Register row) const;
  void flush();

  const Crew& crew_;
  ThreadBuilder& builder_;
  const Panels& panels_;
  const ir::Access& access_;
  Addressing addressing_;
  MaskRegisters mask_;
  std::vector<Instruction> held_;
};

}  // namespace tilebound::gpu::matrix
