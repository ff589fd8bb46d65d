// Reductions and scans. Where rows run along the folded axis, lanes combine within registers;
// otherwise whole rows combine, in the result's buffer.
#include "backends/cpu/nest.h"
#include "backends/cpu/sources.h"
#include "backends/cpu/tiles.h"
#include "backends/llvm/arithmetic.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::cpu {
namespace {

struct Folder {
  Folder(Block& block, const ir::Op& op)
      : block(block),
        tile(op.operands[0]),
        type(block.type_of(tile)),
        axis(op.as<ir::Fold>().axis),
        combiner(op.as<ir::Fold>().combiner),
        identity(block.code.constant(llvm::element_of(type.dtype),
                                     ir::identity_of(combiner, type.dtype))),
        name(fmt::format("{} by {}", ir::name_of(op.kind), ir::name_of(combiner))) {}

  Val combine(Val a, Val b) const { return llvm::combine(combiner, type.dtype, a, b); }

  Val halve_to(Val vector, int width) const {
    for (int half = vector.width() / 2; half >= width; half /= 2) {
      vector = combine(slice(vector, 0, half), slice(vector, half, half));
    }
    return vector;
  }

  /// The inclusive scan of one vector, in steps that double.
  Val scan(Val vector) const {
    const int width = vector.width();
    for (int distance = 1; distance < width; distance *= 2) {
      std::vector<int> lanes;
      for (int lane = 0; lane < width; ++lane)
        lanes.push_back(lane < distance ? width : lane - distance);
      vector = combine(pick_lanes(vector, splat(identity, width), lanes), vector);
    }
    return vector;
  }

  Val reduce_row(const Place& place, const Box& box, int row_axis) const {
    Row row(block);
    const Lanes& lanes = row.open(tile, place);
    const Sweep sweep(block, row, type.shape, box, row_axis);
    const llvm::Variable interior(splat(identity, sweep.interior_width));
    const llvm::Variable edges(splat(identity, sweep.edge_width));
    sweep.note(name);
    sweep.run([&](Chunk& chunk) {
      const llvm::Variable& total = chunk.is_interior ? interior : edges;
      const Val value =
          chunk.active ? select(chunk.active, lanes.at(chunk), identity) : lanes.at(chunk);
      total.set(combine(total.get(), value));
    });
    return halve_to(combine(halve_to(interior.get(), sweep.edge_width), edges.get()), 1);
  }

  void scan_row(const Buffer& result, const Place& place, const Box& box) const {
    Row row(block);
    const Lanes& lanes = row.open(tile, place);
    const Path to = row.path(result, place);
    Sweep sweep(block, row, type.shape, box, axis);
    sweep.fix_width(sweep.edge_width);
    const llvm::Variable total(identity);
    sweep.note(name);
    sweep.run([&](Chunk& chunk) {
      const Val partial = scan(lanes.vector_at(chunk));
      row.write(to, to_stored(type.dtype, combine(total.get(), partial)), chunk);
      total.set(combine(total.get(), extract(partial, chunk.width - 1)));
    });
  }

  /// Sets each lane of `to` to that of `from`, combined with the tile's.
  void accumulate(const Buffer& to, const Buffer& from, const Box& box, int row_axis) const {
    for_each_row(block, box, row_axis, [&](const Place& place) {
      Row row(block);
      const Lanes& lanes = row.open(tile, place);
      const Lanes& before = row.open(from, place);
      const Path path = row.path(to, place);
      const Sweep sweep(block, row, type.shape, box, row_axis);
      sweep.note(name);
      sweep.run([&](Chunk& chunk) {
        row.write(path, to_stored(type.dtype, combine(before.at(chunk), lanes.at(chunk))), chunk);
      });
    });
  }

  Block& block;
  ir::Value tile;
  ir::Type type;
  int axis;
  ir::OpKind combiner;
  Val identity;
  std::string name;
};

}  // namespace

void emit_reduce(Block& block, const ir::Op& op) {
  const Folder folder(block, op);
  const Box box = block.box(folder.type.shape, block.schedule.demands.of_reduced(op));
  const int row_axis = best_axis(block, folder.tile);
  turn_sources(block, folder.tile, row_axis);
  if (folder.type.rank() == 1) {
    const llvm::Variable total(folder.identity);
    for_each_row(block, box, row_axis,
                 [&](const Place& place) { total.set(folder.reduce_row(place, box, row_axis)); });
    return block.define(op.result(), total.get());
  }

  const Buffer result = block.allocate(block.type_of(op.result()));
  Buffer repeated = result;  // The result, seen with the operand's shape.
  repeated.type = folder.type;
  repeated.strides.insert(repeated.strides.begin() + folder.axis, 0);
  if (row_axis == folder.axis) {
    for_each_row(block, box, row_axis, [&](const Place& place) {
      const Val total = to_stored(folder.type.dtype, folder.reduce_row(place, box, row_axis));
      block.code.store(Row(block).path(repeated, place).start, total);
    });
  } else {
    fill(block, result, folder.identity, block.demanded(op.result()));
    folder.accumulate(repeated, repeated, box, row_axis);
  }
  block.define(op.result(), result);
}

void emit_scan(Block& block, const ir::Op& op) {
  const Folder folder(block, op);
  const Buffer result = block.allocate(folder.type);
  const int row_axis = innermost_axis(folder.type.shape);
  Box box = block.demanded(op.result());
  Span& along = box[folder.axis];
  along.first = block.code.integer(0);
  turn_sources(block, folder.tile, row_axis);
  if (row_axis == folder.axis) {
    for_each_row(block, box, row_axis,
                 [&](const Place& place) { folder.scan_row(result, place, box); });
  } else {
    const Val end = std::exchange(along.end, block.code.integer(1));
    fill(block, result, folder.tile, box);
    Buffer previous = result;
    previous.offset = -result.strides[folder.axis];
    along = {block.code.integer(1), end};
    folder.accumulate(result, previous, box, row_axis);
  }
  block.define(op.result(), result);
}

}  // namespace tilebound::cpu
