#include "runtime/plan/normalize.h"

#include <algorithm>
#include <utility>

#include "runtime/plan/rewriter.h"
#include "runtime/plan/structure.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;

/// The i64 tile `start + step * lane[axis]`.
struct Ramp {
  ir::Value start;
  int axis = ir::kNoAxis;
  int64_t step = 0;
};

bool is_index_tile(const ir::Program& program, const ir::AccessAxis& axis) {
  return !program.type_of(axis.bound.start).is_scalar();
}

bool makes_tile(const ir::Program& program, const ir::Op& op) {
  return std::ranges::any_of(op.results,
                             [&](ir::Value value) { return !program.type_of(value).is_scalar(); });
}

class Normalizer : public Rewriter {
 public:
  explicit Normalizer(const ir::Program& program)
      : Rewriter(program), is_sunk_(program.types.size()) {}

 private:
  void rewrite(const ir::Op& op) override {
    if (builder().depth() == 0 && ir::is_pure(op.kind) &&
        (makes_tile(source(), op) ||
         std::ranges::any_of(op.operands, [&](ir::Value value) { return is_sunk_[value.id]; }))) {
      for (const ir::Value value : op.results) is_sunk_[value.id] = true;
      sunk_.push_back(&op);
      return;
    }
    ir::Op translated = translate(op);
    if (ir::is_access(op.kind)) {
      for (ir::AccessAxis& axis : translated.as<ir::Access>().axes) {
        if (!is_index_tile(result(), axis)) continue;
        const std::optional<Ramp> ramp = as_ramp(axis.bound.start, 0);
        if (!ramp) continue;
        axis.bound.start = ramp->start;
        axis.bound.lane_axis = ramp->step == 0 ? ir::kNoAxis : ramp->axis;
        axis.bound.step = ramp->step;
      }
    }
    add(op, std::move(translated));
    if (op.kind != BlockLoop) return;
    for (const ir::Op* sunk : sunk_) {
      for (const ir::Value value : sunk->results) bind(value, {});
    }
  }

  void enter(const ir::Op* owner) override {
    if (owner == nullptr || owner->kind != BlockLoop) return;
    for (const ir::Op* op : sunk_) {
      builder().location = op->location;
      copy(*op);
    }
  }

  std::optional<Ramp> as_ramp(ir::Value value, int depth) {
    constexpr int kDeepest = 12;
    const ir::Type type = builder().type_of(value);
    if (type.dtype != ir::DType::I64 || depth > kDeepest) return std::nullopt;
    if (type.is_scalar()) return Ramp{value};
    const ir::Op* definition = builder().definition(value);
    if (definition == nullptr) return std::nullopt;
    const ir::Op op = *definition;
    if (op.kind == Arange) return Ramp{builder().integer(0), 0, type.shape[0] > 1 ? 1 : 0};
    const bool keeps_lanes = op.kind >= Broadcast && op.kind <= Permute;
    if (!keeps_lanes && op.kind != Negate && (op.kind < Add || op.kind > Mul)) return std::nullopt;

    std::optional<Ramp> first = as_ramp(op.operands[0], depth + 1);
    if (!first) return std::nullopt;
    if (op.kind == Negate) return combine(Sub, {builder().integer(0)}, *first);
    if (!keeps_lanes) {
      const std::optional<Ramp> second = as_ramp(op.operands[1], depth + 1);
      return second ? combine(op.kind, *first, *second) : std::nullopt;
    }
    if (first->step == 0 || op.kind == Broadcast) return first;
    if (op.kind == Permute) {
      const std::vector<int64_t>& order = op.as<ir::Permutation>().order;
      first->axis = static_cast<int>(std::ranges::find(order, first->axis) - order.begin());
    } else {
      first->axis =
          ir::axis_after_reshape(builder().type_of(op.operands[0]).shape, type.shape, first->axis);
    }
    return first->axis == ir::kNoAxis ? std::nullopt : first;
  }

  std::optional<Ramp> combine(ir::OpKind kind, const Ramp& a, const Ramp& b) {
    constexpr int64_t kLongestStep = int64_t{1} << 31;
    if (a.step != 0 && b.step != 0 && (a.axis != b.axis || kind == Mul)) return std::nullopt;
    const Ramp& moving = a.step != 0 ? a : b;
    int64_t step = kind == Add ? a.step + b.step : a.step - b.step;
    if (kind == Mul && moving.step != 0) {
      const std::optional<int64_t> factor = builder().integer_of(a.step != 0 ? b.start : a.start);
      if (!factor || __builtin_mul_overflow(moving.step, *factor, &step)) return std::nullopt;
    }
    if (step < -kLongestStep || step > kLongestStep) return std::nullopt;
    // The builder folds constants with wrapping, which would hide an overflow from its check.
    const auto is_huge = [&](const Ramp& ramp) {
      const int64_t start = builder().integer_of(ramp.start).value_or(0);
      return start < -kLongestStep || start > kLongestStep;
    };
    if (builder().integer_of(a.start) && builder().integer_of(b.start) &&
        (is_huge(a) || is_huge(b)))
      return std::nullopt;
    return Ramp{builder().binary(kind, a.start, b.start), moving.axis, step};
  }

  std::vector<bool> is_sunk_;
  std::vector<const ir::Op*> sunk_;
};

}  // namespace

ir::Program normalize(ir::Program program) {
  bool is_normal = std::ranges::none_of(program.body.ops,
                                        [&](const ir::Op& op) { return makes_tile(program, op); });
  ir::for_each_op(std::as_const(program.body), [&](const ir::Op& op) {
    if (!ir::is_access(op.kind)) return;
    for (const ir::AccessAxis& axis : op.as<ir::Access>().axes)
      is_normal &= !is_index_tile(program, axis);
  });
  return is_normal ? std::move(program) : Normalizer(program).run();
}

}  // namespace tilebound::plan
