#include "backends/gpu/matrix/interior.h"

#include <bit>
#include <set>

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;

class InteriorFinder {
 public:
  InteriorFinder(ThreadBuilder& builder, Values& values, const Dataflow& dataflow)
      : builder_(builder), values_(values), dataflow_(dataflow) {}

  Shortcuts run(std::span<const ir::Op> ops) {
    Shortcuts shortcuts;
    for (const ir::Op& op : ops) {
      if (compute_early(op)) continue;
      late_.insert(op.results.begin(), op.results.end());
      if (op.results.size() != 1 || !dataflow_.is_held(op.result())) continue;
      if (Slots(values_.layout_of(op.result())).size() < kLeastSlots) continue;
      Register test;
      Register opposite;
      Value same;
      if (op.kind == OpKind::Pad) {
        same = op.operands[0];
        test = pad_test(op);
      } else if (op.kind == OpKind::Select) {
        const bool keeps_first = dataflow_.is_held(op.operands[1]);
        if (keeps_first == dataflow_.is_held(op.operands[2])) continue;
        same = op.operands[keeps_first ? 1 : 2];
        test = is_everywhere(op.operands[0], keeps_first);
        opposite = is_everywhere(op.operands[0], !keeps_first);
      } else if (op.kind == OpKind::Mul && dataflow_.is_held(op.operands[0])) {
        same = op.operands[0];
        test = chooses_one(op.operands[1]);
      }
      if (test) shortcuts.emplace(&op, Shortcut{test, same, opposite});
    }
    return shortcuts;
  }

 private:
  /// Every lane lies within `base + lowest .. base + highest`, in arithmetic that wraps.
  struct Span {
    Register base;
    int64_t lowest = 0;
    int64_t highest = 0;
  };
  /// A mask on fewer is cheap, and no reason to give up the interior.
  static constexpr size_t kLeastSlots = 8;
  static constexpr int64_t kMaxSpread = int64_t{1} << 30;

  /// Arithmetic on scalars is total, so it may run ahead of its place.
  bool compute_early(const ir::Op& op) {
    if (op.results.size() != 1 || !dataflow_.shape_of(op.result()).empty()) return false;
    if (op.kind == OpKind::Constant) {
      values_.define(op.result(),
                     builder_.constant(dataflow_.dtype_of(op.result()), op.as<ir::Literal>().bits));
      return true;
    }
    if (!ir::is_elementwise(op.kind)) return false;
    Registers operands;
    for (const Value operand : op.operands) {
      if (late_.contains(operand)) return false;
      operands.push_back(values_.scalar(operand));
    }
    values_.define(op.result(), values_.compute(op, std::move(operands)));
    return true;
  }

  Register pad_test(const ir::Op& pad) {
    const ir::Mask& mask = pad.as<ir::Padding>().mask;
    bool is_late = mask.lanes || late_.contains(mask.guard);
    for (const ir::Interval& interval : mask.intervals) {
      is_late |= late_.contains(interval.first) || late_.contains(interval.end);
    }
    return is_late ? Register{}
                   : leaves_none_out(builder_, values_, mask, dataflow_.shape_of(pad.result()));
  }

  Register chooses_one(Value factor) {
    const ir::Op& repeat = *dataflow_.definition(factor);
    if (repeat.kind != OpKind::Broadcast || !dataflow_.shape_of(repeat.operands[0]).empty())
      return {};
    const ir::Op* choice = dataflow_.definition(repeat.operands[0]);
    if (choice == nullptr || choice->kind != OpKind::Select || late_.contains(choice->result()))
      return {};
    const Register first = values_.scalar(choice->operands[1]);
    return first == builder_.constant(DType::F32, std::bit_cast<uint32_t>(1.0F))
               ? values_.scalar(choice->operands[0])
               : Register{};
  }

  /// A test that holds only if every lane of `condition` is `wanted`; none if there is no such.
  Register is_everywhere(Value condition, bool wanted) {
    if (dataflow_.shape_of(condition).empty()) {
      if (late_.contains(condition)) return {};
      return wanted ? values_.scalar(condition) : builder_.negation(values_.scalar(condition));
    }
    if (!dataflow_.is_formula(condition)) return {};
    const ir::Op& op = *dataflow_.definition(condition);
    const std::vector<Value>& in = op.operands;
    if (moves_lanes(op.kind)) return is_everywhere(in[0], wanted);
    if (op.kind == OpKind::Not) return is_everywhere(in[0], !wanted);
    if (op.kind == OpKind::And || op.kind == OpKind::Or) {
      const Register first = is_everywhere(in[0], wanted);
      const Register second = is_everywhere(in[1], wanted);
      const bool needs_both = (op.kind == OpKind::And) == wanted;
      if (first && second)
        return builder_.binary(needs_both ? OpKind::And : OpKind::Or, first, second);
      return needs_both ? Register{} : first ? first : second;
    }
    if (op.kind != OpKind::Less && op.kind != OpKind::LessEqual) return {};
    const bool is_strict = (op.kind == OpKind::Less) == wanted;
    return is_below(in[wanted ? 0 : 1], in[wanted ? 1 : 0], is_strict);
  }

  Register is_below(Value lower, Value upper, bool is_strict) {
    const std::optional<Span> low = span_of(lower);
    const std::optional<Span> high = span_of(upper);
    if (!low || !high) return {};
    const auto least = [&](const Span& span) {
      return builder_.binary(OpKind::Add, span.base, span.lowest);
    };
    const auto most = [&](const Span& span) {
      return builder_.binary(OpKind::Add, span.base, span.highest);
    };
    Register test =
        builder_.binary(is_strict ? OpKind::Less : OpKind::LessEqual, most(*low), least(*high));
    for (const Span& span : {*low, *high}) {  // Neither may wrap round.
      test = builder_.both(test, builder_.binary(OpKind::LessEqual, least(span), most(span)));
    }
    return test;
  }

  std::optional<Span> span_of(Value value) {
    if (dataflow_.dtype_of(value) != DType::I64) return std::nullopt;
    if (dataflow_.shape_of(value).empty()) {
      return late_.contains(value) ? std::nullopt : std::optional(Span{values_.scalar(value)});
    }
    const ir::Op& op = *dataflow_.definition(value);
    if (op.kind == OpKind::Arange)
      return Span{builder_.i64(0), 0, dataflow_.shape_of(value)[0] - 1};
    if (moves_lanes(op.kind)) return span_of(op.operands[0]);
    if (op.kind != OpKind::Add && op.kind != OpKind::Sub && op.kind != OpKind::Mul)
      return std::nullopt;
    std::optional<Span> a = span_of(op.operands[0]);
    std::optional<Span> b = span_of(op.operands[1]);
    if (!a || !b) return std::nullopt;
    Span span{builder_.binary(op.kind, a->base, b->base), a->lowest + b->lowest,
              a->highest + b->highest};
    if (op.kind == OpKind::Sub) {
      span = {span.base, a->lowest - b->highest, a->highest - b->lowest};
    } else if (op.kind == OpKind::Mul) {
      if (b->lowest != 0 || b->highest != 0) std::swap(a, b);
      const std::optional<ir::Bits> factor = builder_.constant_of(b->base);
      if (b->lowest != 0 || b->highest != 0 || !factor || *factor > kMaxSpread) return std::nullopt;
      const auto scale = static_cast<int64_t>(*factor);
      span = {span.base, a->lowest * scale, a->highest * scale};
    }
    return span.highest - span.lowest <= kMaxSpread ? std::optional(span) : std::nullopt;
  }

  ThreadBuilder& builder_;
  Values& values_;
  const Dataflow& dataflow_;
  std::set<Value> late_;  ///< Not known at the start of the trip.
};

}  // namespace

Register leaves_none_out(ThreadBuilder& builder, Values& values, const ir::Mask& mask,
                         const ir::Shape& shape) {
  Register test = mask.guard ? values.scalar(mask.guard) : builder.boolean(true);
  const auto require = [&](Value side, int64_t lane) {
    if (side) test = builder.both(test, builder.binary(OpKind::Equal, values.scalar(side), lane));
  };
  for (const ir::Interval& interval : mask.intervals) {
    require(interval.first, 0);
    require(interval.end, shape[interval.axis]);
  }
  return test;
}

Shortcuts find_shortcuts(ThreadBuilder& builder, Values& values, const Dataflow& dataflow,
                         std::span<const ir::Op> ops) {
  return InteriorFinder(builder, values, dataflow).run(ops);
}

Tile compute_if_needed(Block& block, Values& values, const ir::Op& op, const Shortcut& shortcut) {
  ThreadBuilder& builder = block.builder;
  const Layout layout = values.layout_of(op.result());

  const Registers slots = builder.copy(values.tile(shortcut.operand, layout).slots);
  const auto replace_all = [&] {
    const Value other = op.operands[op.operands[1] == shortcut.operand ? 2 : 1];
    builder.assign(slots, values.tile(other, layout).slots);
  };
  const auto compute = [&] {
    std::vector<Registers> in;
    for (const Value operand : op.operands) in.push_back(values.tile(operand, layout).slots);
    for (size_t k = 0; k < slots.size(); ++k) {
      Registers operands;
      for (const Registers& tile : in) operands.push_back(tile[k]);
      builder.assign({slots[k]}, {values.compute(op, std::move(operands))});
    }
  };
  builder.branch(builder.negation(shortcut.test), [&] {
    builder.branch(shortcut.opposite ? shortcut.opposite : builder.boolean(false), replace_all,
                   compute);
  });
  return {layout, slots};
}

}  // namespace tilebound::gpu::matrix
