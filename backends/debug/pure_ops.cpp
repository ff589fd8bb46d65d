#include "backends/debug/pure_ops.h"

#include <algorithm>
#include <numeric>

#include "backends/debug/masks.h"
#include "plugins/sdk/tensor_memory.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::debug {
namespace {

using ir::Bits;
using ir::DType;
using ir::Op;
using ir::OpKind;

/// A tile seen as [outer, extent, inner] around one of its axes.
struct Around {
  Around(const ir::Shape& shape, int axis) : extent(shape[axis]) {
    for (int k = 0; k < axis; ++k) outer *= shape[k];
    for (size_t k = axis + 1; k < shape.size(); ++k) inner *= shape[k];
  }

  int64_t lane(int64_t before, int64_t along, int64_t after) const {
    return (before * extent + along) * inner + after;
  }

  int64_t outer = 1;
  int64_t extent;
  int64_t inner = 1;
};

void elementwise(const Op& op, Values& values) {
  const std::span<Bits> result = values[op.result()];
  const DType from = values.type_of(op.operands.back()).dtype;
  const DType to = values.type_of(op.result()).dtype;
  const size_t count = op.operands.size();
  const Bits* a = values[op.operands[0]].data();
  const Bits* b = count > 1 ? values[op.operands[1]].data() : nullptr;
  const Bits* c = count > 2 ? values[op.operands[2]].data() : nullptr;
  for (size_t lane = 0; lane < result.size(); ++lane) {
    result[lane] = ir::apply(op.kind, from, to, a[lane], b ? b[lane] : 0, c ? c[lane] : 0);
  }
}

/// Broadcast, Permute and Slice all take the operand's lane `first + sum(index[k] * steps[k])`.
void rearrange(const Op& op, Values& values) {
  const ir::Shape& from = values.type_of(op.operands[0]).shape;
  const ir::Shape& to = values.type_of(op.result()).shape;
  int64_t first = 0;
  std::vector<int64_t> steps(to.size());
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    if (op.kind == OpKind::Permute) {
      steps[axis] = Around(from, static_cast<int>(op.as<ir::Permutation>().order[axis])).inner;
    } else if (op.kind == OpKind::Slice) {
      first += op.as<ir::Window>().starts[axis] * Around(from, axis).inner;
      steps[axis] = op.as<ir::Window>().steps[axis] * Around(from, axis).inner;
    } else if (from[axis] > 1) {
      steps[axis] = Around(from, axis).inner;
    }
  }
  const std::span<Bits> source = values[op.operands[0]];
  const std::span<Bits> result = values[op.result()];
  for (Lane lane(to); lane.exists(); lane.advance()) {
    result[lane.number()] =
        source[std::inner_product(steps.begin(), steps.end(), lane.index().begin(), first)];
  }
}

void concat(const Op& op, Values& values) {
  const int axis = op.as<ir::Along>().axis;
  const Around whole(values.type_of(op.result()).shape, axis);
  Bits* next = values[op.result()].data();
  for (int64_t before = 0; before < whole.outer; ++before) {
    for (const ir::Value part : op.operands) {
      const int64_t run = values.type_of(part).shape[axis] * whole.inner;
      next = std::copy_n(values[part].data() + before * run, run, next);
    }
  }
}

void take(const Op& op, Values& values) {
  const Around tile(values.type_of(op.result()).shape, op.as<ir::Along>().axis);
  const std::span<Bits> result = values[op.result()];
  for (int64_t lane = 0; lane < std::ssize(result); ++lane) {
    const auto wanted = static_cast<int64_t>(values[op.operands[1]][lane]);
    if (wanted < 0 || wanted >= tile.extent) {
      throw Error(ErrorCode::Internal, "`take` asks for lane {} of {}", wanted, tile.extent)
          .at(op.location);
    }
    const int64_t own = lane / tile.inner % tile.extent;
    result[lane] = values[op.operands[0]][lane + (wanted - own) * tile.inner];
  }
}

/// Reduce and Scan. Floats combine in f64, so the reference does not drift along a long axis.
void fold(const Op& op, Values& values) {
  const auto& [axis, combiner] = op.as<ir::Fold>();
  const ir::Type& type = values.type_of(op.operands[0]);
  const DType wide = ir::is_float(type.dtype) ? DType::F64 : type.dtype;
  const Around tile(type.shape, axis);
  const std::span<Bits> source = values[op.operands[0]];
  const std::span<Bits> result = values[op.result()];
  for (int64_t before = 0; before < tile.outer; ++before) {
    for (int64_t after = 0; after < tile.inner; ++after) {
      Bits total = 0;
      for (int64_t along = 0; along < tile.extent; ++along) {
        const int64_t lane = tile.lane(before, along, after);
        const Bits next = ir::convert(type.dtype, wide, source[lane]);
        total = along == 0 ? next : ir::apply(combiner, wide, wide, total, next);
        if (op.kind == OpKind::Scan) result[lane] = ir::convert(wide, type.dtype, total);
      }
      if (op.kind == OpKind::Reduce) {
        result[before * tile.inner + after] = ir::convert(wide, type.dtype, total);
      }
    }
  }
}

/// Sums in f64, which is exact for the 8-bit integers too: a tile has at most 2^20 lanes.
void dot(const Op& op, Values& values) {
  const auto numbers = [&](ir::Value tile) {
    std::vector<double> lanes;
    for (const Bits bits : values[tile]) {
      lanes.push_back(ir::to_double(values.type_of(tile).dtype, bits));
    }
    return lanes;
  };
  const std::vector<double> a = numbers(op.operands[0]);
  const std::vector<double> b = numbers(op.operands[1]);
  std::vector<double> sums = numbers(op.operands[2]);
  const ir::Type& type = values.type_of(op.result());
  const int64_t columns = type.shape[1];
  const int64_t depth = values.type_of(op.operands[0]).shape[1];
  for (int64_t row = 0; row < type.shape[0]; ++row) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t column = 0; column < columns; ++column) {
        sums[row * columns + column] += a[row * depth + k] * b[k * columns + column];
      }
    }
  }
  std::ranges::transform(sums, values[op.result()].begin(), [&](double sum) {
    if (ir::is_float(type.dtype)) return ir::from_double(type.dtype, sum);
    return ir::convert(DType::I64, type.dtype, static_cast<Bits>(static_cast<int64_t>(sum)));
  });
}

void pad(const Op& op, Values& values) {
  const auto& [edges, mask] = op.as<ir::Padding>();
  const ir::Shape& shape = values.type_of(op.result()).shape;
  verify_intervals(op, mask, shape, values);
  for (Lane lane(shape); lane.exists(); lane.advance()) {
    const bool is_kept = takes_part(mask, lane, values);
    // The plan also writes masks that stand for no edge.
    if (!edges.empty() && is_kept != is_inside(edges, lane, values)) {
      throw Error(ErrorCode::Internal, "the mask of a `pad` {} lane {}, which is {}",
                  is_kept ? "keeps" : "leaves out", sdk::format_index(lane.index()),
                  is_kept ? "absent" : "present")
          .at(op.location);
    }
    values[op.result()][lane.number()] = values.lane(op.operands[is_kept ? 0 : 1], lane.number());
  }
}

}  // namespace

void evaluate_pure(const Op& op, Values& values) {
  if (ir::is_elementwise(op.kind)) return elementwise(op, values);
  const std::span<Bits> result = values[op.result()];
  switch (op.kind) {
    case OpKind::Constant: result[0] = op.as<ir::Literal>().bits; break;
    case OpKind::Arange: std::iota(result.begin(), result.end(), Bits{0}); break;
    case OpKind::Reshape: std::ranges::copy(values[op.operands[0]], result.begin()); break;
    case OpKind::Broadcast:
    case OpKind::Permute:
    case OpKind::Slice: rearrange(op, values); break;
    case OpKind::Concat: concat(op, values); break;
    case OpKind::Take: take(op, values); break;
    case OpKind::Reduce:
    case OpKind::Scan: fold(op, values); break;
    case OpKind::Dot: dot(op, values); break;
    case OpKind::Pad: pad(op, values); break;
    default:
      throw Error(ErrorCode::Internal, "`{}` is not part of a proved program", name_of(op.kind));
  }
}

}  // namespace tilebound::debug
