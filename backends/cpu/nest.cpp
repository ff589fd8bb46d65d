#include "backends/cpu/nest.h"

#include <bit>

namespace tilebound::cpu {
namespace {

void nest_from(Block& block, const Box& box, int row_axis, Place& place,
               const std::function<void(const Place&)>& body) {
  const int axis = static_cast<int>(place.size());
  if (axis == std::ssize(box)) return body(place);
  const auto descend = [&](Index index) {
    place.push_back(index);
    nest_from(block, box, row_axis, place, body);
    place.pop_back();
  };
  if (axis == row_axis) return descend({block.code.integer(0), 1});
  block.code.count(box[axis].first, box[axis].end, 1, [&](Val lane) { descend({lane}); });
}

/// Fewer for a long expression, which would spill, and take long to compile.
int registers_at_once(int cost) { return cost <= 32 ? 4 : cost <= 96 ? 2 : 1; }

}  // namespace

void for_each_row(Block& block, const Box& box, int axis,
                  const std::function<void(const Place&)>& body) {
  Place place;
  nest_from(block, box, axis, place, body);
}

Sweep::Sweep(Block& block, const Row& row, const ir::Shape& shape, const Box& box, int axis)
    : block_(block), row_(row), axis_(axis), interior_(row.interior()) {
  if (axis == ir::kNoAxis) return;
  extent_ = shape[axis];
  span_ = box[axis];
  const int lanes = block.isa.lanes();
  edge_width = static_cast<int>(std::min<int64_t>(lanes, std::bit_ceil<uint64_t>(extent_)));
  interior_width = lanes * registers_at_once(row.cost());
  const auto leaves_many_lanes = [&] { return extent_ % interior_width * 8 > extent_; };
  while (interior_width > edge_width && leaves_many_lanes()) interior_width /= 2;
}

void Sweep::align_interior(const Path& path, Val is_wanted) {
  const Val first = interior_.first ? greater(interior_.first, span_.first) : span_.first;
  const Val address = cast(block_.code.advance(path.start, path.element, first), Element::I64);
  const Val gap = unsigned_quotient(-address & (kCacheLine - 1), bits_of(path.element) / 8);
  interior_.first = first + select(is_wanted, gap, 0);
  is_aligned_ = true;
}

bool Sweep::has_edges() const {
  return interior_.first || interior_.end || !span_.first.is(0) || !span_.end.is(extent_) ||
         extent_ % interior_width != 0;
}

// One loop serves the lanes before the interior, those after it, and rows that have none:
//
//     while (position < end) {
//       if (position >= interior.first) while (a wide chunk fits the interior) ...
//       if (position < end) one narrow chunk, with every test
//     }
void Sweep::run(const std::function<void(Chunk&)>& body) const {
  llvm::Function& code = block_.code;
  const auto interior_chunk = [&](Val position) {
    Chunk chunk{.position = position, .width = interior_width};
    body(chunk);
  };
  if (axis_ == ir::kNoAxis) return interior_chunk(code.integer(0));
  if (!has_edges()) return code.count(span_.first, span_.end, interior_width, interior_chunk);

  const Val last_start =
      (interior_.end ? lesser(interior_.end, span_.end) : span_.end) - interior_width;
  const llvm::Variable position(span_.first);
  const auto is_unfinished = [&] { return position.get() < span_.end; };
  const auto cross_interior = [&] {
    code.loop_while([&] { return position.get() <= last_start; },
                    [&] {
                      interior_chunk(position.get());
                      position.set(position.get() + interior_width);
                    });
  };
  code.loop_while(is_unfinished, [&] {
    if (interior_width <= extent_) {
      code.when(interior_.first ? position.get() >= interior_.first : code.boolean(true),
                cross_interior);
    }
    code.when(is_unfinished(), [&] {
      Chunk chunk{.position = position.get(), .width = edge_width, .is_interior = false};
      const Val next = chunk.position + edge_width;
      const Val stop = is_aligned_ ? select(chunk.position < interior_.first,
                                            lesser(interior_.first, span_.end), span_.end)
                                   : span_.end;
      chunk.active = positions(chunk) < cast(stop, Element::I32);
      body(chunk);
      position.set(is_aligned_ ? lesser(next, stop) : next);
    });
  });
}

void Sweep::note(const std::string& what) const {
  if (axis_ == ir::kNoAxis) return;
  const char* how = row_.moves_edges_by_lane() ? "moving a partial vector lane by lane" : "masked";
  block_.note(
      fmt::format("{}: {} lanes at a time along axis {}; {}", what, interior_width, axis_,
                  has_edges() ? fmt::format("at an edge {}, {}", edge_width, how) : "no edge"));
}

}  // namespace tilebound::cpu
