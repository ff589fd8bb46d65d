#include "runtime/compile/retile/stretch.h"

#include <algorithm>

#include "runtime/compile/retile/overhang.h"
#include "runtime/compile/retile/own_blocks.h"
#include "runtime/compile/retile/uneven.h"
#include "runtime/plan/rewriter.h"

namespace tilebound::compile::retile {
namespace {

using enum ir::OpKind;
using ir::kNoAxis;

class Stretcher : public plan::Rewriter {
 public:
  Stretcher(const LaneFlow& flow, int64_t step)
      : Rewriter(flow.structure().program()),
        flow_(flow),
        step_(step),
        cut_(slices_to_cut(flow)),
        blocks_(flow, step, builder(), [this](ir::Value value) { return mapped(value); }) {}

 private:
  void rewrite(const ir::Op& op) override {
    for (const int axis : flow_.axes_of(op)) build(op, axis);
  }

  void build(const ir::Op& op, int axis) {
    ir::Op built{.kind = op.kind, .operands = op.operands, .attribute = op.attribute};
    size_t place = 0;
    ir::for_each_operand(built, [&](ir::Value& operand) {
      operand = find(operand, flow_.operand_axis(op, axis, place++, operand));
    });
    if (ir::is_access(op.kind) && axis != kNoAxis) resize(op, built.as<ir::Access>(), axis);
    if (&op == &flow_.loop()) take_step(built);
    if (flow_.is_uneven(op)) {
      if (op.kind == For) return build_uneven_loop(op, std::move(built.operands));
      built.operands = {blocks_.over_all(working_region(op) == 0 ? Or : And, op.operands[0])};
    }
    for (const ir::Region& region : op.regions) built.regions.push_back(build(op, region));

    builder().location = op.location;
    const auto axis_of = [&](ir::Value result) {
      return op.regions.empty() ? axis : flow_.axis_of(result);
    };
    std::vector<ir::Type> types;
    for (const ir::Value result : op.results) types.push_back(type_of(result, axis_of(result)));
    const std::vector<ir::Value> results =
        ir::is_pure(op.kind) && types.size() == 1 && op.regions.empty()
            ? std::vector{builder().pure(op.kind, built.operands, types[0], built.attribute)}
            : builder().add(op.kind, built.operands, types, built.attribute,
                            std::move(built.regions));
    for (size_t k = 0; k < results.size(); ++k)
      define(op.results[k], axis_of(op.results[k]), results[k]);
  }

  ir::Region build(const ir::Op& owner, const ir::Region& region, bool is_odd_trip = false) {
    std::vector<ir::Type> types;
    for (const ir::Value each : region.arguments)
      types.push_back(type_of(each, flow_.axis_of(each)));
    const std::vector<ir::Value> arguments = builder().open(types);
    for (size_t k = 0; k < arguments.size(); ++k)
      define(region.arguments[k], flow_.axis_of(region.arguments[k]), arguments[k]);
    rewrite_ops(region);
    std::vector<ir::Value> yields;
    for (const ir::Value yield : region.yields) {
      const bool is_scalar = source().type_of(yield).is_scalar();
      yields.push_back(
          find(yield, is_scalar ? kNoAxis : flow_.axis_of(owner.results[yields.size()])));
    }
    for (size_t k = 0; is_odd_trip && k < yields.size(); ++k) {
      const ir::Value is_taken = own_block_takes(owner, owner.results[k]);
      yields[k] = builder().select(is_taken, yields[k], arguments[k + 1]);
    }
    return builder().close(std::move(yields), mapped(region.leave));
  }

  void build_uneven_loop(const ir::Op& loop, std::vector<ir::Value> carried) {
    const auto& range = loop.as<ir::Range>();
    const ir::Value pace = mapped(range.step);
    const auto add_trips = [&](ir::Value start, ir::Value stop, bool are_odd) {
      const ir::Range trips = builder().range(range.name, start, stop, pace);
      ir::Region body = build(loop, loop.regions[0], are_odd);
      std::vector<ir::Type> types;
      for (const ir::Value each : carried) types.push_back(builder().type_of(each));
      builder().location = loop.location;
      carried = builder().add(For, carried, types, trips, {std::move(body)});
    };
    const ir::OpKind earliest = rises(loop) ? Min : Max;
    const ir::OpKind latest = rises(loop) ? Max : Min;
    const OddTrips odd = find_odd_trips(flow_, loop, step_);
    const ir::Value start =
        odd.before ? blocks_.over_all(latest, range.start) : blocks_.in_first(range.start);
    const ir::Value stop =
        odd.after ? blocks_.over_all(earliest, range.stop) : blocks_.in_first(range.stop);
    const ir::Value end = blocks_.over_all(latest, range.stop);

    if (odd.before) {
      const ir::Value first = blocks_.over_all(earliest, range.start);
      add_trips(first, builder().binary(earliest, start, end), true);
    }
    add_trips(start, stop, false);
    if (odd.after) {
      // The first trip from where the shared ones stop, or from their start if there are none.
      const ir::Value reached = builder().binary(latest, start, stop);
      const ir::Value gap = builder().binary(Mod, builder().binary(Sub, start, reached), pace);
      const ir::Value next = builder().binary(Add, reached, gap);
      // Data may put the shared trips so late that the next one wraps round.
      const ir::Value wraps = precedes(loop, next, reached);
      const bool may_wrap =
          !flow_.structure().integer_of(range.start) &&
          flow_.structure().origin(loop.regions[0].arguments[0]) != plan::Origin::Index;
      add_trips(next, may_wrap ? builder().select(wraps, next, end) : end, true);
    }
    for (size_t k = 0; k < carried.size(); ++k)
      define(loop.results[k], flow_.axis_of(loop.results[k]), carried[k]);
  }

  /// For each lane of a tile that the open `loop` carries, whether this trip is one of its block's.
  ir::Value own_block_takes(const ir::Op& loop, ir::Value tile) {
    const int axis = flow_.axis_of(tile);
    const ir::Shape shape = type_of(tile, axis).shape;
    ir::Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    const auto& range = loop.as<ir::Range>();
    const auto is_before = [&](ir::Value bound) {
      return precedes(loop, mapped(loop.regions[0].arguments[0]),
                      blocks_.by_lane(bound, line, axis));
    };
    ir::Value takes = is_before(range.stop);
    if (flow_.drift(range.start) != 0)
      takes = builder().binary(And, takes, builder().unary(Not, is_before(range.start)));
    return builder().broadcast(takes, shape);
  }

  bool rises(const ir::Op& loop) const {
    return flow_.structure().integer_of(loop.as<ir::Range>().step) > 0;
  }

  ir::Value precedes(const ir::Op& loop, ir::Value a, ir::Value b) {
    return rises(loop) ? builder().binary(Less, a, b) : builder().binary(Less, b, a);
  }

  /// Where slices are cut, the range goes on to where its last tile ended.
  void take_step(ir::Op& loop) {
    auto* grid = std::get_if<ir::Grid>(&loop.attribute);
    const size_t place = flow_.structure().position_of(flow_.coordinate());
    ir::Range& range = grid != nullptr ? grid->ranges[place] : loop.as<ir::Range>();
    if (std::ranges::count(flow_.uneven(), If, &ir::Op::kind) != 0) {
      builder().add(Require,
                    {builder().binary(LessEqual, range.stop, builder().integer(kLatestStop))}, {},
                    ir::Message{.text = "the grid's coordinates may wrap round",
                                .source = ir::Message::Source::Derived});
    }
    end_ = range.stop;
    if (!cut_.empty()) {
      const ir::Value before = builder().binary(Sub, range.start, range.stop);
      end_ = builder().binary(Add, range.stop, builder().binary(Mod, before, range.step));
    }
    range = builder().range(range.name, range.start, end_, builder().integer(step_));
    if (grid != nullptr && grid->condition && place == 0)
      range.count = builder().select(grid->condition, range.count, builder().integer(0));
  }

  void resize(const ir::Op& op, ir::Access& access, int axis) {
    access.shape[axis] = stretched(access.shape[axis]);
    for (size_t k = 0; k < access.axes.size(); ++k) {
      const LaneFlow::Slice slice = {&op, k};
      if (!cut_.contains(slice)) continue;
      ir::Bound& bound = access.axes[k].bound;
      bound.upper = builder().binary(Min, bound.upper, at_end(slice.bound().start));
    }
  }

  /// What a scalar that is linear in the coordinate would be at the range's end.
  ir::Value at_end(ir::Value start) {
    if (start == flow_.coordinate()) return end_;
    const ir::Value left = builder().binary(Sub, end_, mapped(flow_.coordinate()));
    const ir::Value slope = builder().integer(flow_.drift(start) / flow_.step());
    return builder().binary(Add, mapped(start), builder().binary(Mul, left, slope));
  }

  int64_t stretched(int64_t extent) const { return extent * step_ / flow_.step(); }

  ir::Type type_of(ir::Value value, int axis) const {
    ir::Type type = source().type_of(value);
    if (axis != kNoAxis) type.shape[axis] = stretched(type.shape[axis]);
    return type;
  }

  ir::Value find(ir::Value value, int axis) const {
    return axis == kNoAxis ? mapped(value) : stretched_.at({value, axis});
  }

  void define(ir::Value value, int axis, ir::Value replacement) {
    if (axis == kNoAxis) return bind(value, replacement);
    stretched_[{value, axis}] = replacement;
    builder().suggest_name(replacement, source().names[value.id]);
  }

  const LaneFlow& flow_;
  int64_t step_;
  std::set<LaneFlow::Slice> cut_;
  OwnBlocks blocks_;
  ir::Value end_;
  std::map<std::pair<ir::Value, int>, ir::Value> stretched_;
};

}  // namespace

ir::Program stretch(const LaneFlow& flow, int64_t step) { return Stretcher(flow, step).run(); }

}  // namespace tilebound::compile::retile
