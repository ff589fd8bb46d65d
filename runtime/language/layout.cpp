#include "runtime/language/layout.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/ir/arithmetic.h"
#include "runtime/language/limits.h"

namespace tilebound::language {
namespace {

using ir::Value;
using Slot = std::array<int64_t, 2>;  ///< A thread and a register.

/// A layout's function, lowered once and then interpreted for each lane.
class LaneProgram {
 public:
  LaneProgram(Emitter& emitter, size_t arity, const LaneFunction& function) : emitter_(emitter) {
    const Site outer = std::exchange(emitter.site, Site::Formula);
    std::vector<Number> arguments;
    for (const Value value : emitter.enter(std::vector<ir::Type>(arity)))
      arguments.push_back({value, true});
    const Object slot = function(arguments);
    if (slot.items() == nullptr || slot.items()->size() != 2) {
      throw Error(ErrorCode::Layout,
                  "a layout's function must give `(thread, register)`, and this gives {}",
                  describe(emitter, slot));
    }
    const Value thread = expect_index(emitter, slot.items()->front(), "a thread");
    region_ = emitter.leave({thread, expect_index(emitter, slot.items()->back(), "a register")});
    emitter.site = outer;
    if (!std::ranges::all_of(region_.ops, ir::is_elementwise, &ir::Op::kind)) {
      throw Error(ErrorCode::Layout, "a layout's function can only compute with scalars");
    }
  }

  size_t size() const { return region_.ops.size() + 1; }

  Slot run(const ir::Shape& lane) {
    for (size_t k = 0; k < lane.size(); ++k) values_[region_.arguments[k]] = lane[k];
    for (const ir::Op& op : region_.ops) {
      std::array<ir::Bits, 3> bits{};
      for (size_t k = 0; k < op.operands.size(); ++k) bits.at(k) = value_of(op.operands[k]);
      values_[op.result()] = ir::apply(op.kind, emitter_.dtype_of(op.operands.back()),
                                       emitter_.dtype_of(op.result()), bits[0], bits[1], bits[2]);
    }
    return {static_cast<int64_t>(value_of(region_.yields[0])),
            static_cast<int64_t>(value_of(region_.yields[1]))};
  }

 private:
  ir::Bits value_of(Value value) const {
    if (const auto known = values_.find(value); known != values_.end()) return known->second;
    if (const auto constant = emitter_.constant_of(emitter_.representative(value)))
      return *constant;
    throw Error(ErrorCode::Layout,
                "a layout must be a constant, and this one depends on a run-time value");
  }

  Emitter& emitter_;
  ir::Region region_;
  std::map<Value, ir::Bits> values_;
};

ir::Shape lane_at(int64_t number, const ir::Shape& shape) {
  ir::Shape lane(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis])
    lane[axis] = number % shape[axis];
  return lane;
}

}  // namespace

Layout make_layout(Emitter& emitter, ir::Shape shape, std::optional<int64_t> replicas,
                   const LaneFunction& function) {
  ir::Shape domain = shape;
  if (replicas) domain.push_back(*replicas);
  if (std::ranges::any_of(domain, [](int64_t extent) { return extent < 1; })) {
    throw Error(ErrorCode::Layout, "a layout's extents and replicas must be positive");
  }
  const int64_t count = ir::lane_count(domain);
  if (count > kMaxLayoutSlots || shape.size() > ir::kMaxRank) {
    throw Error(ErrorCode::Limit, "a layout has at most {} axes and {} lanes, replicas included",
                ir::kMaxRank, kMaxLayoutSlots);
  }
  LaneProgram program(emitter, domain.size(), function);
  emitter.spend(count * program.size() / 8);

  Layout layout{std::move(shape)};
  std::map<Slot, int64_t> holders;
  const auto lane_text = [&](int64_t lane) { return shape_text(lane_at(lane, layout.shape)); };
  for (int64_t number = 0; number < count; ++number) {
    const int64_t lane = number / replicas.value_or(1);
    const Slot slot = program.run(lane_at(number, domain));
    const auto [thread, place] = slot;
    if (thread < 0 || place < 0) {
      throw Error(ErrorCode::Layout,
                  "this layout gives lane {} thread {} and register {}, but both count from 0",
                  lane_text(lane), thread, place);
    }
    if (const int64_t holder = holders.try_emplace(slot, lane).first->second; holder != lane) {
      throw Error(ErrorCode::Layout,
                  "this layout puts lanes {} and {} both in register {} of thread {}",
                  lane_text(holder), lane_text(lane), place, thread);
    }
    layout.last_thread = std::max(layout.last_thread, thread);
    if (number % replicas.value_or(1) != 0) continue;
    layout.placement.threads.push_back(thread);
    layout.placement.registers.push_back(place);
  }
  return layout;
}

ir::Placement placement_for(Emitter& emitter, const ir::Shape& shape, const Object& layout,
                            const Object& width) {
  if (!width.is_none()) {
    const int64_t lanes = expect_constant(emitter, width, "`width`");
    if (!layout.is_none())
      throw Error(ErrorCode::Layout, "a layout fixes the width, so give one of the two");
    if (lanes < 1)
      throw Error(ErrorCode::Layout, "`width` must be positive, and this is {}", lanes);
    return {.width = static_cast<int>(std::min(lanes, shape.empty() ? 1 : shape.back()))};
  }
  if (layout.is_none()) return {};
  const auto* shared = layout.as<Shared<Layout>>();
  if (shared == nullptr)
    refuse_object(emitter, layout, "`layout`", "made by `layout(shape, function)`");
  const Layout& given = **shared;
  if (given.shape != shape) {
    throw Error(ErrorCode::Layout, "this layout covers the shape {}, and the tile has the shape {}",
                shape_text(given.shape), shape_text(shape));
  }
  if (given.last_thread >= emitter.threads) {
    throw Error(ErrorCode::Layout, "this layout uses thread {}, and the block {}",
                given.last_thread,
                emitter.threads == 0 ? "does not say how many it has"
                                     : fmt::format("has {} threads", emitter.threads))
        .with_fix("give the grid enough threads, as in `grid(..., threads=128)`");
  }
  emitter.spend(given.placement.threads.size() / 8);
  return given.placement;
}

}  // namespace tilebound::language
