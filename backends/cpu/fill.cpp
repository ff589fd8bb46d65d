#include "backends/cpu/nest.h"
#include "backends/cpu/sources.h"
#include "backends/cpu/tiles.h"

namespace tilebound::cpu {
namespace {

void fill_rows(Block& block, const Buffer& buffer, const Box& box, ir::DType dtype,
               const std::function<Lanes(Row&, const Place&)>& open, const std::string& what = {}) {
  const int axis = innermost_axis(buffer.type.shape);
  for_each_row(block, box, axis, [&](const Place& place) {
    Row row(block);
    const Lanes lanes = open(row, place);
    const Path to = row.path(buffer, place);
    const Sweep sweep(block, row, buffer.type.shape, box, axis);
    if (!what.empty()) sweep.note(what);
    sweep.run([&](Chunk& chunk) {
      const Val value = convert(dtype, buffer.type.dtype, lanes.at(chunk), block.isa.hardware);
      row.write(to, to_stored(buffer.type.dtype, value), chunk);
    });
  });
}

/// Fills a part of `buffer` that starts `offset` elements in.
void fill_view(Block& block, Buffer buffer, int64_t offset, ir::Value tile) {
  buffer.offset = offset;
  buffer.type = block.type_of(tile);
  fill(block, buffer, tile, block.whole(buffer.type.shape));
}

}  // namespace

void fill(Block& block, const Buffer& buffer, ir::Value tile, const Box& box) {
  turn_sources(block, tile, innermost_axis(buffer.type.shape));
  fill_rows(
      block, buffer, box, block.type_of(tile).dtype,
      [&](Row& row, const Place& place) { return row.open(tile, place); },
      to_string(buffer.type) + " is buffered");
}

void fill(Block& block, const Buffer& buffer, Val scalar, const Box& box) {
  fill_rows(block, buffer, box, buffer.type.dtype,
            [&](Row&, const Place&) { return Lanes{.uniform = scalar}; });
}

void copy(Block& block, const Buffer& to, const Buffer& from, const Box& box) {
  fill_rows(block, to, box, from.type.dtype,
            [&](Row& row, const Place& place) { return row.open(from, place); });
}

void emit_buffered(Block& block, const ir::Op& op) {
  const ir::Value result = op.result();
  const Buffer buffer = block.allocate(block.type_of(result));
  if (op.kind == ir::OpKind::Concat) {
    const int axis = op.as<ir::Along>().axis;
    fill_view(block, buffer, 0, op.operands[0]);
    fill_view(block, buffer, block.type_of(op.operands[0]).shape[axis] * buffer.strides[axis],
              op.operands[1]);
  } else if (op.kind == ir::OpKind::Reshape && operand_axes(block.schedule.program, op).empty()) {
    Buffer as_operand = buffer;
    as_operand.strides = dense_strides(block.type_of(op.operands[0]).shape);
    fill_view(block, as_operand, 0, op.operands[0]);
  } else {
    fill(block, buffer, result, block.demanded(result));
  }
  block.define(result, buffer);
}

}  // namespace tilebound::cpu
