#include "backends/gpu/matrix/panel_tile.h"

#include <algorithm>
#include <numeric>

namespace tilebound::gpu::matrix {
namespace {

using ir::OpKind;

constexpr int kWordBytes = 4;
constexpr int kLongestRowBytes = 128;
constexpr int kSwizzleRows = 8;

/// Whether a wave holds words of `2^word_bits` lanes along `axis`, four abreast and eight deep.
bool has_matrix_lanes(const Layout& layout, int axis, int word_bits) {
  const std::vector<LaneBit> wave = {
      {axis, word_bits}, {axis, word_bits + 1}, {1 - axis, 0}, {1 - axis, 1}, {1 - axis, 2}};
  return std::equal(wave.begin(), wave.end(), layout.threads.begin()) &&
         layout.run(axis) == 1 << word_bits;
}

/// Up to two lane bits that lead from one 8 x 8 matrix to another in the same thread. They take the
/// axes in turn, which puts the words in the order in which a product wants them.
std::vector<LaneBit> matrix_bits(const Layout& layout, int word_axis, int word_bits) {
  std::vector<LaneBit> bits;
  for (const int axis : {0, 1, 0, 1}) {
    LaneBit next{axis, axis == word_axis ? word_bits : 0};
    while (std::ranges::count(layout.threads, next) + std::ranges::count(bits, next) != 0) {
      ++next.bit;
    }
    if (bits.size() < 2 && layout.shape[axis] % (int64_t{2} << next.bit) == 0) bits.push_back(next);
  }
  return bits;
}

bool has_surplus(const Layout& layout) {
  return std::ranges::any_of(layout.threads, [&](LaneBit each) {
    return each.axis != ir::kNoAxis && layout.shape[each.axis] % (int64_t{2} << each.bit) != 0;
  });
}

}  // namespace

bool Panels::can_hold(const ir::Type& type, int inner_axis) {
  if (type.rank() != 2 || inner_axis == ir::kNoAxis) return false;
  return type.shape[inner_axis] * ir::bits_of(type.dtype) % (8 * kProductBytes) == 0 &&
         type.shape[1 - inner_axis] % kSwizzleRows == 0;
}

Register Panels::bytes_in(ThreadBuilder& builder, Register lanes) const {
  return ir::is_packed(type.dtype) ? builder.binary(OpKind::FloorDiv, lanes, 2)
                                   : builder.binary(OpKind::Mul, lanes, element_bytes());
}

int Panels::row_bytes() const {
  return static_cast<int>(std::gcd(bytes_in(columns()), kLongestRowBytes));
}

int64_t Panels::aligned_bytes() const {
  return (bytes() + kMatrixAlignment - 1) / kMatrixAlignment * kMatrixAlignment;
}

int64_t Panels::plain_offset(int64_t row, int64_t column) const {
  const int64_t byte = bytes_in(column);
  return byte / row_bytes() * panel_bytes() + row * row_bytes() + byte % row_bytes();
}

PanelTile PanelTile::transposed() const {
  const auto& [dtype, shape] = panels_.type;
  return {*block_, {{dtype, {shape[1], shape[0]}}, 1 - panels_.inner_axis}, address_};
}

Register PanelTile::plain_offset(Register row, Register column) const {
  ThreadBuilder& builder = block_->builder;
  const int row_bytes = panels_.row_bytes();
  const Register byte = panels_.bytes_in(builder, column);
  const Register panel = builder.binary(OpKind::FloorDiv, byte, row_bytes);
  return builder.add(builder.add(builder.binary(OpKind::Mul, panel, panels_.panel_bytes()),
                                 builder.binary(OpKind::Mod, byte, row_bytes)),
                     builder.binary(OpKind::Mul, row, row_bytes));
}

// The swizzle is linear over GF(2), so the two parts of a lane are swizzled apart. Only the fixed
// part's place within eight rows takes an instruction, and slots have few distinct ones.
Instruction PanelTile::access_at(Coordinate row, Coordinate column) const {
  ThreadBuilder& builder = block_->builder;
  const int row_bytes = panels_.row_bytes();
  const Register plain = plain_offset(row.varying, column.varying);
  const Register flips = builder.binary(OpKind::And, builder.binary(OpKind::ShiftRight, plain, 3),
                                        row_bytes - kChunkBytes);
  const int64_t fixed = panels_.plain_offset(row.fixed, column.fixed);
  const int64_t near = fixed % (int64_t{kSwizzleRows} * row_bytes);
  const Register offset = builder.binary(OpKind::Xor, builder.binary(OpKind::Xor, plain, flips),
                                         swizzled(near, row_bytes));
  return {.operands = {builder.add(address_, offset)},
          .immediate = fixed - near,
          .space = Space::Shared};
}

Instruction PanelTile::access_at(const Lane& lane, const Position& corner) const {
  const auto moved = [&](int axis) {
    return Coordinate{lane[axis].varying, lane[axis].fixed + corner[axis]};
  };
  return access_at(moved(1 - panels_.inner_axis), moved(panels_.inner_axis));
}

Register PanelTile::address_from(int axis, Register first) const {
  const Register zero = block_->builder.i32(0);
  return block_->builder.add(
      address_, axis == panels_.inner_axis ? plain_offset(zero, first) : plain_offset(first, zero));
}

SharedOperand PanelTile::operand_at(const Position& corner, int k_axis) const {
  const int inner = panels_.inner_axis;
  return {.offset = static_cast<int>(panels_.plain_offset(corner[1 - inner], corner[inner])),
          .row_bytes = panels_.row_bytes(),
          .panel_bytes = static_cast<int>(panels_.panel_bytes()),
          .has_rows_along_k = inner == k_axis};
}

std::vector<std::vector<size_t>> PanelTile::runs_of(const Lanes& lanes) const {
  const int64_t run = std::min(lanes.layout().run(panels_.inner_axis), panels_.chunk_columns());
  return lanes.slots().runs(panels_.inner_axis, panels_.bytes_in(run) < kWordBytes ? 1 : run);
}

void PanelTile::write(const Tile& tile, int64_t first) const {
  ThreadBuilder& builder = block_->builder;
  const Lanes lanes(*block_, tile.layout);
  const int inner = panels_.inner_axis;
  const Register is_writer = block_->is_first_among(tile.layout.replica_mask());
  for (const std::vector<size_t>& run : runs_of(lanes)) {
    Lane lane = lanes.lane(run[0]);
    Register when = builder.both(is_writer, lanes.exists(run[0]));
    if (tile.layout.shape[inner] > panels_.columns()) {
      when = builder.both(when, enter_part(builder, lane[inner], first, panels_.columns()));
    }
    Instruction store = access_at(lane, {0, 0});
    store.code = Code::Store;
    store.when = when;
    for (const Register word : builder.pack(pick(tile.slots, run))) store.operands.push_back(word);
    builder.emit(std::move(store));
  }
}

Tile PanelTile::read(const Layout& layout, const Position& corner) const {
  if (std::optional<Tile> tile = read_matrices(layout, corner)) return std::move(*tile);
  ThreadBuilder& builder = block_->builder;
  const ir::DType dtype = panels_.type.dtype;
  const Lanes lanes(*block_, layout);
  Tile tile{layout, Registers(lanes.slots().size())};
  for (const std::vector<size_t>& run : runs_of(lanes)) {
    Instruction load = access_at(lanes.lane(run[0]), corner);
    load.when = lanes.exists(run[0]);
    if (run.size() == 1 && ir::is_packed(dtype)) {
      const Register byte = builder.cast(builder.load(load, ir::DType::U8, 1)[0], ir::DType::U32);
      const Register column = block_->value_of(lanes.lane(run[0])[panels_.inner_axis]);
      const Register is_low =
          builder.binary(OpKind::Equal, builder.binary(OpKind::And, column, 1), 0);
      tile.slots[run[0]] = builder.select(is_low, builder.pure(Code::Unpack, dtype, 0, {byte}),
                                          builder.pure(Code::Unpack, dtype, 1, {byte}));
      continue;
    }
    const Registers values = builder.unpack(builder.load(load, dtype, run.size()), dtype);
    for (size_t k = 0; k < run.size(); ++k) tile.slots[run[k]] = values[k];
  }
  return tile;
}

std::vector<PanelTile::Matrices> PanelTile::matrices_of(const Layout& layout,
                                                        const Position& corner) const {
  const int bytes = panels_.element_bytes();
  if (bytes > kWordBytes || ir::is_packed(panels_.type.dtype) || has_surplus(layout)) return {};
  const int outer = 1 - panels_.inner_axis;
  const int word_bits = bits_for(kWordBytes / bytes);
  const bool transposes = bytes == 2 && has_matrix_lanes(layout, outer, word_bits);
  const int word_axis = transposes ? outer : panels_.inner_axis;
  const std::vector<LaneBit> bits = matrix_bits(layout, word_axis, word_bits);
  if (!has_matrix_lanes(layout, word_axis, word_bits) || bits.empty()) return {};

  // The layout in which each thread has the first lanes of the rows that it names.
  Layout naming = layout;
  for (int bit = 0; bit < 3; ++bit) naming.threads[bit] = {outer, bit};
  naming.threads[3] = bits[0];
  naming.threads[4] = bits.size() > 1 ? bits[1] : LaneBit{};
  Lane named = Lanes(*block_, naming).lane(0);

  const Slots slots(layout);
  std::vector<bool> is_covered(slots.size());
  std::vector<Matrices> all;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (is_covered[slot]) continue;
    const Position first = slots.position(slot);
    for (const int axis : {0, 1}) named[axis].fixed = first[axis];
    Matrices& matrices = all.emplace_back(Matrices{access_at(named, corner)});
    matrices.access.transposes = transposes;
    for (size_t word = 0; word < size_t{1} << bits.size(); ++word) {
      Position position = first;
      for (size_t k = 0; k < bits.size(); ++k) {
        position[bits[k].axis] |= static_cast<int64_t>(word >> k & 1) << bits[k].bit;
      }
      std::vector<size_t>& run = matrices.words.emplace_back();
      for (int lane = 0; lane < 1 << word_bits; ++lane, ++position[word_axis]) {
        run.push_back(slots.find(position).value_or(0));
        is_covered[run.back()] = true;
      }
    }
  }
  return all;
}

std::optional<Tile> PanelTile::read_matrices(const Layout& layout, const Position& corner) const {
  std::vector<Matrices> all = matrices_of(layout, corner);
  if (all.empty()) return std::nullopt;
  ThreadBuilder& builder = block_->builder;
  const ir::DType dtype = panels_.type.dtype;
  Tile tile{layout, Registers(Slots(layout).size())};
  for (auto& [load, runs] : all) {
    load.code = Code::LoadMatrices;
    const Registers words = builder.emit(std::move(load), std::vector(runs.size(), ir::DType::U32));
    for (size_t word = 0; word < words.size(); ++word) {
      const Registers values =
          runs[word].size() == 1 ? Registers{builder.compute(OpKind::Bitcast, dtype, {words[word]})}
                                 : builder.unpack({words[word]}, dtype);
      for (size_t k = 0; k < values.size(); ++k) tile.slots[runs[word][k]] = values[k];
    }
  }
  return tile;
}

void PanelTile::write_matrices(const Tile& tile) const {
  const bool may = panels_.element_bytes() == 2 && tile.layout.replica_mask() == 0;
  std::vector<Matrices> all = may ? matrices_of(tile.layout, {0, 0}) : std::vector<Matrices>{};
  if (all.empty()) return write(tile);
  ThreadBuilder& builder = block_->builder;
  for (auto& [store, runs] : all) {
    store.code = Code::StoreMatrices;
    for (const std::vector<size_t>& run : runs)
      store.operands.push_back(builder.pack(pick(tile.slots, run))[0]);
    builder.emit(std::move(store));
  }
}

}  // namespace tilebound::gpu::matrix
