#include "runtime/compile/retile/stretch.h"

#include "runtime/compile/retile/overhang.h"
#include "runtime/plan/rewriter.h"

namespace tilebound::compile::retile {
namespace {

using enum ir::OpKind;
using ir::kNoAxis;

class Stretcher : public plan::Rewriter {
 public:
  Stretcher(const LaneFlow& flow, int64_t step)
      : Rewriter(flow.structure().program()), flow_(flow), step_(step), cut_(slices_to_cut(flow)) {}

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

  ir::Region build(const ir::Op& owner, const ir::Region& region) {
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
    return builder().close(std::move(yields), mapped(region.leave));
  }

  /// Where slices are cut, the range goes on to where its last tile ended.
  void take_step(ir::Op& loop) {
    auto* grid = std::get_if<ir::Grid>(&loop.attribute);
    const size_t place = flow_.structure().position_of(flow_.coordinate());
    ir::Range& range = grid != nullptr ? grid->ranges[place] : loop.as<ir::Range>();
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
  ir::Value end_;
  std::map<std::pair<ir::Value, int>, ir::Value> stretched_;
};

}  // namespace

ir::Program stretch(const LaneFlow& flow, int64_t step) { return Stretcher(flow, step).run(); }

}  // namespace tilebound::compile::retile
