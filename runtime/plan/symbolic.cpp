#include "runtime/plan/symbolic.h"

#include <algorithm>

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using prover::Formula;
using prover::Integer;
using prover::Interval;
using prover::Term;

/// A value further than this from the one asked for is opaque, which bounds the recursion.
constexpr int kDeepest = 300;

/// `value & mask`, as a sum over the mask's runs of ones. No term if there are many.
Term masked(Term value, Integer mask) {
  if (mask < 0) {
    const Term cleared = masked(value, -mask - 1);
    return cleared ? value - cleared : cleared;
  }
  constexpr int kMostRuns = 4;
  Term sum = value.context().constant(0);
  for (int runs = 0; mask != 0; ++runs) {
    if (runs == kMostRuns) return {};
    const Integer first = mask & -mask;
    const Integer end = (mask + first) & ~mask;
    sum = sum + floor_mod(value, end) - floor_mod(value, first);
    mask -= end - first;
  }
  return sum;
}

}  // namespace

bool is_only_read(const ir::Program& program, int tensor) {
  return std::ranges::all_of(program.tensors, [&](const ir::Tensor& other) {
    return other.storage != program.tensors[tensor].storage || other.kind == ir::Tensor::Kind::In;
  });
}

Interval interval_of(ir::DType dtype) { return {ir::lowest_of(dtype), ir::highest_of(dtype)}; }

Lane Symbolic::new_lane(const ir::Shape& shape) {
  Lane lane;
  for (const int64_t extent : shape) {
    lane.push_back(extent == 1 ? context_.constant(0)
                               : new_variable({.kind = Variable::Kind::Lane}, {0, extent - 1}));
  }
  return lane;
}

Term Symbolic::new_variable(Variable variable, Interval range) {
  std::string name = "lane";
  if (variable.value) {
    name = structure_.spell(variable.value);
    variable.loop = structure_.loop_around(structure_.scope_of(variable.value));
  }
  const Term term = context_.variable(std::move(name), range);
  variables_.emplace(term, std::move(variable));
  return term;
}

Term Symbolic::half_of_origin(int tensor) {
  const ir::Tensor& described = program().tensors[tensor];
  if (!described.address) return context_.constant(0);
  Term& half = halves_[tensor];
  if (half) return half;
  half = context_.variable(described.name + ".offset % 2", {0, 1});
  variables_.emplace(half, Variable{.kind = Variable::Kind::Half, .value = described.address});
  return half;
}

Term Symbolic::copy_of(Term variable) {
  const Term copy = context_.variable(name_of(variable), variable.interval());
  variables_.emplace(copy, describe(variable));
  return copy;
}

Symbolic::Key Symbolic::key_of(ir::Value value, const Lane& lane) const {
  Key key{value.id};
  for (int axis = 0; axis < program().type_of(value).rank(); ++axis) {
    if (structure_.varies_along(value, axis)) key.push_back(lane.at(axis).id());
  }
  return key;
}

Term Symbolic::integer(ir::Value value, const Lane& lane) {
  Key key = key_of(value, lane);
  if (const auto known = integers_.find(key); known != integers_.end()) return known->second;
  const Lane own = program().type_of(value).is_scalar() ? Lane{} : lane;
  ++depth_;
  const Term term = translate_integer(value, own);
  --depth_;
  return integers_.emplace(std::move(key), term).first->second;
}

Formula Symbolic::truth(ir::Value value, const Lane& lane) {
  Key key = key_of(value, lane);
  if (const auto known = truths_.find(key); known != truths_.end()) return known->second;
  const Lane own = program().type_of(value).is_scalar() ? Lane{} : lane;
  const ir::Op* op = structure_.definition(value);
  ++depth_;
  Formula formula =
      op != nullptr && depth_ < kDeepest ? translate_truth(*op, value, own) : Formula{};
  --depth_;
  if (!formula.exists()) formula = opaque(value, own) >= 1;
  return truths_.emplace(std::move(key), formula).first->second;
}

Interval Symbolic::range_of(ir::Value value) const {
  for (const ir::Tensor& tensor : program().tensors) {
    if (structure_.definition(value) != nullptr || tensor.kind == ir::Tensor::Kind::Scratch) break;
    if (std::ranges::count(tensor.lengths, value) != 0) return {0, ir::kSizeLimit - 1};
    if (std::ranges::count(tensor.strides, value) != 0)
      return {1 - ir::kSizeLimit, ir::kSizeLimit - 1};
  }
  const ir::Op* op = structure_.definition(value);
  if (op != nullptr && op->kind == NextPow2) return {1, Integer{1} << 62};
  if (op != nullptr && (op->kind == ArgMax || op->kind == ArgMin)) {
    return {0, ir::lane_count(program().type_of(op->operands[0]).shape) - 1};
  }
  return interval_of(program().type_of(value).dtype);
}

Term Symbolic::opaque(ir::Value value, const Lane& lane) {
  const bool is_input = structure_.is_top_level(value) && structure_.definition(value) == nullptr;
  return new_variable({.kind = is_input ? Variable::Kind::Input : Variable::Kind::Opaque,
                       .value = value,
                       .lane = lane},
                      range_of(value));
}

Term Symbolic::translate_integer(ir::Value value, const Lane& lane) {
  const ir::DType dtype = program().type_of(value).dtype;
  if (dtype == ir::DType::Bool) {
    return select(truth(value, lane), context_.constant(1), context_.constant(0));
  }
  if (const ir::Range* range = structure_.range_of(value)) return coordinate(value, *range);
  const ir::Op* op = structure_.definition(value);
  if (depth_ >= kDeepest) return opaque(value, lane);
  if (op == nullptr) {
    const Term exact = counted(value);
    return exact ? unless_wrapped(exact, value, lane) : opaque(value, lane);
  }
  if (op->kind == Constant) {
    const ir::Bits bits = op->as<ir::Literal>().bits;
    return context_.constant(dtype == ir::DType::U64 ? Integer{bits}
                                                     : Integer{static_cast<int64_t>(bits)});
  }
  if (op->kind == Arange) return lane[0];
  if (op->kind == Load) return loaded(*op, lane);
  if (moves_lanes(op->kind)) return integer(op->operands[0], source_lane(*op, lane));
  if (op->kind == Concat) {
    const int axis = op->as<ir::Along>().axis;
    const int64_t split = program().type_of(op->operands[0]).shape[axis];
    Lane shifted = lane;
    shifted[axis] = lane[axis] - split;
    return select(lane[axis] < split, integer(op->operands[0], lane),
                  integer(op->operands[1], shifted));
  }
  if (op->kind == If) {
    const size_t k = structure_.position_of(value);
    return select(truth(op->operands[0]), integer(op->regions[0].yields[k], lane),
                  integer(op->regions[1].yields[k], lane));
  }
  if (op->kind == Select) {
    return select(truth(op->operands[0], lane), integer(op->operands[1], lane),
                  integer(op->operands[2], lane));
  }
  const Term exact = ir::is_elementwise(op->kind) ? arithmetic(*op, lane) : Term{};
  if (!exact) return opaque(value, lane);

  const ir::Value first = op->operands[0];
  const bool casts_index = op->kind == Cast && structure_.origin(first) == Origin::Index;
  const bool cannot_wrap = op->kind == Min || op->kind == Max || op->kind == Mod;
  if (structure_.origin(value) == Origin::Index || casts_index || cannot_wrap) return exact;
  return unless_wrapped(exact, value, lane);
}

Term Symbolic::unless_wrapped(Term exact, ir::Value value, const Lane& lane) {
  const Interval fits = interval_of(program().type_of(value).dtype);
  if (fits.contains(exact.interval())) return exact;
  return select(exact >= fits.low && exact <= fits.high, exact, opaque(value, lane));
}

/// The result over unbounded integers, where the prover has a term for it.
Term Symbolic::arithmetic(const ir::Op& op, const Lane& lane) {
  const ir::DType dtype = program().type_of(op.operands[0]).dtype;
  if (ir::is_float(dtype)) return {};
  const auto operand = [&](size_t k) { return integer(op.operands[k], lane); };
  const int64_t literal = structure_.integer_of(op.operands.back()).value_or(-1);
  const bool is_shift_count = literal >= 0 && literal < 63;
  switch (op.kind) {
    case Cast: return operand(0);
    case Negate: return -operand(0);
    case Abs: return max(operand(0), -operand(0));
    case Add: return operand(0) + operand(1);
    case Sub: return operand(0) - operand(1);
    case Mul: return operand(0) * operand(1);
    case FloorDiv: return floor_div(operand(0), operand(1));
    case Mod: return floor_mod(operand(0), operand(1));
    case Min: return min(operand(0), operand(1));
    case Max: return max(operand(0), operand(1));
    case ShiftLeft: return is_shift_count ? operand(0) * (Integer{1} << literal) : Term{};
    case ShiftRight: return is_shift_count ? floor_div(operand(0), Integer{1} << literal) : Term{};
    case Not: return ir::is_signed_integer(dtype) ? -operand(0) - 1 : Term{};
    case And:
    case Or:
    case Xor: {
      const size_t mask = structure_.integer_of(op.operands[1]) ? 1 : 0;
      const auto bits = operand(mask).constant();
      const Term common = bits ? masked(operand(1 - mask), *bits) : Term{};
      if (!common || op.kind == And) return common;
      return operand(0) + operand(1) - common * (op.kind == Or ? 1 : 2);
    }
    default: return {};
  }
}

Formula Symbolic::translate_truth(const ir::Op& op, ir::Value value, const Lane& lane) {
  if (op.kind == Constant) return context_.truth(op.as<ir::Literal>().bits != 0);
  if (moves_lanes(op.kind)) return truth(op.operands[0], source_lane(op, lane));
  const auto choose = [&](Formula condition, ir::Value a, ir::Value b) {
    return (condition && truth(a, lane)) || (!condition && truth(b, lane));
  };
  if (op.kind == If) {
    const size_t k = structure_.position_of(value);
    return choose(truth(op.operands[0]), op.regions[0].yields[k], op.regions[1].yields[k]);
  }
  if (op.kind == Pad) {
    Formula present = context_.truth(true);
    for (const ir::Bound& edge : op.as<ir::Padding>().edges)
      present = present && inside(edge, lane);
    return op.as<ir::Padding>().edges.empty() ? Formula{}
                                              : choose(present, op.operands[0], op.operands[1]);
  }
  if (!ir::is_elementwise(op.kind) || ir::is_float(program().type_of(op.operands[0]).dtype))
    return {};
  const auto number = [&](size_t k) { return integer(op.operands[k], lane); };
  const auto holds = [&](size_t k) { return truth(op.operands[k], lane); };
  switch (op.kind) {
    case Not: return !holds(0);
    case And:
    case Min: return holds(0) && holds(1);
    case Or:
    case Max: return holds(0) || holds(1);
    case Xor: return (holds(0) && !holds(1)) || (!holds(0) && holds(1));
    case Equal: return equal(number(0), number(1));
    case NotEqual: return not_equal(number(0), number(1));
    case Less: return number(0) < number(1);
    case LessEqual: return number(0) <= number(1);
    case Cast: return not_equal(number(0), 0);
    case Select: return choose(holds(0), op.operands[1], op.operands[2]);
    default: return {};
  }
}

Lane Symbolic::source_lane(const ir::Op& op, const Lane& lane) {
  const ir::Shape& from = program().type_of(op.operands[0]).shape;
  const ir::Shape& to = program().type_of(op.result()).shape;
  Lane source(from.size(), context_.constant(0));
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    if (op.kind == Permute) {
      source[op.as<ir::Permutation>().order[axis]] = lane[axis];
    } else if (op.kind == Slice) {
      const auto& window = op.as<ir::Window>();
      source[axis] = lane[axis] * window.steps[axis] + window.starts[axis];
    } else if (from[axis] == 1) {
      continue;
    } else if (op.kind == Broadcast) {
      source[axis] = lane[axis];
    } else if (const int kept = ir::axis_after_reshape(from, to, axis); kept != ir::kNoAxis) {
      source[axis] = lane[kept];
    } else {
      Term number = context_.constant(0);
      for (size_t k = 0; k < to.size(); ++k) number = number * to[k] + lane[k];
      const int64_t after = ir::lane_count({from.begin() + axis + 1, from.end()});
      source[axis] = floor_mod(floor_div(number, after), from[axis]);
    }
  }
  return source;
}

Term Symbolic::coordinate(ir::Value value, const ir::Range& range) {
  const Term start = integer(range.start);
  const Term step = integer(range.step);
  const Interval words = interval_of(ir::DType::I64);
  const Interval ends = intersection(hull(start.interval(), integer(range.stop).interval()), words);
  const Variable trip{.kind = Variable::Kind::Trip, .value = value};
  // A variable's range may not be empty, though a loop's may: its facts then contradict.
  if (step.constant() == Integer{1}) {
    return new_variable(trip, {ends.low, std::max(ends.low, ends.high - 1)});
  }
  const Integer pace = std::max<Integer>(prover::magnitude(step.constant().value_or(1)), 1);
  return start +
         step * new_variable(trip, {0, std::max<Integer>(ends.high - ends.low - 1, 0) / pace});
}

Term Symbolic::loaded(const ir::Op& op, const Lane& lane) {
  const auto& access = op.as<ir::Access>();
  Variable variable{.kind = Variable::Kind::Loaded,
                    .value = op.result(),
                    .lane = lane,
                    .tensor = access.tensor,
                    .present = takes_part(access, lane)};
  Key key{static_cast<uint32_t>(access.tensor), variable.present.id()};
  if (access.offset) {
    variable.kind = Variable::Kind::Opaque;
  } else {
    for (const ir::AccessAxis& axis : access.axes) {
      key.push_back(variable.position.emplace_back(position(axis.bound, lane)).id());
    }
  }
  const Interval range = interval_of(program().tensors[access.tensor].dtype);
  if (access.offset || !is_only_read(program(), access.tensor))
    return new_variable(std::move(variable), range);
  // Two reads of one place in a tensor that nothing writes give one value.
  const ir::Op* loop = structure_.loop_around(structure_.scope_of(op));
  key.push_back(loop->regions[0].arguments.empty() ? op.result().id
                                                   : loop->regions[0].arguments[0].id);
  Term& element = elements_[key];
  if (!element) element = new_variable(std::move(variable), range);
  return element;
}

Term Symbolic::position(const ir::Bound& bound, const Lane& lane) {
  const Term start = integer(bound.start, lane);
  return bound.lane_axis == ir::kNoAxis ? start : start + lane[bound.lane_axis] * bound.step;
}

Formula Symbolic::inside(const ir::Bound& bound, const Lane& lane) {
  const Term place = position(bound, lane);
  Formula holds = context_.truth(true);
  if (bound.lower) holds = holds && integer(bound.lower) <= place;
  if (bound.upper) holds = holds && place < integer(bound.upper);
  return holds;
}

Formula Symbolic::is_wanted(const ir::Access& access, const Lane& lane) {
  Formula wanted = context_.truth(true);
  if (access.mask.guard) wanted = wanted && truth(access.mask.guard);
  if (access.mask.lanes) wanted = wanted && truth(access.mask.lanes, lane);
  for (const ir::Bound& edge : access.inherited) wanted = wanted && inside(edge, lane);
  return wanted;
}

Formula Symbolic::takes_part(const ir::Access& access, const Lane& lane) {
  Formula touches = is_wanted(access, lane);
  for (const ir::AccessAxis& axis : access.axes) touches = touches && inside(axis.bound, lane);
  return touches;
}

Term Symbolic::offset(const ir::Access& access, const Lane& lane) {
  Term sum = access.offset ? integer(access.offset) : context_.constant(0);
  for (const ir::AccessAxis& axis : access.axes)
    sum = sum + position(axis.bound, lane) * integer(axis.stride);
  return sum;
}

}  // namespace tilebound::plan
