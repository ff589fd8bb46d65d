#include "runtime/language/tiles.h"

#include <algorithm>
#include <numeric>

#include "runtime/language/view.h"

namespace tilebound::language {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;

struct Run {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 1;
};

/// The lanes that a subscript takes from an axis of `extent` lanes.
Run run_of(Emitter& emitter, const Object& item, int64_t extent) {
  constexpr std::string_view kWhat = "a position in a tile";
  const Slice* slice = item.as<Slice>();
  const auto position = [&](Value given, int64_t otherwise) {
    return given ? expect_constant(emitter, {Number{given}}, kWhat) : otherwise;
  };
  if (slice == nullptr) {
    const int64_t lane = expect_constant(emitter, item, kWhat);
    if (lane >= 0 && lane < extent) return {lane};
    throw Error(ErrorCode::Type, "lane {} lies outside an axis of {} lanes", lane, extent);
  }
  const int64_t step = step_of(emitter, *slice);
  const int64_t start = position(slice->start, step > 0 ? 0 : extent - 1);
  const int64_t stop = position(slice->stop, step > 0 ? extent : -1);
  if (start >= 0 && start < extent && (step > 0 ? stop > start : stop < start)) {
    const WideInteger count = (WideInteger{stop} - start - (step > 0 ? 1 : -1)) / step + 1;
    const WideInteger last = start + (count - 1) * step;
    if (last >= 0 && last < extent)
      return {start, count > 1 ? step : 1, static_cast<int64_t>(count)};
  }
  throw Error(ErrorCode::Type, "the slice {}:{} is empty or leaves an axis of {} lanes", start,
              stop, extent);
}

/// The host evaluates only scalars.
Number reshaped(Emitter& emitter, Value tile, const ir::Shape& shape) {
  if (shape.empty() && emitter.is_tile(tile)) emitter.expect_block("a scalar taken from a tile");
  check_tile_shape(shape);
  return {emitter.reshape(tile, shape)};
}

DType product_dtype(DType a, DType b) {
  if (a != b) {
    throw Error(ErrorCode::Type, "`@` takes operands of one dtype, and these are {} and {}",
                ir::name_of(a), ir::name_of(b))
        .with_fix(fmt::format("convert one of them, as in `t.astype({})`",
                              ir::name_of(ir::bits_of(a) < ir::bits_of(b) ? a : b)));
  }
  if (a == DType::I8 || a == DType::U8) return DType::I32;
  if (ir::is_float(a)) return computing_dtype(a);
  throw Error(ErrorCode::Type, "`@` takes floats or 8-bit integers, and these are {}",
              ir::name_of(a))
      .with_note("integer arithmetic gives i64, whatever its operands");
}

}  // namespace

Number subscript_tile(Emitter& emitter, const Number& tile, const std::vector<Object>& items) {
  const ir::Type type = emitter.type_of(tile.value);
  ir::Window window;
  ir::Shape taken;
  ir::Shape shape;
  for (const Object& item :
       complete_subscripts(items, type.shape.size(), describe(emitter, {tile}))) {
    if (item.is_none()) {
      shape.push_back(1);
      continue;
    }
    const Run run = run_of(emitter, item, type.shape[taken.size()]);
    window.starts.push_back(run.start);
    window.steps.push_back(run.step);
    taken.push_back(run.count);
    if (item.as<Slice>() != nullptr) shape.push_back(run.count);
  }
  const bool takes_all = taken == type.shape && std::ranges::count(window.steps, 1) == type.rank();
  return reshaped(emitter,
                  takes_all
                      ? tile.value
                      : emitter.pure(OpKind::Slice, {tile.value}, {type.dtype, taken}, window),
                  shape);
}

Number permute_tile(Emitter& emitter, const Number& tile, const std::vector<int64_t>& order) {
  if (std::ranges::is_sorted(order)) return tile;
  const ir::Type type = emitter.type_of(tile.value);
  ir::Shape shape;
  for (const int64_t axis : order) shape.push_back(type.shape[axis]);
  return {emitter.pure(OpKind::Permute, {tile.value}, {type.dtype, shape}, ir::Permutation{order})};
}

Number reshape_tile(Emitter& emitter, const Number& tile, ir::Shape shape) {
  const ir::Shape own = emitter.shape_of(tile.value);
  const std::string wanted = shape_text(shape);
  const auto missing = std::ranges::find(shape, -1);
  if (missing != shape.end()) *missing = 1;
  const bool is_positive = std::ranges::all_of(shape, [](int64_t extent) { return extent > 0; });
  if (is_positive && missing != shape.end()) *missing = ir::lane_count(own) / ir::lane_count(shape);
  if (!is_positive || ir::lane_count(shape) != ir::lane_count(own)) {
    throw Error(ErrorCode::Type, "a tile of the shape {} cannot take the shape {}", shape_text(own),
                wanted);
  }
  return reshaped(emitter, tile.value, shape);
}

Number concatenate(Emitter& emitter, const std::vector<Number>& tiles, int axis) {
  DType dtype = emitter.dtype_of(tiles[0].value);
  for (const Number& tile : tiles) dtype = promote(dtype, emitter.dtype_of(tile.value));
  Value joined = convert(emitter, tiles[0], dtype);
  for (const Number& tile : std::span(tiles).subspan(1)) {
    ir::Shape shape = emitter.shape_of(joined);
    const ir::Shape next = emitter.shape_of(tile.value);
    ir::Shape matching = shape;
    if (next.size() == shape.size()) matching[axis] = next[axis];
    if (next != matching) {
      throw Error(ErrorCode::Type, "tiles of the shapes {} and {} cannot be joined along axis {}",
                  shape_text(shape), shape_text(next), axis);
    }
    shape[axis] += next[axis];
    check_tile_shape(shape);
    joined = emitter.pure(OpKind::Concat, {joined, convert(emitter, tile, dtype)}, {dtype, shape},
                          ir::Along{axis});
  }
  return {joined};
}

int checked_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw Error(ErrorCode::Type, "there is no axis {}: the rank is {}", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int64_t> reversed_axes(size_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

Number multiply_matrices(Emitter& emitter, const Number& a, const Number& b, ir::Product product) {
  emitter.expect_block("`@`");
  const ir::Type left = emitter.type_of(a.value);
  const ir::Type right = emitter.type_of(b.value);
  const auto is_usable = [](const ir::Type& type) { return type.rank() == 1 || type.rank() == 2; };
  if (!is_usable(left) || !is_usable(right) || left.shape.back() != right.shape[0]) {
    throw Error(ErrorCode::Type, "`@` takes tiles of the shapes (M, K) and (K, N), not {} and {}",
                shape_text(left.shape), shape_text(right.shape));
  }
  // As in NumPy, a vector is a row on the left and a column on the right, and that axis then goes.
  const int64_t rows = left.rank() == 2 ? left.shape[0] : 1;
  const int64_t columns = right.rank() == 2 ? right.shape[1] : 1;
  const ir::Type type = {product_dtype(left.dtype, right.dtype), {rows, columns}};
  check_tile_shape(type.shape);
  ir::Shape shape(left.shape.begin(), left.shape.end() - 1);
  shape.insert(shape.end(), right.shape.begin() + 1, right.shape.end());
  product.allow_tf32 = product.allow_tf32 && left.dtype == DType::F32;
  const Value result =
      emitter.pure(OpKind::Dot,
                   {emitter.reshape(a.value, {rows, right.shape[0]}),
                    emitter.reshape(b.value, {right.shape[0], columns}), emitter.zeros(type)},
                   type, product);
  return {emitter.reshape(result, shape)};
}

std::optional<Number> accumulate_product(Emitter& emitter, const Number& product,
                                         const Number& addend) {
  const ir::Type type = emitter.type_of(product.value);
  const ir::Op* dot = emitter.definition(product.value);
  if (dot == nullptr || dot->kind != OpKind::Dot ||
      emitter.constant_of(dot->operands[2]) != ir::Bits{0} ||
      emitter.type_of(addend.value) != type) {
    return std::nullopt;
  }
  return Number{emitter.pure(OpKind::Dot, {dot->operands[0], dot->operands[1], addend.value}, type,
                             dot->attribute)};
}

}  // namespace tilebound::language
