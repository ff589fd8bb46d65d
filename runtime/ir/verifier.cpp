#include "runtime/ir/verifier.h"

#include <algorithm>
#include <bit>

#include "runtime/ir/fields.h"

namespace tilebound::ir {
namespace {

using enum OpKind;

bool is_computing(DType dtype) {
  return dtype == DType::Bool || dtype == DType::F32 || bits_of(dtype) == 64;
}

/// Whether an elementwise op other than a select or a cast is defined on `dtype`.
bool is_defined_on(OpKind kind, DType dtype) {
  if (!is_computing(dtype)) return false;
  if ((kind >= Floor && kind <= Erf) || kind == Div || kind == Pow) return is_float(dtype);
  if (kind == Not || (kind >= And && kind <= Xor)) return !is_float(dtype);
  if (kind == FloorDiv || kind == Mod || kind == ShiftLeft || kind == ShiftRight) {
    return is_integer(dtype);
  }
  if (kind == NextPow2) return dtype == DType::I64;
  return dtype != DType::Bool || is_comparison(kind) || kind == Min || kind == Max;
}

class Verifier {
 public:
  explicit Verifier(const Program& program)
      : program_(program), states_(program.types.size(), State::Unseen) {}

  void run() {
    for (const Value argument : program_.body.arguments) {
      define(argument);
      expect(type(argument).is_scalar(), "the top level takes scalars");
    }
    for (const Op& op : program_.body.ops) check(op, 0);
    op_ = nullptr;
    for (const Value value : program_.body.yields) type(value);
    for (const Tensor& tensor : program_.tensors) {
      expect(tensor.rank() <= kMaxRank && tensor.strides.size() == tensor.lengths.size(),
             "a tensor has a stride for each length");
      expect(is_tensor(tensor.storage), "a tensor's storage is a tensor");
      for (const Value length : tensor.lengths) expect_index(length);
      for (const Value stride : tensor.strides) expect_index(stride);
    }
  }

 private:
  enum class State : uint8_t { Unseen, InScope, Gone };

  void expect(bool holds, const char* rule) const {
    if (holds) return;
    throw Error(ErrorCode::Internal, "malformed IR in `{}`: {}",
                op_ != nullptr ? name_of(op_->kind) : "the program", rule)
        .at(op_ != nullptr ? op_->location : Location{});
  }

  const Type& type(Value value) const {
    expect(value.id < states_.size() && states_[value.id] == State::InScope,
           "a value is defined before its use");
    return program_.types[value.id];
  }

  void define(Value value) {
    expect(value && value.id < states_.size() && states_[value.id] == State::Unseen,
           "a value is defined once");
    states_[value.id] = State::InScope;
    expect_shape(type(value).shape);
  }

  void expect_shape(const Shape& shape) const {
    expect(shape.size() <= kMaxRank &&
               std::ranges::all_of(shape, [](int64_t n) { return n > 0; }) &&
               lane_count(shape) <= kMaxTileLanes,
           "a tile's shape is within the limits");
  }
  void expect_index(Value value) const { expect(type(value) == Type{}, "a size is an i64 scalar"); }
  void expect_bool(Value value, const Shape& shape = {}) const {
    expect(type(value) == Type{DType::Bool, shape}, "a condition is a bool of the right shape");
  }
  void expect_axis(int64_t axis, const Shape& shape) const {
    expect(axis >= 0 && axis < std::ssize(shape), "an axis exists");
  }
  void expect_counts(size_t operands, size_t results, size_t regions = 0) const {
    expect(op_->operands.size() == operands && op_->results.size() == results &&
               op_->regions.size() == regions,
           "the numbers of operands, results and regions are right");
  }
  bool is_tensor(int number) const { return number >= 0 && number < std::ssize(program_.tensors); }
  const Type& operand(size_t k) const { return type(op_->operands[k]); }
  const Type& result(size_t k = 0) const { return type(op_->results[k]); }

  std::vector<Type> types_of(const std::vector<Value>& values) const {
    std::vector<Type> types;
    for (const Value value : values) types.push_back(type(value));
    return types;
  }

  struct Signature {
    std::vector<Type> arguments;
    std::vector<Type> yields;
    bool operator==(const Signature&) const = default;
  };

  Signature check(const Region& region, int depth) {
    expect(depth <= kMaxRegionDepth, "nesting is within the limit");
    for (const Value argument : region.arguments) define(argument);
    for (const Op& op : region.ops) check(op, depth);
    if (region.leave) expect_bool(region.leave);
    Signature signature{types_of(region.arguments), types_of(region.yields)};
    for (const Value argument : region.arguments) states_[argument.id] = State::Gone;
    for (const Op& op : region.ops) {
      for (const Value value : op.results) states_[value.id] = State::Gone;
    }
    return signature;
  }

  void check(const Op& op, int depth) {
    op_ = &op;
    expect(op.attribute.index() == default_attribute(op.kind).index(), "the attribute fits");
    for (const Value value : op.operands) type(value);
    for_each_operand(op, [&](Value value) { type(value); });
    const bool is_host_only = op.kind == BlockLoop || op.kind == Content;
    expect(depth == 0 ? is_host_only || is_pure(op.kind) || op.kind == Require : !is_host_only,
           "it stands at a level that allows it");
    std::vector<Signature> regions;
    for (const Region& region : op.regions) {
      expect(!region.leave || op.kind == For || op.kind == Loop, "only a loop leaves");
      regions.push_back(check(region, depth + 1));
      op_ = &op;
    }
    for (const Value value : op.results) define(value);

    if (is_elementwise(op.kind)) {
      check_elementwise(op);
    } else if (op.kind >= Broadcast && op.kind <= Take) {
      check_movement(op);
    } else if (is_access(op.kind)) {
      check_access(op);
    } else if (op.kind >= If && op.kind <= BlockLoop) {
      check_control(op, regions);
    } else if (op.kind >= Check && op.kind <= Require) {
      check_message(op);
    } else if (op.kind == Reduce || op.kind == Scan || op.kind >= ArgMax) {
      check_along_axis(op, regions);
    } else {
      check_other(op);
    }
  }

  void check_elementwise(const Op& op) const {
    const bool is_ternary = op.kind == Fma || op.kind == Select;
    expect_counts(is_ternary ? 3 : 1 + (op.kind >= Add && op.kind <= LessEqual ? 1 : 0), 1);
    const Type& last = type(op.operands.back());
    if (op.kind == Select) expect_bool(op.operands[0], last.shape);
    for (size_t k = op.kind == Select ? 1 : 0; k < op.operands.size(); ++k) {
      expect(operand(k) == last, "operands have one type");
    }
    expect(result().shape == last.shape, "the result has the operands' shape");
    if (op.kind == Bitcast) expect(bits_of(result().dtype) == bits_of(last.dtype), "widths agree");
    if (op.kind == Cast || op.kind == Bitcast) return;
    expect(op.kind == Select || is_defined_on(op.kind, last.dtype), "it is defined on the dtype");
    expect(result().dtype == (is_comparison(op.kind) ? DType::Bool : last.dtype),
           "the result's dtype is right");
  }

  void check_movement(const Op& op) const {
    expect_counts(op.kind == Concat || op.kind == Take ? 2 : 1, 1);
    const Shape& from = operand(0).shape;
    const Shape& to = result().shape;
    expect(result().dtype == operand(0).dtype, "the dtype stays");
    if (op.kind == Reshape) return expect(lane_count(from) == lane_count(to), "no lane is lost");
    if (op.kind == Broadcast && from.empty()) return;
    expect(from.size() == to.size(), "the rank stays");
    if (op.kind == Broadcast) {
      for (size_t k = 0; k < to.size(); ++k) expect(from[k] == to[k] || from[k] == 1, "axes fit");
    } else if (op.kind == Permute) {
      const std::vector<int64_t>& order = op.as<Permutation>().order;
      expect(order.size() == to.size(), "each axis has a source");
      for (size_t k = 0; k < to.size(); ++k) {
        expect_axis(order[k], from);
        expect(to[k] == from[order[k]] && std::ranges::count(order, order[k]) == 1, "axes fit");
      }
    } else if (op.kind == Slice) {
      check_window(op.as<Window>(), from, to);
    } else {
      const int axis = op.as<Along>().axis;
      expect_axis(axis, to);
      Type second{op.kind == Take ? DType::I64 : result().dtype, to};
      Shape first = from;
      first[axis] = to[axis];
      if (op.kind == Concat) second.shape[axis] -= from[axis];
      expect(first == to && operand(1) == second, "the shapes fit");
    }
  }

  void check_window(const Window& window, const Shape& from, const Shape& to) const {
    expect(window.starts.size() == to.size() && window.steps.size() == to.size(),
           "each axis has a start and a step");
    for (size_t k = 0; k < to.size(); ++k) {
      const auto last = window.starts[k] + static_cast<__int128>(window.steps[k]) * (to[k] - 1);
      expect(window.starts[k] >= 0 && window.starts[k] < from[k] && last >= 0 && last < from[k],
             "the window lies inside the tile");
    }
  }

  void check_bound(const Bound& bound, const Shape& shape) const {
    const bool is_index_tile = bound.lane_axis == kNoAxis && !type(bound.start).is_scalar();
    expect(type(bound.start) == Type{DType::I64, is_index_tile ? shape : Shape{}},
           "a position is an i64 scalar, or a tile of the whole shape");
    if (bound.lane_axis != kNoAxis) expect_axis(bound.lane_axis, shape);
    if (bound.lower) expect_index(bound.lower);
    if (bound.upper) expect_index(bound.upper);
  }

  void check_mask(const Mask& mask, const Shape& shape) const {
    if (mask.guard) expect_bool(mask.guard);
    if (mask.lanes) expect_bool(mask.lanes, shape);
    for (const Interval& interval : mask.intervals) {
      expect_axis(interval.axis, shape);
      if (interval.first) expect_index(interval.first);
      if (interval.end) expect_index(interval.end);
      expect(interval.multiple > 0, "a multiple is positive");
      expect(std::ranges::count(mask.intervals, interval.axis, &Interval::axis) == 1,
             "an axis has one interval");
    }
  }

  void check_access(const Op& op) const {
    const auto& access = op.as<Access>();
    const bool compares = op.kind == Atomic && access.atomic == AtomicKind::CompareExchange;
    expect_counts(op.kind == Load ? 0 : 1 + (compares ? 1 : 0), op.kind == Store ? 0 : 1);
    expect(is_tensor(access.tensor), "the tensor exists");
    const Tensor& tensor = program_.tensors[access.tensor];
    const Type tile{tensor.dtype, access.shape};
    for (const Value value : op.operands)
      expect(type(value) == tile, "a value has the tile's type");
    for (const Value value : op.results) expect(type(value) == tile, "a value has the tile's type");
    expect(op.kind == Load || tensor.kind != Tensor::Kind::In, "an input is only read");
    if (access.offset) expect_index(access.offset);
    expect(access.offset || std::ssize(access.axes) == tensor.rank(), "each axis has a position");
    for (const AccessAxis& axis : access.axes) {
      check_bound(axis.bound, access.shape);
      for (const Value size : {axis.bound.lower, axis.bound.upper, axis.stride}) expect_index(size);
    }
    for (const Bound& bound : access.inherited) check_bound(bound, access.shape);
    check_mask(access.mask, access.shape);
    const Placement& placement = access.placement;
    expect(placement.width >= 0 && placement.registers.size() == placement.threads.size() &&
               (placement.threads.empty() ||
                std::ssize(placement.threads) == lane_count(access.shape)),
           "a layout places every lane");
    if (access.vector_axis != kNoAxis) expect_axis(access.vector_axis, access.shape);
    expect(access.index_bits == 32 || access.index_bits == 64, "an index has 32 or 64 bits");
    expect(std::has_single_bit<unsigned>(access.align) && access.align <= 16 && access.align > 0 &&
               access.vector > 0 && access.vector <= 32,
           "alignment and vector width are in range");
  }

  void check_range(const Range& range) const {
    for (const Value value : {range.start, range.stop, range.step, range.count})
      expect_index(value);
  }

  void check_control(const Op& op, const std::vector<Signature>& regions) const {
    Signature wanted{{}, types_of(op.results)};
    if (op.kind == If) {
      expect_counts(1, op.results.size(), 2);
      expect_bool(op.operands[0]);
    } else if (op.kind == BlockLoop) {
      const auto& grid = op.as<Grid>();
      expect_counts(0, 0, 1);
      expect(grid.ranges.size() <= kMaxGridRank, "the grid's rank is within the limit");
      if (grid.condition) expect_bool(grid.condition);
      for (const Range& range : grid.ranges) check_range(range);
      wanted.arguments.resize(grid.ranges.size());
    } else {
      expect_counts(op.results.size(), op.results.size(), 1);
      wanted.arguments = types_of(op.operands);
      expect(wanted.arguments == wanted.yields, "carried values keep their types");
      if (op.kind == For) {
        check_range(op.as<Range>());
        wanted.arguments.insert(wanted.arguments.begin(), Type{});
      } else {
        expect(static_cast<bool>(op.regions[0].leave), "a loop can leave");
      }
    }
    for (const Signature& region : regions) expect(region == wanted, "a region's types fit");
  }

  void check_message(const Op& op) const {
    expect_counts(op.as<Message>().labels.size() + 1, 0);
    const Shape shape = op.kind == Report || op.kind == Print ? operand(0).shape : Shape{};
    expect_bool(op.operands[0], shape);
    const bool faults = op.kind == Check || op.kind == Report;
    expect(!faults || op.operands.size() <= kMaxFaultValues + 1, "the values fit a fault record");
    for (size_t k = 1; k < op.operands.size(); ++k) {
      expect(operand(k).shape == shape, "the values have the condition's shape");
      expect(!faults || operand(k).dtype == DType::I64, "a fault's values are i64");
      expect(op.kind != Print || is_computing(operand(k).dtype), "it prints computing dtypes");
    }
  }

  void check_along_axis(const Op& op, const std::vector<Signature>& regions) const {
    const bool is_custom = op.kind == ReduceWith || op.kind == ScanWith;
    const bool is_built_in = op.kind == Reduce || op.kind == Scan;
    expect_counts(is_custom ? 2 : 1, op.kind == Sort ? 2 : 1, is_custom ? 1 : 0);
    Type wanted = operand(0);
    const Type element{wanted.dtype};
    const int axis = std::visit(
        [](const auto& attribute) {
          if constexpr (requires { attribute.axis; }) return attribute.axis;
          return 0;
        },
        op.attribute);
    const bool keeps_axis = op.kind == Scan || op.kind == ScanWith || op.kind == Sort;
    if (keeps_axis || axis != kAllAxes) expect_axis(axis, wanted.shape);
    if (is_built_in) {
      const OpKind combiner = op.as<Fold>().combiner;
      const bool only_reduces =
          combiner == Min || combiner == Max || combiner == And || combiner == Or;
      expect((combiner == Add || combiner == Mul || (only_reduces && op.kind == Reduce)) &&
                 is_defined_on(combiner, wanted.dtype),
             "the combiner is defined on the dtype");
    }
    if (is_custom) {
      expect(operand(1) == element && regions[0] == Signature{{element, element}, {element}},
             "the combiner takes and gives scalars of the tile's dtype");
    }
    if (op.kind == Sort) {
      const int64_t keep = op.as<Order>().keep;
      expect(keep >= 0 && keep <= wanted.shape[axis], "it keeps no more lanes than there are");
      if (keep != 0) wanted.shape[axis] = keep;
      expect(result(1) == Type{DType::I64, wanted.shape}, "the lanes are i64");
    }
    if (op.kind == ArgMax || op.kind == ArgMin) wanted.dtype = DType::I64;
    if (axis == kAllAxes) wanted.shape.clear();
    if (axis != kAllAxes && !keeps_axis) wanted.shape.erase(wanted.shape.begin() + axis);
    expect(result() == wanted, "the result's type is right");
  }

  void check_dot() const {
    expect_counts(3, 1);
    const Type& a = operand(0);
    const Type& b = operand(1);
    expect(a.rank() == 2 && b.rank() == 2 && a.shape[1] == b.shape[0], "the operands contract");
    expect(a.dtype == b.dtype && (is_float(a.dtype) || bits_of(a.dtype) == 8), "the dtypes fit");
    Type sum{is_float(a.dtype) ? DType::F32 : DType::I32, {a.shape[0], b.shape[1]}};
    if (a.dtype == DType::F64) sum.dtype = DType::F64;
    expect(operand(2) == sum && result() == sum, "the addend and the result have the sum's type");
  }

  void check_other(const Op& op) const {
    switch (op.kind) {
      case Constant:
        expect_counts(0, 1);
        return expect(result().is_scalar(), "a constant is a scalar");
      case Arange:
        expect_counts(0, 1);
        return expect(result().rank() == 1 && result().dtype == DType::I64, "it is an i64 row");
      case Dot: return check_dot();
      case Pad:
        expect_counts(2, 1);
        expect(result() == operand(0) && operand(1) == Type{result().dtype}, "the types fit");
        for (const Bound& edge : op.as<Padding>().edges) check_bound(edge, result().shape);
        return check_mask(op.as<Padding>().mask, result().shape);
      case Present: expect_counts(1, 1); return expect_bool(op.results[0], operand(0).shape);
      case Content:
        expect_counts(std::min<size_t>(op.operands.size(), 1), 0);
        if (!op.operands.empty()) expect_index(op.operands[0]);
        return expect(is_tensor(op.as<ContentFact>().tensor), "the tensor exists");
      default: return expect_counts(0, 0);
    }
  }

  const Program& program_;
  std::vector<State> states_;
  const Op* op_ = nullptr;
};

}  // namespace

void verify(const Program& program) { Verifier(program).run(); }

}  // namespace tilebound::ir
