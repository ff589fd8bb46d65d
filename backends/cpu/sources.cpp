#include "backends/cpu/sources.h"

#include <algorithm>
#include <set>

#include "backends/cpu/nest.h"

namespace tilebound::cpu {
namespace {

using enum ir::OpKind;

constexpr int kSmallestSquare = 4;
constexpr int kLargestSquare = 8;

void collect(const Block& block, const Source& at, std::set<Source>& seen,
             std::vector<Source>& sources) {
  if (block.type_of(at.tile).is_scalar() || !seen.insert(at).second) return;
  const ir::Op* op = block.buffer_of(at.tile) == nullptr ? block.definition(at.tile) : nullptr;
  if (op == nullptr || op->kind == Load) sources.push_back(at);
  if (op == nullptr) return;
  Source next = at;
  if (op->kind >= Broadcast && op->kind <= Take) {
    const bool reads_all = at.axis != ir::kNoAxis && op->kind != Slice && op->kind != Take;
    next.axis = reads_all ? operand_axes(block.schedule.program, *op)[at.axis] : ir::kNoAxis;
    next.is_moved = true;
  }
  ir::for_each_operand(*op, [&](ir::Value operand) {
    next.tile = operand;
    collect(block, next, seen, sources);
  });
}

int contiguous_axis(const Block& block, ir::Value source) {
  if (block.buffer_of(source) != nullptr) return innermost_axis(block.type_of(source).shape);
  return block.definition(source)->as<ir::Access>().vector_axis;
}

bool lies_across(const Block& block, const Source& source) {
  const ir::Shape& shape = block.type_of(source.tile).shape;
  const int contiguous = contiguous_axis(block, source.tile);
  return source.axis != ir::kNoAxis && contiguous != ir::kNoAxis && contiguous != source.axis &&
         shape[contiguous] >= kSmallestSquare && shape[source.axis] >= kSmallestSquare;
}

/// Replaces rows `k` and `k + distance` by two picks of their lanes, for each `k` that lacks that
/// bit.
void exchange(std::vector<Val>& rows, int distance, const std::function<int(int, int)>& lane_for) {
  const int size = static_cast<int>(rows.size());
  for (int k = 0; k < size; ++k) {
    if ((k & distance) != 0) continue;
    const Val a = rows[k];
    const Val b = rows[k + distance];
    for (const int half : {0, 1}) {
      std::vector<int> lanes;
      for (int lane = 0; lane < size; ++lane) lanes.push_back(lane_for(half, lane));
      rows[k + half * distance] = pick_lanes(a, b, lanes);
    }
  }
}

/// Interleaving is one instruction only within 128 bits, so it transposes squares of that size.
/// Larger squares then swap their off-diagonal quarters.
void transpose(std::vector<Val>& rows) {
  const int size = static_cast<int>(rows.size());
  const int group = std::min(size, 128 / bits_of(rows[0].element()));
  for (int distance = group / 2; distance >= 1; distance /= 2) {
    exchange(rows, distance, [&](int half, int lane) {
      return lane / group * group + half * group / 2 + lane % group / 2 + lane % 2 * size;
    });
  }
  for (int distance = group; distance < size; distance *= 2) {
    exchange(rows, distance, [&](int half, int lane) {
      return (lane & ~distance) + half * distance + ((lane & distance) != 0 ? size : 0);
    });
  }
}

/// Contiguous along `axis`, with room for squares that overhang the tile.
Buffer allocate_turned(Block& block, const ir::Type& type, int axis, int across, int square) {
  ir::Shape room = type.shape;
  room[axis] += square;
  room[across] += square;
  std::swap(room[axis], room.back());
  Buffer buffer = block.allocate(type, room);
  std::swap(buffer.strides[axis], buffer.strides.back());
  return buffer;
}

Buffer turn(Block& block, ir::Value tile, int axis) {
  const ir::Type& type = block.type_of(tile);
  const int across = contiguous_axis(block, tile);
  const int fits_register = block.isa.vector_bytes / ir::bytes_of(type.dtype);
  const bool is_small = std::min(type.shape[axis], type.shape[across]) < kLargestSquare;
  const int square = std::min(fits_register, is_small ? kSmallestSquare : kLargestSquare);
  const Buffer buffer = allocate_turned(block, type, axis, across, square);

  Box box = block.demanded(tile);
  const Span bands = std::exchange(box[axis], {block.code.integer(0), block.code.integer(1)});
  const auto turn_band = [&](Place place, Val band) {
    Row row(block);
    std::vector<const Lanes*> band_rows;
    for (int k = 0; k < square; ++k) {
      place[axis].base = lesser(band + k, bands.end - 1);
      band_rows.push_back(&row.open(tile, place));
    }
    place[axis].base = band;
    const Path to = row.path(buffer, place);
    Sweep sweep(block, row, type.shape, box, across);
    sweep.fix_width(square);
    sweep.note(fmt::format("{} is turned in squares of {}", to_string(type), square));
    sweep.run([&](Chunk& chunk) {
      std::vector<Val> rows;
      for (const Lanes* lanes : band_rows)
        rows.push_back(to_stored(type.dtype, lanes->vector_at(chunk)));
      transpose(rows);
      for (int k = 0; k < square; ++k) {
        block.code.store(block.code.advance(to.start, to.element, (chunk.position + k) * to.stride),
                         rows[k]);
      }
    });
  };
  for_each_row(block, box, across, [&](const Place& place) {
    block.code.count(bands.first, bands.end, square, [&](Val band) { turn_band(place, band); });
  });
  return buffer;
}

}  // namespace

std::vector<Source> sources_of(const Block& block, ir::Value tile, int axis) {
  std::set<Source> seen;
  std::vector<Source> sources;
  collect(block, {tile, axis}, seen, sources);
  return sources;
}

int best_axis(const Block& block, ir::Value tile) {
  const ir::Shape& shape = block.type_of(tile).shape;
  const auto turns = [&](int axis) {
    return std::ranges::count_if(sources_of(block, tile, axis),
                                 [&](const Source& source) { return lies_across(block, source); });
  };
  int best = innermost_axis(shape);
  for (int axis = best - 1; axis >= 0; --axis) {
    if (shape[axis] >= block.isa.lanes() && turns(axis) < turns(best)) best = axis;
  }
  return best;
}

void turn_sources(Block& block, ir::Value tile, int axis) {
  for (const Source& source : sources_of(block, tile, axis)) {
    const std::pair key{source.tile, source.axis};
    if (!lies_across(block, source) || block.turned.contains(key)) continue;
    block.turned.emplace(key, turn(block, source.tile, source.axis));
  }
}

}  // namespace tilebound::cpu
