#include "backends/gpu/matrix/refill.h"

#include <algorithm>

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;

/// The last chunk of each rotated row, which has both of that row's ends.
void copy_ends(const Crew& crew, const Transfer& refill, const Stage& stage, Rows& rows) {
  constexpr int kLoadsInFlight = 6;
  ThreadBuilder& builder = crew.block.builder;
  const Panels& panels = refill.panels;
  const int64_t length = panels.chunk_columns();
  rows.for_each(length, kLoadsInFlight, [&](Register row, Register place) {
    const Register lane = builder.add(place, rows.lanes_to_alignment(row));
    const Register column =
        builder.select(builder.binary(OpKind::Less, lane, length),
                       builder.binary(OpKind::Add, lane, panels.columns() - length),
                       builder.binary(OpKind::Sub, lane, length));
    Instruction store = stage.tile.access_at({row}, {place, panels.columns() - length});
    store.code = Code::Store;
    store.when = builder.binary(OpKind::Less, row, panels.rows());
    store.operands.push_back(builder.load(
        {.operands = {rows.address(row, column)},
         .when = builder.both(rows.has_row(row),
                              builder.binary(OpKind::Less, column, rows.columns().end)),
         .tensor = refill.access().tensor},
        panels.type.dtype, 1)[0]);
    rows.hold(std::move(store));
  });
}

/// A lane's place moves with its panel, so the slots of most panels share their addresses.
Instruction rotated_access(ThreadBuilder& builder, const PanelTile& tile, Coordinate row,
                           Coordinate column, Register rotation) {
  const Panels& panels = tile.panels();
  const int64_t skipped = std::max<int64_t>(column.fixed / panels.panel_columns() - 1, 0);
  Register place = builder.binary(OpKind::Add, builder.sub(column.varying, rotation),
                                  column.fixed - skipped * panels.panel_columns());
  if (column.fixed < panels.chunk_columns()) {
    place = builder.select(builder.binary(OpKind::Less, place, 0),
                           builder.binary(OpKind::Add, place, panels.columns()), place);
  }
  Instruction access = tile.access_at(row, {place});
  access.immediate += skipped * panels.panel_bytes();
  return access;
}

}  // namespace

void refill_stage(const Crew& crew, const Transfer& refill, const Stage& stage) {
  ThreadBuilder& builder = crew.block.builder;
  const Panels& panels = refill.panels;
  const bool rotates = refill.access().align < kChunkBytes;
  const int64_t chunks = panels.columns() / panels.chunk_columns();
  Rows rows(crew, refill);
  rows.for_each(chunks, 1, [&](Register row, Register chunk) {
    const Register place = builder.binary(OpKind::Mul, chunk, panels.chunk_columns());
    Instruction copy =
        rows.copy_chunk(stage.tile, row, place, builder.add(place, rows.lanes_to_alignment(row)));
    if (rotates) copy.when = builder.binary(OpKind::Less, chunk, chunks - 1);
    builder.emit(std::move(copy));
  });
  if (rotates) copy_ends(crew, refill, stage, rows);
  hand_over_chunks(crew.block, stage.handover);
}

Tile read_refill(const Crew& crew, const Transfer& refill, const Stage& stage,
                 const Layout& layout) {
  ThreadBuilder& builder = crew.block.builder;
  Tile tile{layout};
  if (refill.access().align >= kChunkBytes) {
    tile = stage.tile.read(tile.layout);
  } else {
    const Rows rows(crew, refill);
    const Lanes lanes(crew.block, tile.layout);
    const int inner = refill.panels.inner_axis;
    for (size_t slot = 0; slot < lanes.slots().size(); ++slot) {
      const Lane lane = lanes.lane(slot);
      const Register rotation = rows.lanes_to_alignment(crew.block.value_of(lane[1 - inner]));
      Instruction load =
          rotated_access(builder, stage.tile, lane[1 - inner], lane[inner], rotation);
      load.when = lanes.exists(slot);
      tile.slots.push_back(builder.load(std::move(load), refill.panels.type.dtype, 1)[0]);
    }
  }
  builder.emit({.code = Code::Barrier, .scope = Scope::Wave});
  return tile;
}

}  // namespace tilebound::gpu::matrix
