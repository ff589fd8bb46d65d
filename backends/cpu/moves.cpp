#include "backends/cpu/moves.h"

#include <numeric>

namespace tilebound::cpu {
namespace {

Val reversed(Val vector) {
  std::vector<int> lanes(vector.width());
  std::iota(lanes.rbegin(), lanes.rend(), 0);
  return pick_lanes(vector, vector, lanes);
}

Val address_of_lane(const Addresses& lanes, Element element, Val lane) {
  const Val strided = lane * lanes.stride;
  return lane.function->advance(lanes.pointer, element,
                                lanes.offsets ? strided + extract(lanes.offsets, lane) : strided);
}

Val is_full(Val mask) { return equal(lane_bits(mask), ~uint64_t{0} >> (64 - mask.width())); }

/// A loop over the set bits is far less code than LLVM's own expansion, a branch for each lane.
void for_each_set_lane(Val mask, const std::function<void(Val)>& visit) {
  llvm::Function& code = *mask.function;
  const llvm::Variable remaining(lane_bits(mask));
  code.loop_while([&] { return not_equal(remaining.get(), 0); },
                  [&] {
                    const Val bits = remaining.get();
                    visit(code.call_intrinsic("llvm.cttz", {code.type(Element::I64)},
                                              {bits, code.boolean(true)}));
                    remaining.set(bits & (bits - 1));
                  });
}

Val load_every_lane(const Addresses& from, Element element, int width) {
  llvm::Function& code = *from.pointer.function;
  if (from.is_contiguous()) return code.load(from.pointer, element, width);
  if (!from.offsets && from.stride.is(-1)) {
    const Val last = address_of_lane(from, element, code.integer(width - 1));
    return reversed(code.load(last, element, width));
  }
  Val vector = splat(code.constant(element, 0), width);
  for (int lane = 0; lane < width; ++lane) {
    vector = insert(vector, lane, code.load(address_of_lane(from, element, code.integer(lane)), element));
  }
  return vector;
}

Val load_some_lanes(const Addresses& from, Element element, Val mask) {
  llvm::Function& code = *from.pointer.function;
  const Val staging = code.stack(element, mask.width());
  code.store(staging, splat(code.constant(element, 0), mask.width()));
  for_each_set_lane(mask, [&](Val lane) {
    code.store(code.advance(staging, element, lane),
               code.load(address_of_lane(from, element, lane), element));
  });
  return code.load(staging, element, mask.width());
}

void store_lane(const Addresses& to, Val value, Val lane) {
  lane.function->store(address_of_lane(to, value.element(), lane), extract(value, lane));
}

void store_every_lane(const Addresses& to, Val value) {
  llvm::Function& code = *value.function;
  if (to.is_contiguous()) return code.store(to.pointer, value);
  for (int lane = 0; lane < value.width(); ++lane) store_lane(to, value, code.integer(lane));
}

}  // namespace

bool has_masked_move(const Isa& isa, Element element) {
  return isa.masked_move_bits != 0 && bits_of(element) >= isa.masked_move_bits;
}

Val load_lanes(const Isa& isa, const Addresses& from, Element element, int width, Val mask) {
  llvm::Function& code = *from.pointer.function;
  const auto every_lane = [&] { return load_every_lane(from, element, width); };
  const auto some_lanes = [&] { return load_some_lanes(from, element, mask); };
  if (!mask) return every_lane();
  if (width == 1) return code.choose(mask, every_lane, [&] { return code.constant(element, 0); });
  if (from.is_contiguous() && has_masked_move(isa, element)) {
    return code.load_masked(from.pointer, element, mask);
  }
  // A loop over a full mask is worth avoiding, but not at twice the code of a strided edge.
  if (!from.is_contiguous() && !from.offsets) return some_lanes();
  return code.choose(is_full(mask), every_lane, some_lanes);
}

void store_lanes(const Isa& isa, const Addresses& to, Val value, Val mask) {
  llvm::Function& code = *value.function;
  const auto every_lane = [&] { store_every_lane(to, value); };
  const auto some_lanes = [&] {
    if (to.is_contiguous() && has_masked_move(isa, value.element())) {
      return code.store_masked(to.pointer, value, mask);
    }
    for_each_set_lane(mask, [&](Val lane) { store_lane(to, value, lane); });
  };
  if (!mask) return every_lane();
  if (value.width() == 1) return code.when(mask, every_lane);
  if (!to.is_contiguous()) return some_lanes();
  // Even where it is one instruction, a masked store can cost ten plain ones.
  code.branch(is_full(mask), every_lane, some_lanes);
}

}  // namespace tilebound::cpu
