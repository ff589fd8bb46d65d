#include "backends/cpu/moves.h"

#include <numeric>

namespace tilebound::cpu {
namespace {

using enum Element;

Val reversed(Val vector) {
  std::vector<int> lanes(vector.width());
  std::iota(lanes.rbegin(), lanes.rend(), 0);
  return pick_lanes(vector, vector, lanes);
}

Val is_full(Val mask) { return equal(lane_bits(mask), ~uint64_t{0} >> (64 - mask.width())); }

/// A loop over the set bits is far less code than LLVM's own expansion, a branch for each lane.
void for_each_set_lane(Val mask, const std::function<void(Val)>& visit) {
  llvm::Function& code = *mask.function;
  const llvm::Variable remaining(lane_bits(mask));
  code.loop_while(
      [&] { return not_equal(remaining.get(), 0); },
      [&] {
        const Val bits = remaining.get();
        visit(code.call_intrinsic("llvm.cttz", {code.type(I64)}, {bits, code.boolean(true)}));
        remaining.set(bits & (bits - 1));
      });
}

Val byte_of(Val half_bytes) { return cast(unsigned_shift_right(half_bytes, 1), Pointer); }
Val shift_of(Val half_bytes) { return cast(half_bytes & 1, I8) << 2; }

/// The even lanes are the same half of consecutive bytes, and so are the odd ones.
Val load_half_bytes(Val address, int width) {
  const auto every_other = [&](Val first) {
    const Val bytes = address.function->load(byte_of(first), I8, (width + 1) / 2);
    return unsigned_shift_right(bytes, shift_of(first)) & 15;
  };
  if (width == 1) return every_other(address);
  const Val even = unsigned_cast(every_other(address), I16);
  const Val odd = unsigned_cast(every_other(address + 1), I16);
  return bitcast(even | (odd << 8), I8);
}

/// No other block uses these bytes, so their other halves can be read and written back.
void store_half_bytes(Val address, Val value) {
  llvm::Function& code = *address.function;
  const int width = value.width();
  if (width == 1) {
    const Val kept = code.load(byte_of(address), I8) & ~(like(value, 15) << shift_of(address));
    return code.store(byte_of(address), kept | ((value & 15) << shift_of(address)));
  }
  const auto store_pairs = [&](Val halves) {
    const Val pairs = bitcast(halves & 15, I16);
    code.store(byte_of(address), cast(pairs | unsigned_shift_right(pairs, 4), I8));
  };
  const auto from_odd_address = [&] {
    std::vector<int> lanes(width);
    std::iota(lanes.begin(), lanes.end(), width - 1);
    store_pairs(pick_lanes(splat(code.load(byte_of(address), I8), width), value, lanes));
    store_half_bytes(address + (width - 1), extract(value, width - 1));
  };
  code.branch(equal(address & 1, 0), [&] { store_pairs(value); }, from_odd_address);
}

bool is_packed(Val address) { return address.element() == I64; }

Val load_run(Val address, Element element, int width) {
  return is_packed(address) ? load_half_bytes(address, width)
                            : address.function->load(address, element, width);
}

void store_run(Val address, Val value) {
  if (is_packed(address)) return store_half_bytes(address, value);
  address.function->store(address, value);
}

Val address_of_lane(const Addresses& lanes, Element element, Val lane) {
  const Val strided = lane * lanes.stride;
  return elements_after(lanes.start, element,
                        lanes.offsets ? strided + extract(lanes.offsets, lane) : strided);
}

Val load_lane(const Addresses& from, Element element, Val lane) {
  return load_run(address_of_lane(from, element, lane), element, 1);
}

Val load_every_lane(const Addresses& from, Element element, int width) {
  llvm::Function& code = *from.start.function;
  if (from.is_contiguous()) return load_run(from.start, element, width);
  if (!from.offsets && from.stride.is(-1)) {
    return reversed(
        load_run(address_of_lane(from, element, code.integer(width - 1)), element, width));
  }
  Val vector = splat(code.constant(element, 0), width);
  for (int lane = 0; lane < width; ++lane) {
    vector = insert(vector, lane, load_lane(from, element, code.integer(lane)));
  }
  return vector;
}

Val load_some_lanes(const Addresses& from, Element element, Val mask) {
  llvm::Function& code = *mask.function;
  const Val staging = code.stack(element, mask.width());
  code.store(staging, splat(code.constant(element, 0), mask.width()));
  for_each_set_lane(mask, [&](Val lane) {
    code.store(code.advance(staging, element, lane), load_lane(from, element, lane));
  });
  return code.load(staging, element, mask.width());
}

void store_lane(const Addresses& to, Val value, Val lane) {
  store_run(address_of_lane(to, value.element(), lane), extract(value, lane));
}

void store_every_lane(const Addresses& to, Val value) {
  if (to.is_contiguous()) return store_run(to.start, value);
  for (int lane = 0; lane < value.width(); ++lane)
    store_lane(to, value, value.function->integer(lane));
}

}  // namespace

Val elements_after(Val address, Element element, Val count) {
  return is_packed(address) ? address + count : address.function->advance(address, element, count);
}

bool has_masked_move(const Isa& isa, const Addresses& lanes, Element element) {
  return lanes.is_contiguous() && !is_packed(lanes.start) && isa.masked_move_bits != 0 &&
         bits_of(element) >= isa.masked_move_bits;
}

Val load_lanes(const Isa& isa, const Addresses& from, Element element, int width, Val mask) {
  llvm::Function& code = *from.start.function;
  const auto every_lane = [&] { return load_every_lane(from, element, width); };
  const auto some_lanes = [&] { return load_some_lanes(from, element, mask); };
  if (!mask) return every_lane();
  if (width == 1) return code.choose(mask, every_lane, [&] { return code.constant(element, 0); });
  if (has_masked_move(isa, from, element)) return code.load_masked(from.start, element, mask);
  // A loop over a full mask is worth avoiding, but not at twice the code of a strided edge.
  if (!from.is_contiguous() && !from.offsets) return some_lanes();
  return code.choose(is_full(mask), every_lane, some_lanes);
}

void store_lanes(const Isa& isa, const Addresses& to, Val value, Val mask) {
  llvm::Function& code = *value.function;
  const auto every_lane = [&] { store_every_lane(to, value); };
  const auto some_lanes = [&] {
    if (has_masked_move(isa, to, value.element())) return code.store_masked(to.start, value, mask);
    for_each_set_lane(mask, [&](Val lane) { store_lane(to, value, lane); });
  };
  if (!mask) return every_lane();
  if (value.width() == 1) return code.when(mask, every_lane);
  if (!to.is_contiguous()) return some_lanes();
  // Even where it is one instruction, a masked store can cost ten plain ones.
  code.branch(is_full(mask), every_lane, some_lanes);
}

}  // namespace tilebound::cpu
