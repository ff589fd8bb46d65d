#include "backends/gpu/matrix/movers.h"

#include "backends/gpu/matrix/boxes.h"

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using ir::OpKind;

void copy_chunks(const Crew& crew, const Transfer& feed, const Stage& stage) {
  ThreadBuilder& builder = crew.block.builder;
  const Panels& panels = feed.panels;
  Rows rows(crew, feed);
  rows.for_each(panels.columns() / panels.chunk_columns(), 1, [&](Register row, Register chunk) {
    const Register column = builder.binary(OpKind::Mul, chunk, panels.chunk_columns());
    if (!feed.is_tf32) {
      builder.emit(rows.copy_chunk(stage.tile, row, column, column));
      return;
    }
    Instruction store = stage.tile.access_at({row}, {column});
    store.code = Code::Store;
    for (int64_t lane = 0; lane < panels.chunk_columns(); ++lane) {
      const Registers value = builder.load(
          {.operands = {rows.address(row, column)},
           .when = builder.binary(OpKind::Less, builder.i32(lane), rows.lanes_from(row, column)),
           .immediate = panels.bytes_in(lane),
           .tensor = feed.access().tensor},
          DType::F32, 1);
      store.operands.push_back(with_quiet_nans(builder, value)[0]);
    }
    builder.emit(std::move(store));
  });
  hand_over_chunks(crew.block, stage.handover);
}

void store_vectors(const Crew& crew, const Transfer& drain, const Stage& stage, Rows& rows) {
  ThreadBuilder& builder = crew.block.builder;
  const Panels& panels = drain.panels;
  const int64_t length = panels.chunk_columns();
  const int64_t chunks = panels.columns() / length;
  rows.for_each(chunks, crew.block.wave_size % chunks == 0 ? Rows::kStoredRows : 1,
                [&](Register row, Register chunk) {
                  const auto read = [&](Register column) {
                    const Register inside = builder.binary(OpKind::Min, row, panels.rows() - 1);
                    return builder.load(stage.tile.access_at({inside}, {column}), DType::U32,
                                        kChunkBytes / 4);
                  };
                  const Register column = builder.binary(OpKind::Mul, chunk, length);
                  const Register shift = rows.lanes_to_alignment(row);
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
    const Register shift = rows.lanes_to_alignment(row);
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
  if (drain.parted_axis != ir::kNoAxis) rows.keep_part();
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
  hand_over(crew.block, crew.task, drain, stage.handover);
}

}  // namespace tilebound::gpu::matrix
