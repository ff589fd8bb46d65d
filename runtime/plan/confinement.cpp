#include "runtime/plan/confinement.h"

#include <algorithm>

#include "runtime/plan/masks.h"
#include "runtime/plan/rewriter.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using ir::Value;

class Confiner : public Rewriter {
 public:
  Confiner(const ir::Program& program, bool parts_fit_32_bits)
      : Rewriter(program),
        shared_loop_(sole_block_loop(program)),
        parts_fit_32_bits_(parts_fit_32_bits),
        parts_(program.tensors.size()) {}

  ir::Program run_and_shrink_tensors() {
    ir::Program program = run();
    for (size_t k = 0; k < parts_.size(); ++k) {
      if (parts_[k].lengths.empty()) continue;
      program.tensors[k].lengths = parts_[k].lengths;
      if (parts_[k].is_copy) program.tensors[k].strides = parts_[k].strides;
    }
    return program;
  }

 private:
  /// Has no lengths where the tensor stays whole.
  struct Part {
    std::vector<Value> start;
    std::vector<Value> lengths;
    size_t parameter = 0;        ///< That it is a part of. A copy of one may have longer rows.
    std::vector<Value> strides;  ///< Of a copy.
    bool is_copy = false;
  };

  std::vector<Value> inputs(size_t count, const std::string& name) {
    std::vector<Value> values;
    for (size_t k = 0; k < count; ++k) {
      values.push_back(builder().input(ir::DType::I64, fmt::format("{}[{}]", name, k)));
    }
    return values;
  }

  void enter(const ir::Op* owner) override {
    if (owner != nullptr) return;
    if (shared_loop_ != nullptr) {
      trips_ = inputs(2 * shared_loop_->as<ir::Grid>().ranges.size(), "trips");
    }
    for (size_t k = 0; k < parts_.size(); ++k) {
      const ir::Tensor& tensor = source().tensors[k];
      if (tensor.is_parameter()) {
        parts_[k] = {inputs(tensor.rank(), tensor.name + ".part.start"),
                     inputs(tensor.rank(), tensor.name + ".part.shape"), k};
      } else if (const std::optional<size_t> original = original_of(source(), tensor)) {
        parts_[k] = {parts_[*original].start, parts_[*original].lengths, *original,
                     inputs(tensor.rank(), tensor.name + ".copy.strides"), true};
        keep_unit_stride(tensor, parts_[k]);
      }
    }
  }

  /// Backends look for the constant.
  void keep_unit_stride(const ir::Tensor& copy, Part& part) {
    for (const ir::Op& op : source().body.ops) {
      if (op.kind != Constant || op.as<ir::Literal>().bits != 1) continue;
      const auto stride = std::ranges::find(copy.strides, op.result());
      if (stride != copy.strides.end()) {
        part.strides[stride - copy.strides.begin()] = builder().integer(1);
      }
    }
  }

  void rewrite(const ir::Op& op) override {
    ir::Op translated = translate(op);
    if (op.kind == BlockLoop) {
      auto& grid = translated.as<ir::Grid>();
      filling_ = store_to_copy(op);
      if (&op == shared_loop_) take_share(grid);
      if (filling_ != nullptr) cover_part(op, grid);
    } else if (ir::is_access(op.kind)) {
      auto& access = translated.as<ir::Access>();
      if (filling_ != nullptr) clip(access);
      if (!parts_[access.tensor].lengths.empty()) move_corner(access);
    }
    add(op, std::move(translated));
  }

  Value coordinate_of(const ir::Range& range, Value trip) {
    return builder().binary(Add, range.start, builder().binary(Mul, trip, range.step));
  }

  void restrict(ir::Range& range, Value first, Value count) {
    range.start = coordinate_of(range, first);
    range.stop = coordinate_of(range, count);
    range.count = count;
  }

  void take_share(ir::Grid& grid) {
    for (size_t k = 0; k < grid.ranges.size(); ++k) {
      restrict(grid.ranges[k], trips_[2 * k], trips_[2 * k + 1]);
    }
    grid.cluster = 0;  // A share need not be whole clusters, and a hint never changes a result.
  }

  const ir::Access* store_to_copy(const ir::Op& loop) const {
    const ir::Access* found = nullptr;
    ir::for_each_op(loop.regions[0], [&](const ir::Op& op) {
      if (op.kind == Store && parts_[op.as<ir::Access>().tensor].is_copy) {
        found = &op.as<ir::Access>();
      }
    });
    return found;
  }

  /// Keeps the tiles of a repacking loop that meet the part. They stay where they were, and so as
  /// aligned as they were.
  void cover_part(const ir::Op& loop, ir::Grid& grid) {
    const Part& part = parts_[filling_->tensor];
    for (size_t axis = 0; axis < filling_->axes.size(); ++axis) {
      const std::vector<Value>& coordinates = loop.regions[0].arguments;
      const auto coordinate = std::ranges::find(coordinates, filling_->axes[axis].bound.start);
      ensure(coordinate != coordinates.end(), "a repacking loop's tile starts at no coordinate");
      ir::Range& range = grid.ranges[coordinate - coordinates.begin()];
      const Value end = builder().binary(Add, part.start[axis], part.lengths[axis]);
      const Value first = builder().binary(FloorDiv, part.start[axis], range.step);
      range = builder().range(range.name, coordinate_of(range, first), end, range.step);
    }
  }

  /// A repacking loop was written for the whole tensor, so its tiles overhang the part.
  void clip(ir::Access& access) {
    const Part& part = parts_[access.tensor];
    for (size_t axis = 0; axis < part.lengths.size(); ++axis) {
      ir::Bound& bound = access.axes[axis].bound;
      ir::Bound inner = bound;
      inner.lower = part.start[axis];
      inner.upper = builder().binary(Add, part.start[axis], part.lengths[axis]);
      bound.low = bound.high = check_without_proof(result(), bound, access.shape);
      for (const Side side : {Side::Low, Side::High}) {
        add_test(builder(), access.mask, access.shape, inner, side, bound.low, 1);
      }
    }
  }

  void move_corner(ir::Access& access) {
    ir::Builder& b = builder();
    const Part& part = parts_[access.tensor];
    // A proof of 32 bits from stated facts was about offsets from the old corner.
    if (!parts_fit_32_bits_) access.index_bits = 64;
    if (access.offset) {
      for (size_t axis = 0; axis < part.start.size(); ++axis) {
        const Value stride = mapped(source().tensors[access.tensor].strides[axis]);
        access.offset = b.binary(Sub, access.offset, b.binary(Mul, part.start[axis], stride));
      }
      return;
    }
    const Value zero = b.integer(0);
    for (size_t axis = 0; axis < access.axes.size(); ++axis) {
      // Each lane of the mask lies in the part, so the bound may shrink to it. The tensor's own
      // bounds become the part's own, which backends recognise.
      ir::Bound& bound = access.axes[axis].bound;
      const auto moved = [&](Value position) { return b.binary(Sub, position, part.start[axis]); };
      bound.start = moved(bound.start);
      if (bound.lower && bound.lower != zero) {
        bound.lower = b.binary(Max, moved(b.binary(Max, bound.lower, zero)), zero);
      }
      if (bound.upper == mapped(source().tensors[part.parameter].lengths[axis])) {
        bound.upper = part.lengths[axis];
      } else if (bound.upper) {
        bound.upper = b.binary(Min, moved(b.binary(Max, bound.upper, zero)), part.lengths[axis]);
      }
      if (part.is_copy) access.axes[axis].stride = part.strides[axis];
    }
  }

  const ir::Op* shared_loop_;
  bool parts_fit_32_bits_;
  std::vector<Part> parts_;  ///< By tensor.
  std::vector<Value> trips_;
  const ir::Access* filling_ = nullptr;  ///< The store of the loop at hand, if that one repacks.
};

}  // namespace

const ir::Op* sole_block_loop(const ir::Program& program) {
  const ir::Op* sole = nullptr;
  for (const ir::Op& op : program.body.ops) {
    if (op.kind != BlockLoop || op.as<ir::Grid>().is_helper) continue;
    if (sole != nullptr) return nullptr;
    sole = &op;
  }
  return sole;
}

std::optional<size_t> original_of(const ir::Program& program, const ir::Tensor& tensor) {
  if (tensor.kind != ir::Tensor::Kind::Scratch || tensor.starts_as_zeros) return std::nullopt;
  const auto original = std::ranges::find(program.tensors, tensor.name, &ir::Tensor::name);
  if (!original->is_parameter()) return std::nullopt;
  return original - program.tensors.begin();
}

ir::Program confine(const ir::Program& decided, bool parts_fit_32_bits) {
  return Confiner(decided, parts_fit_32_bits).run_and_shrink_tensors();
}

}  // namespace tilebound::plan
