// Each value that may come from a stray scalar gets a companion, an i64 scalar that holds the line
// of the stray read, or 0. Companions flow through ops, branches and loops as their values do.
#include "runtime/plan/stray_scalars.h"

#include <algorithm>
#include <utility>

#include "runtime/plan/rewriter.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;

/// An axis that faults by itself needs no companion.
bool may_stray(const ir::AccessAxis& axis) {
  return !axis.faults &&
         (axis.bound.low != ir::Check::Proven || axis.bound.high != ir::Check::Proven);
}

bool reads_stray_scalar(const ir::Op& op) {
  return op.kind == Load && op.as<ir::Access>().shape.empty() &&
         std::ranges::any_of(op.as<ir::Access>().axes, may_stray);
}

class StrayChecker : public Rewriter {
 public:
  explicit StrayChecker(const ir::Program& program)
      : Rewriter(program), may_be_stray_(program.types.size()), lines_(program.types.size()) {
    while (mark(program.body)) {
    }
  }

  bool is_needed() const { return reaches_subscript_; }

 private:
  /// Returns whether anything new was marked.
  bool mark(const ir::Region& region) {
    bool changed = false;
    const auto flow = [&](bool is_stray, ir::Value to) {
      changed |= is_stray && !may_be_stray_[to.id];
      if (is_stray) may_be_stray_[to.id] = true;
    };
    ir::for_each_op(region, [&](const ir::Op& op) {
      const bool from_inputs = std::ranges::any_of(
          inputs_of(op), [&](ir::Value value) { return may_be_stray_[value.id]; });
      if (op.kind == For) flow(from_inputs, op.regions[0].arguments[0]);
      reaches_subscript_ |= from_inputs && ir::is_access(op.kind);
      for (size_t k = 0; k < op.results.size(); ++k) {
        const ir::Value result = op.results[k];
        if (op.kind < If || op.kind > Loop) {
          flow(ir::is_access(op.kind) ? reads_stray_scalar(op) : from_inputs, result);
          continue;
        }
        for (const ir::Region& inner : op.regions) flow(may_be_stray_[inner.yields[k].id], result);
        if (op.kind == If) continue;
        flow(may_be_stray_[op.operands[k].id], result);
        flow(may_be_stray_[result.id], carried_argument(op, k));
      }
    });
    return changed;
  }

  static ir::Value carried_argument(const ir::Op& loop, size_t k) {
    return loop.regions[0].arguments[k + (loop.kind == For ? 1 : 0)];
  }

  /// An access's subscripts and bounds, a `For`'s range, or any other op's operands.
  static std::vector<ir::Value> inputs_of(const ir::Op& op) {
    if (const auto* range = std::get_if<ir::Range>(&op.attribute))
      return {range->start, range->stop, range->step};
    if (!ir::is_access(op.kind)) return op.operands;
    std::vector<ir::Value> inputs;
    for (const ir::AccessAxis& axis : op.as<ir::Access>().axes) {
      inputs.insert(inputs.end(), {axis.bound.start, axis.bound.lower, axis.bound.upper});
    }
    return inputs;
  }

  ir::Value line_of(ir::Value value) {
    return may_be_stray_[value.id] ? lines_[value.id] : builder().integer(0);
  }

  ir::Value line_of(const std::vector<ir::Value>& values) {
    ir::Value line;
    for (const ir::Value value : values) {
      if (may_be_stray_[value.id])
        line = line ? builder().binary(Max, line, lines_[value.id]) : lines_[value.id];
    }
    return line;
  }

  void rewrite(const ir::Op& op) override {
    if (op.kind >= If && op.kind <= Loop) return rewrite_control(op);
    ir::Value line = line_of(inputs_of(op));
    if (line && ir::is_access(op.kind)) {
      ir::Value is_fine = builder().binary(LessEqual, line, builder().integer(0));
      if (const ir::Value guard = mapped(op.as<ir::Access>().mask.guard)) {
        is_fine = builder().binary(Or, is_fine, builder().unary(Not, guard));
      }
      builder().add(Check, {is_fine, line}, {},
                    ir::Message{.text = "a scalar read from outside its tensor reaches a subscript",
                                .labels = {"line of the read"},
                                .fix = "guard the read with `if`, or `require` its tensor's length",
                                .source = ir::Message::Source::Derived});
    }
    copy(op);
    if (reads_stray_scalar(op)) {
      line = line_if_outside(op);
    } else if (op.kind == Select && line && source().type_of(op.operands[0]).is_scalar()) {
      line = builder().select(mapped(op.operands[0]), line_of(op.operands[1]),
                              line_of(op.operands[2]));
    }
    for (const ir::Value value : op.results) lines_[value.id] = line;
  }

  ir::Value line_if_outside(const ir::Op& load) {
    const ir::Op translated = translate(load);
    const auto& access = translated.as<ir::Access>();
    ir::Value inside = builder().boolean(true);
    for (const ir::AccessAxis& axis : access.axes) {
      if (!may_stray(axis)) continue;
      inside = builder().binary(And, inside,
                                builder().binary(LessEqual, axis.bound.lower, axis.bound.start));
      inside =
          builder().binary(And, inside, builder().binary(Less, axis.bound.start, axis.bound.upper));
    }
    if (access.mask.guard)
      inside = builder().binary(Or, inside, builder().unary(Not, access.mask.guard));
    return builder().select(inside, builder().integer(0),
                            builder().integer(std::max(load.location.line, 1U)));
  }

  void rewrite_control(const ir::Op& op) {
    std::vector<size_t> marked;
    for (size_t k = 0; k < op.results.size(); ++k) {
      if (may_be_stray_[op.results[k].id]) marked.push_back(k);
    }
    const bool is_loop = op.kind != If;
    ir::Op translated = translate(op);
    for (const size_t k : marked) {
      if (is_loop) translated.operands.push_back(line_of(op.operands[k]));
    }
    if (op.kind == For) lines_[op.regions[0].arguments[0].id] = line_of(inputs_of(op));
    for (const ir::Region& region : op.regions) {
      const std::vector<ir::Value> carried =
          open(op, region, std::vector<ir::Type>(is_loop ? marked.size() : 0));
      for (size_t n = 0; n < carried.size(); ++n)
        lines_[carried_argument(op, marked[n]).id] = carried[n];
      rewrite_ops(region);
      std::vector<ir::Value> lines;
      for (const size_t k : marked) lines.push_back(line_of(region.yields[k]));
      translated.regions.push_back(close(region, lines));
    }
    std::vector<ir::Type> types = types_of(op.results);
    types.resize(types.size() + marked.size());
    builder().location = op.location;
    const std::vector<ir::Value> results = builder().add(
        op.kind, translated.operands, types, translated.attribute, std::move(translated.regions));
    bind(op.results, results);
    for (size_t n = 0; n < marked.size(); ++n)
      lines_[op.results[marked[n]].id] = results[op.results.size() + n];
  }

  std::vector<bool> may_be_stray_;
  std::vector<ir::Value> lines_;
  bool reaches_subscript_ = false;
};

}  // namespace

ir::Program check_stray_scalars(ir::Program program) {
  StrayChecker checker(program);
  return checker.is_needed() ? checker.run() : std::move(program);
}

}  // namespace tilebound::plan
