#include "backends/gpu/matrix/movers.h"

#include <algorithm>
#include <numeric>

#include "backends/gpu/matrix/accumulation.h"
#include "backends/gpu/matrix/boxes.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using ir::OpKind;

/// More would not fit the registers of a storer.
constexpr int kStoredRows = 3;

/// A transfer's tile in its tensor, as rows whose lanes are consecutive.
class Rows {
 public:
  Rows(const Crew& crew, const Transfer& transfer)
      : crew_(crew),
        builder_(crew.block.builder),
        panels_(transfer.panels),
        tensor_(transfer.access().tensor),
        addressing_(crew.values.addressing(transfer.access(), {panels_.type.shape})),
        mask_(crew.values.mask(transfer.access().mask, {panels_.type.shape})) {}

  /// Narrows the mask to the columns of a part, in a round that has one.
  void keep_part(int axis) {
    const Task& task = crew_.task;
    const Register after = builder_.binary(OpKind::Add, task.first_column, kPartColumns);
    auto& [first, end, multiple] = mask_.intervals[axis];
    first = builder_.select(task.is_part, builder_.binary(OpKind::Max, first, task.first_column),
                            first);
    end = builder_.select(task.is_part, builder_.binary(OpKind::Min, end, after), end);
    multiple = std::gcd(multiple, kPartColumns);
  }

  /// The lanes of the mask in each row.
  const MaskRegisters::Interval& columns() const { return mask_.intervals[panels_.inner_axis]; }

  Register has_row(Register row) const {
    const MaskRegisters::Interval& rows = mask_.intervals[1 - panels_.inner_axis];
    return builder_.both(mask_.guard,
                         builder_.both(builder_.binary(OpKind::LessEqual, rows.first, row),
                                       builder_.binary(OpKind::Less, row, rows.end)));
  }

  Register address(Register row, Register column) const {
    const Register start =
        builder_.binary(OpKind::FloorDiv, builder_.add(addressing_.base, distance_to(row)),
                        ir::is_packed(panels_.type.dtype) ? 2 : 1);
    return builder_.add(start, widen(panels_.bytes_in(builder_, column)));
  }

  /// Only inside `for_each`. Stores are held back, since no load is moved ahead of one.
  void store(Register row, Register column, Register when, const Registers& values) {
    Instruction store{.code = Code::Store,
                      .operands = {address(row, column)},
                      .when = builder_.both(has_row(row), when),
                      .tensor = tensor_};
    store.operands.insert(store.operands.end(), values.begin(), values.end());
    held_.push_back(std::move(store));
    if (std::ssize(held_) == kStoredRows) flush();
  }

  /// Shares out `count` places in every row, so that neighbouring threads have neighbouring places.
  /// A thread keeps its places from row to row, and takes `batch` rows at a time, whose
  /// instructions can then overlap. All but the first of those may be past the tile.
  void for_each(int64_t count, int batch, const std::function<void(Register, Register)>& visit) {
    const int64_t abreast = std::gcd(count, crew_.block.wave_size);
    const Register place = builder_.binary(OpKind::Mod, crew_.thread, abreast);
    const Registers next =
        builder_.copy({builder_.binary(OpKind::FloorDiv, crew_.thread, abreast)});
    builder_.loop([&] {
      const Register unchecked = builder_.copy(next)[0];
      builder_.leave_if(builder_.binary(OpKind::LessEqual, builder_.i32(panels_.rows()), unchecked),
                        Code::Break);
      const Register row = builder_.bounded(builder_.copy(next)[0], 0, panels_.rows() - 1);
      const int64_t stride = crew_.threads / abreast;
      builder_.assign(next, {builder_.binary(OpKind::Add, row, batch * stride)});
      for (int64_t k = 0; k < batch; ++k) {
        for (int64_t first = 0; first < count; first += abreast) {
          visit(builder_.binary(OpKind::Add, row, k * stride),
                builder_.binary(OpKind::Add, place, first));
        }
      }
      flush();
    });
  }

 private:
  /// No row or column that is reached is negative, and zeros cost less to extend than a sign.
  Register widen(Register natural) const {
    return builder_.cast(builder_.cast(natural, DType::U32), DType::I64);
  }

  /// The rows of a batch share the first one's product.
  Register distance_to(Register row) const {
    const Origin sum = builder_.origin_of(row);
    if (sum.code == Code::Compute && sum.operation == OpKind::Add &&
        builder_.constant_of(sum.second)) {
      return builder_.add(distance_to(sum.first), distance_to(sum.second));
    }
    return builder_.binary(OpKind::Mul, widen(row), addressing_.steps[1 - panels_.inner_axis]);
  }

  void flush() {
    for (Instruction& store : std::exchange(held_, {})) builder_.emit(std::move(store));
  }

  const Crew& crew_;
  ThreadBuilder& builder_;
  const Panels& panels_;
  int tensor_;
  Addressing addressing_;
  MaskRegisters mask_;
  std::vector<Instruction> held_;
};

void copy_chunks(const Crew& crew, const Transfer& feed, const Stage& stage) {
  ThreadBuilder& builder = crew.block.builder;
  const Panels& panels = feed.panels;
  Rows rows(crew, feed);
  rows.for_each(panels.columns() / panels.chunk_columns(), 1, [&](Register row, Register chunk) {
    const Register column = builder.binary(OpKind::Mul, chunk, panels.chunk_columns());
    Register lanes = builder.binary(OpKind::Max, builder.sub(rows.columns().end, column), 0);
    lanes = builder.binary(OpKind::Min, lanes, panels.chunk_columns());
    const Register is_present = builder.both(
        rows.has_row(row), builder.binary(OpKind::LessEqual, rows.columns().first, column));
    Instruction copy = stage.tile.access_at({row}, {column});
    if (feed.is_tf32) {
      copy.code = Code::Store;
      for (int64_t lane = 0; lane < panels.chunk_columns(); ++lane) {
        const Register has_lane = builder.binary(OpKind::Less, builder.i32(lane), lanes);
        const Registers value = builder.load({.operands = {rows.address(row, column)},
                                              .when = builder.both(is_present, has_lane),
                                              .immediate = panels.bytes_in(lane),
                                              .tensor = feed.access().tensor},
                                             DType::F32, 1);
        copy.operands.push_back(with_quiet_nans(builder, value)[0]);
      }
      builder.emit(std::move(copy));
      return;
    }
    copy.code = Code::CopyChunk;
    copy.tensor = feed.access().tensor;
    copy.operands.push_back(rows.address(row, column));
    copy.operands.push_back(
        builder.select(is_present, panels.bytes_in(builder, lanes), builder.i32(0)));
    builder.emit(std::move(copy));
  });
  builder.emit({.code = Code::HoldForChunks, .operands = {stage.handover}});
  arrive_as_wave(crew.block, stage.handover);
}

/// The lanes from the start of a row to its first aligned address.
Register lanes_to_alignment(ThreadBuilder& builder, const Rows& rows, const Transfer& drain,
                            Register row) {
  if (drain.access().align >= kChunkBytes) return builder.i32(0);
  const Register start = builder.cast(rows.address(row, builder.i32(0)), DType::I32);
  const Register bytes =
      builder.binary(OpKind::Mod, builder.sub(builder.i32(0), start), kChunkBytes);
  return builder.binary(OpKind::FloorDiv, bytes, drain.panels.element_bytes());
}

void store_vectors(const Crew& crew, const Transfer& drain, const Stage& stage, Rows& rows) {
  ThreadBuilder& builder = crew.block.builder;
  const Panels& panels = drain.panels;
  const int64_t length = panels.chunk_columns();
  const int64_t chunks = panels.columns() / length;
  rows.for_each(chunks, crew.block.wave_size % chunks == 0 ? kStoredRows : 1,
                [&](Register row, Register chunk) {
                  const auto read = [&](Register column) {
                    const Register inside = builder.binary(OpKind::Min, row, panels.rows() - 1);
                    return builder.load(stage.tile.access_at({inside}, {column}), DType::U32,
                                        kChunkBytes / 4);
                  };
                  const Register column = builder.binary(OpKind::Mul, chunk, length);
                  const Register shift = lanes_to_alignment(builder, rows, drain, row);
                  Registers words = read(column);
                  if (drain.access().align < kChunkBytes) {
                    const Register next = builder.binary(OpKind::Add, column, length);
                    const Registers more =
                        read(builder.binary(OpKind::Min, next, panels.columns() - length));
                    words.insert(words.end(), more.begin(), more.end());
                    words = drop_bytes(builder, words,
                                       builder.binary(OpKind::Mul, shift, panels.element_bytes()),
                                       panels.element_bytes());
                  }
                  const Register first = builder.add(column, shift);
                  const Register is_whole =
                      builder.both(starts_from(builder, {first}, rows.columns().first),
                                   ends_by(builder, {first}, length, rows.columns().end));
                  rows.store(row, first, is_whole, words);
                });
}

void store_ends(const Crew& crew, const Transfer& drain, const Stage& stage, Rows& rows) {
  ThreadBuilder& builder = crew.block.builder;
  const int64_t length = drain.panels.chunk_columns();
  const Register first = rows.columns().first;
  const Register end = rows.columns().end;
  rows.for_each(length, 1, [&](Register row, Register place) {
    const auto store = [&](Register from, Register until) {
      const Register column = builder.add(from, place);
      Instruction load = stage.tile.access_at({row}, {column});
      load.when = builder.binary(OpKind::Less, column, until);
      rows.store(row, column, load.when, builder.load(load, drain.panels.type.dtype, 1));
    };
    // The vectors cover the lanes from `low` to `high`, if that is greater.
    const Register shift = lanes_to_alignment(builder, rows, drain, row);
    const Register low =
        builder.add(first, builder.binary(OpKind::Mod, builder.sub(shift, first), length));
    const Register high =
        builder.sub(end, builder.binary(OpKind::Mod, builder.sub(end, shift), length));
    store(first, builder.binary(OpKind::Min, low, end));
    store(builder.binary(OpKind::Max, low, high), end);
  });
}

}  // namespace

Registers with_quiet_nans(ThreadBuilder& builder, Registers values) {
  const Register quiet = builder.constant(DType::F32, INT32_MAX);
  for (Register& value : values) {
    value = builder.select(builder.binary(OpKind::Equal, value, value), value, quiet);
  }
  return values;
}

void fill_stage(const Crew& crew, const Transfer& feed, const Stage& stage, Register fills) {
  crew.block.builder.branch(
      uses_engine(crew.block, crew.values, crew.dataflow, feed),
      [&] { copy_boxes(crew, feed, stage, fills); }, [&] { copy_chunks(crew, feed, stage); });
}

void empty_stage(const Crew& crew, const Transfer& drain, const Stage& stage) {
  Rows rows(crew, drain);
  if (drain.parted_axis != ir::kNoAxis) rows.keep_part(drain.parted_axis);
  store_vectors(crew, drain, stage, rows);
  const int64_t length = drain.panels.chunk_columns();
  if (drain.access().align < kChunkBytes) {
    store_ends(crew, drain, stage, rows);
  } else if (rows.columns().multiple % length != 0) {
    ThreadBuilder& builder = crew.block.builder;
    const Register sides = builder.binary(OpKind::Or, rows.columns().first, rows.columns().end);
    builder.branch(builder.binary(OpKind::NotEqual, builder.binary(OpKind::Mod, sides, length), 0),
                   [&] { store_ends(crew, drain, stage, rows); });
  }
  hand_over(crew.block, drain, stage.handover);
}

}  // namespace tilebound::gpu::matrix
