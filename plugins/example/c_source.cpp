// A scalar is a variable, and a tile is an array in the workspace with its lanes in row-major
// order. Each operation is one loop over the lanes `l` of its result. No bound is worked out here:
// `takes_part` prints the mask that the runtime proved sufficient, and that is all the safety
// needed.
#include "c_source.h"

#include "c_arithmetic.h"

namespace example {
namespace {

using enum ir::OpKind;
using ir::Op;
using ir::Shape;
using ir::Value;
using tilebound::Error;
using tilebound::ErrorCode;

/// How many lanes apart the neighbours along `axis` are.
int64_t step_of(const Shape& shape, int64_t axis) {
  return ir::lane_count({shape.begin() + axis + 1, shape.end()});
}

/// Where lane `l` lies along `axis`.
std::string along(const Shape& shape, int64_t axis) {
  return fmt::format("(l / {} % {})", step_of(shape, axis), shape[axis]);
}

class Printer {
 public:
  explicit Printer(const ir::Program& program) : program_(program) {}

  std::string print() {
    declare_values();
    bind_slots();
    print(program_.body);
    return fmt::format(
        "{}\nstruct fault {{ u64 program_id, site; i64 coordinates[6], values[4]; }};\n"
        "struct tiles {{\n  char nonempty;\n{}}};\nconst size_t {} = sizeof(struct tiles);\n\n"
        "void {}(const u64* slots, struct tiles* w, struct fault* fault) {{\n{}}}\n",
        kPrelude, tiles_, kWorkspaceSizeName, kEntryName, body_);
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    const std::string text = fmt::format(format, std::forward<Args>(args)...);
    if (text.starts_with('}')) --depth_;
    body_ += std::string(2 * depth_, ' ') + text + '\n';
    if (text.ends_with('{')) ++depth_;
  }

  const Shape& shape_of(Value value) const { return program_.type_of(value).shape; }
  ir::DType dtype_of(Value value) const { return program_.type_of(value).dtype; }

  /// One lane of a tile. A scalar stands in every lane.
  std::string at(Value value, std::string_view lane = "l") const {
    if (shape_of(value).empty()) return fmt::format("v{}", value.id);
    return fmt::format("w->v{}[{}]", value.id, lane);
  }

  std::vector<std::string> operands_of(const Op& op) const {
    std::vector<std::string> lanes;
    for (const Value operand : op.operands) lanes.push_back(at(operand));
    return lanes;
  }

  void for_each_lane(const Shape& shape, const std::string& statement) {
    if (shape.empty()) return line("{}", statement);
    line("for (i64 l = 0; l < {}; ++l) {}", ir::lane_count(shape), statement);
  }

  void define(Value value, const std::string& expression) {
    for_each_lane(shape_of(value), fmt::format("{} = {};", at(value), expression));
  }

  void declare_values() {
    for (Value value{1}; value.id < program_.types.size(); ++value.id) {
      const std::string type = c_type(dtype_of(value));
      if (shape_of(value).empty()) {
        line("{} v{};", type, value.id);
      } else {
        tiles_ += fmt::format("  {} v{}[{}];\n", type, value.id, ir::lane_count(shape_of(value)));
      }
    }
  }

  /// The slots are the tensors' addresses, and then the arguments of the top level.
  void bind_slots() {
    size_t slot = 0;
    for (const ir::Tensor& tensor : program_.tensors) {
      if (tensor.kind == ir::Tensor::Kind::Shared) throw lack_of("`shared`", tensor.location);
      line("{0}* t{1} = ({0}*)slots[{1}];", c_type(tensor.dtype), slot++);
    }
    for (const Value argument : program_.body.arguments) {
      define(argument, from_bits(dtype_of(argument), fmt::format("slots[{}]", slot++)));
    }
  }

  static Error lack_of(std::string_view what, tilebound::Location location) {
    return Error(ErrorCode::Target, "the backend `example` has no {}", what).at(location);
  }

  void print(const ir::Region& region) {
    for (const Op& op : region.ops) print(op);
  }

  void print(const Op& op) {
    if (ir::is_elementwise(op.kind)) {
      return define(op.result(), apply(op.kind, dtype_of(op.operands.back()), dtype_of(op.result()),
                                       operands_of(op)));
    }
    if (ir::moves_lanes(op.kind)) return define(op.result(), at(op.operands[0], source_lane(op)));
    if (ir::is_access(op.kind)) return access(op);
    switch (op.kind) {
      case Constant:
        return define(op.result(), from_bits(dtype_of(op.result()),
                                             fmt::format("{}u", op.as<ir::Literal>().bits)));
      case Arange: return define(op.result(), "l");
      case Concat: return concat(op);
      case Take: return take(op);
      case Reduce: return reduce(op);
      case Scan: return scan(op);
      case Dot: return dot(op);
      case Pad: return pad(op);
      case Barrier: return;  // Each operation finishes before the next starts.
      case If: return branch(op);
      case For:
      case Loop: return loop(op);
      case BlockLoop: return block_loop(op);
      case Check:
      case Report: return check(op);
      default: throw lack_of(fmt::format("`{}`", ir::name_of(op.kind)), op.location);
    }
  }

  // ---- Memory -----------------------------------------------------------------------------------

  std::string takes_part(const ir::Mask& mask, const Shape& shape) const {
    std::string test = mask.guard ? at(mask.guard) : "1";
    for (const ir::Interval& interval : mask.intervals) {
      const std::string lane = along(shape, interval.axis);
      if (interval.first) test += fmt::format(" && {} <= {}", at(interval.first), lane);
      if (interval.end) test += fmt::format(" && {} < {}", lane, at(interval.end));
    }
    return mask.lanes ? test + " && " + at(mask.lanes) : test;
  }

  std::string element_of(const ir::Access& access) const {
    std::string offset = access.offset ? at(access.offset) : "0";
    for (const ir::AccessAxis& axis : access.axes) {
      std::string position = at(axis.bound.start);
      if (axis.bound.lane_axis != ir::kNoAxis) {
        position +=
            fmt::format(" + {} * {}", axis.bound.step, along(access.shape, axis.bound.lane_axis));
      }
      offset += fmt::format(" + ({}) * {}", position, at(axis.stride));
    }
    return fmt::format("t{}[{}]", access.tensor, offset);
  }

  void access(const Op& op) {
    const auto& access = op.as<ir::Access>();
    const ir::DType dtype = program_.tensors[access.tensor].dtype;
    const std::string test = takes_part(access.mask, access.shape);
    const std::string element = element_of(access);
    if (op.kind == Load) {
      const char* is_true = dtype == ir::DType::Bool ? " != 0" : "";
      return define(op.result(), fmt::format("{} ? {}{} : 0", test, element, is_true));
    }
    if (op.kind == Store) {
      return for_each_lane(access.shape,
                           fmt::format("if ({}) {} = {};", test, element, at(op.operands[0])));
    }
    const std::string old = at(op.result());
    for_each_lane(access.shape,
                  fmt::format("if ({0}) {1} = {2}, {2} = {3}; else {1} = 0;", test, old, element,
                              apply_atomic(access.atomic, dtype, old, operands_of(op))));
  }

  // ---- Tiles ------------------------------------------------------------------------------------

  /// The operand's lane that a broadcast, reshape, permutation or slice puts in lane `l`.
  std::string source_lane(const Op& op) const {
    const Shape& from = shape_of(op.operands[0]);
    const Shape& to = shape_of(op.result());
    if (op.kind == Reshape) return to.empty() ? "0" : "l";
    std::string lane = "0";
    for (int axis = 0; axis < std::ssize(from); ++axis) {
      std::string position = along(to, axis);
      int64_t from_axis = axis;
      if (op.kind == Broadcast && from[axis] == 1) continue;
      if (op.kind == Permute) from_axis = op.as<ir::Permutation>().order[axis];
      if (op.kind == Slice) {
        const auto& window = op.as<ir::Window>();
        position = fmt::format("({} + {} * {})", window.starts[axis], window.steps[axis], position);
      }
      lane += fmt::format(" + {} * {}", position, step_of(from, from_axis));
    }
    return lane;
  }

  void concat(const Op& op) {
    const int axis = op.as<ir::Along>().axis;
    const auto run_of = [&](Value tile) { return step_of(shape_of(tile), axis - 1); };
    int64_t start = 0;
    for (const Value part : op.operands) {
      const std::string lane =
          fmt::format("l / {0} * {1} + {2} + l % {0}", run_of(part), run_of(op.result()), start);
      for_each_lane(shape_of(part), fmt::format("{} = {};", at(op.result(), lane), at(part)));
      start += run_of(part);
    }
  }

  void take(const Op& op) {
    const Shape& shape = shape_of(op.result());
    const int axis = op.as<ir::Along>().axis;
    define(op.result(), at(op.operands[0], fmt::format("l + ({} - {}) * {}", at(op.operands[1]),
                                                       along(shape, axis), step_of(shape, axis))));
  }

  /// Lane `l` of a fold's operand, combined with `before` unless it is the first along the axis.
  std::string folded(const Op& op, const std::string& before) const {
    const auto& [axis, combiner] = op.as<ir::Fold>();
    const Value tile = op.operands[0];
    return fmt::format(
        "{} == 0 ? {} : {}", along(shape_of(tile), axis), at(tile),
        apply(combiner, dtype_of(tile), dtype_of(tile), std::array{before, at(tile)}));
  }

  void reduce(const Op& op) {
    const Shape& shape = shape_of(op.operands[0]);
    const int axis = op.as<ir::Fold>().axis;
    const std::string total =
        at(op.result(),
           fmt::format("l / {0} * {1} + l % {1}", step_of(shape, axis - 1), step_of(shape, axis)));
    for_each_lane(shape, fmt::format("{} = {};", total, folded(op, total)));
  }

  void scan(const Op& op) {
    const int64_t step = step_of(shape_of(op.result()), op.as<ir::Fold>().axis);
    define(op.result(), folded(op, at(op.result(), fmt::format("l - {}", step))));
  }

  void dot(const Op& op) {
    const int64_t depth = shape_of(op.operands[0])[1];
    const int64_t columns = shape_of(op.result())[1];
    define(op.result(), at(op.operands[2]));
    for_each_lane(shape_of(op.result()),
                  fmt::format("for (i64 k = 0; k < {}; ++k) {} += ({}){} * {};", depth,
                              at(op.result()), c_type(dtype_of(op.result())),
                              at(op.operands[0], fmt::format("l / {} * {} + k", columns, depth)),
                              at(op.operands[1], fmt::format("k * {0} + l % {0}", columns))));
  }

  void pad(const Op& op) {
    const std::string test = takes_part(op.as<ir::Padding>().mask, shape_of(op.result()));
    define(op.result(), fmt::format("{} ? {} : {}", test, at(op.operands[0]), at(op.operands[1])));
  }

  // ---- Control ----------------------------------------------------------------------------------

  void assign(std::span<const Value> to, std::span<const Value> from) {
    for (size_t k = 0; k < to.size(); ++k) define(to[k], at(from[k]));
  }

  void branch(const Op& op) {
    line("if ({}) {{", at(op.operands[0]));
    print(op.regions[0]);
    assign(op.results, op.regions[0].yields);
    line("}} else {{");
    print(op.regions[1]);
    assign(op.results, op.regions[1].yields);
    line("}}");
  }

  void open_range(const ir::Range& range, Value coordinate) {
    line("for (i64 n = 0; n < {}; ++n) {{", at(range.count));
    define(coordinate, fmt::format("{} + {} * n", at(range.start), at(range.step)));
  }

  /// The results hold the carried values between trips, so that a trip may swap them.
  void loop(const Op& op) {
    const ir::Region& body = op.regions[0];
    assign(op.results, op.operands);
    if (op.kind == For) {
      open_range(op.as<ir::Range>(), body.arguments[0]);
    } else {
      line("for (;;) {{");
    }
    assign(std::span(body.arguments).last(op.results.size()), op.results);
    print(body);
    assign(op.results, body.yields);
    if (body.leave) line("if ({}) break;", at(body.leave));
    line("}}");
  }

  void block_loop(const Op& op) {
    const std::vector<ir::Range>& ranges = op.as<ir::Grid>().ranges;
    const ir::Region& body = op.regions[0];
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      open_range(ranges[axis], body.arguments[axis]);
      line("fault->coordinates[{}] = {};", axis, at(body.arguments[axis]));
    }
    print(body);
    line("if (fault->site) return;");
    for (size_t axis = 0; axis < ranges.size(); ++axis) line("}}");
  }

  /// The first fault is kept. A failed `check` also ends the block; a `report` does not.
  void check(const Op& op) {
    std::string record = fmt::format("fault->site = {}", op.as<ir::Message>().site);
    for (size_t k = 1; k < op.operands.size(); ++k) {
      record += fmt::format(", fault->values[{}] = {}", k - 1, at(op.operands[k]));
    }
    const Value holds = op.operands[0];
    for_each_lane(shape_of(holds), fmt::format("if (!{} && !fault->site) {};", at(holds), record));
    if (op.kind == Check) line("if (!{}) return;", at(holds));
  }

  const ir::Program& program_;
  std::string tiles_;
  std::string body_;
  int depth_ = 1;
};

}  // namespace

std::string print_c(const ir::Program& program) { return Printer(program).print(); }

}  // namespace example
