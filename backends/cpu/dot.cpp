// Products of matrices.
//
// Both operands are packed into the arena in the result's dtype, which also settles their edges and
// strides. The result is then computed a *patch* at a time: a few rows by a few vectors, held in
// registers along the whole contracted axis, so that each load feeds several multiply-adds.
#include <algorithm>

#include "backends/cpu/lookahead.h"
#include "backends/cpu/tiles.h"

namespace tilebound::cpu {
namespace {

constexpr int kPatchRows = 6;

/// A pitch that is an odd number of cache lines spreads a column over all the sets of the cache.
Buffer pack(Block& block, ir::Value tile, ir::DType dtype, const Box& box) {
  const ir::Shape& shape = block.type_of(tile).shape;
  const int64_t line = kCacheLine / ir::bytes_of(dtype);
  const int64_t pitch = shape[1] < line ? shape[1] : ((shape[1] + line - 1) / line | 1) * line;
  const Buffer buffer = block.allocate({dtype, shape}, {shape[0], pitch});
  fill(block, buffer, tile, box);
  return buffer;
}

struct Multiplier {
  Val address(const Buffer& matrix, Val row, Val column) const {
    return block.address(matrix, row * matrix.strides[0] + column);
  }

  /// Rows from `row_end` on repeat the one before it: they compute and store the same values.
  void patch(Val top, int height, Val row_end, Val left) const {
    llvm::Function& code = block.code;
    std::vector<Val> rows;
    std::vector<llvm::Variable> sums;
    for (int r = 0; r < height; ++r) {
      rows.push_back(row_end ? lesser(top + r, row_end - 1) : top + r);
      for (int v = 0; v < vectors; ++v) {
        sums.emplace_back(code.load(address(c, rows[r], left + v * lanes), element, lanes));
      }
    }
    const int64_t depth = a.type.shape[1];
    const int unroll = depth % 4 == 0 ? 4 : 1;
    code.count(code.integer(0), code.integer(depth), unroll, [&](Val k) {
      for (int u = 0; u < unroll; ++u) add_outer_product(sums, rows, k + u, left);
    });
    for (int r = 0; r < height; ++r) {
      for (int v = 0; v < vectors; ++v)
        store(rows[r], left + v * lanes, sums[r * vectors + v].get());
    }
  }

  void add_outer_product(const std::vector<llvm::Variable>& sums, const std::vector<Val>& rows,
                         Val k, Val left) const {
    std::vector<Val> across;
    for (int v = 0; v < vectors; ++v) {
      across.push_back(block.code.load(address(b, k, left + v * lanes), element, lanes));
    }
    auto sum = sums.begin();
    for (const Val row : rows) {
      const Val factor = splat(block.code.load(address(a, row, k), element), lanes);
      for (const Val vector : across) {
        sum->set(is_float(element) ? multiply_add(factor, vector, sum->get())
                                   : factor * vector + sum->get());
        ++sum;
      }
    }
  }

  void store(Val row, Val column, Val sum) const {
    const Val to = address(c, row, column);
    if (const int64_t columns = c.type.shape[1]; columns % (int64_t{lanes} * vectors) != 0) {
      const Val is_inside =
          block.code.ramp(Element::I32, lanes) < cast(-column + columns, Element::I32);
      sum = select(is_inside, sum, block.code.load(to, element, lanes));
    }
    block.code.store(to, sum);
  }

  Block& block;
  Buffer a;
  Buffer b;
  Buffer c;
  Element element;
  int lanes;
  int vectors;
};

}  // namespace

void emit_dot(Block& block, const ir::Op& op) {
  llvm::Function& code = block.code;
  const ir::Type& type = block.type_of(op.result());
  const Box box = block.demanded(op.result());
  const Span rows = box[0];
  const Span columns = box[1];
  const Span depth = block.whole(block.type_of(op.operands[0]).shape)[1];
  const Buffer a = pack(block, op.operands[0], type.dtype, {rows, depth});
  const Buffer b = pack(block, op.operands[1], type.dtype, {depth, columns});

  const ir::Value addend = op.operands[2];
  const bool is_in_place =
      block.buffer_of(addend) != nullptr && block.last_use(addend) == block.step;
  const Buffer c = is_in_place ? *block.buffer_of(addend) : block.allocate(type);
  if (!is_in_place) fill(block, c, addend, box);

  // Beside the sums, registers are needed for a row of `b` and a lane of `a`.
  const int lanes = block.isa.vector_bytes / ir::bytes_of(type.dtype);
  int vectors = (block.isa.registers - 1) / (kPatchRows + 1);
  while (vectors > 1 && lanes * vectors / 2 >= type.shape[1]) vectors /= 2;
  const int64_t width = int64_t{lanes} * vectors;
  const Multiplier multiplier{block, a, b, c, llvm::element_of(type.dtype), lanes, vectors};
  block.note(fmt::format("dot: patches of {} x {} in registers", kPatchRows, width));

  const Lookahead lookahead(block, {op.operands[0], op.operands[1]});
  const int64_t patches =
      std::max<int64_t>(type.shape[0] / kPatchRows * (type.shape[1] / width), 1);
  const llvm::Variable patches_done(code.integer(0));
  const int leftover_rows = std::max(static_cast<int>(type.shape[0] % kPatchRows), 2);
  const Val whole_end = rows.end - greater(rows.end - rows.first, 0) % kPatchRows;
  code.count(columns.first & -width, columns.end, width, [&](Val left) {
    code.count(rows.first, whole_end, kPatchRows, [&](Val top) {
      lookahead.prefetch_part(patches_done.get(), patches);
      patches_done.set(patches_done.get() + 1);
      multiplier.patch(top, kPatchRows, {}, left);
    });
    code.count(whole_end, rows.end, leftover_rows,
               [&](Val top) { multiplier.patch(top, leftover_rows, rows.end, left); });
  });
  block.define(op.result(), c);
}

}  // namespace tilebound::cpu
