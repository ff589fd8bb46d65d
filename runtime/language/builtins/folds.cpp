// Reductions, scans and sorts. They are emitted bare: the plan leaves the absent lanes out.
#include <algorithm>
#include <utility>

#include "runtime/language/arithmetic.h"
#include "runtime/language/builtins/builtin.h"
#include "runtime/language/tiles.h"

namespace tilebound::language {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;

/// Reduces `tile` along one axis, or `kAllAxes`, to `result`.
using Reducer = std::function<Value(Value tile, int axis, const ir::Shape& result)>;

/// Applies `reducer` as the call's `axis` and `keepdims` say.
Value reduce_axes(const Call& call, Value tile, const Reducer& reducer) {
  Emitter& emitter = call.emitter;
  ir::Shape shape = emitter.shape_of(tile);
  const int rank = static_cast<int>(shape.size());
  ir::Shape kept(rank, 1);
  if (rank > 0) emitter.expect_block(fmt::format("`{}` of a tile", call.name));
  if (!call.has("axis")) {
    const Value lanes = rank > 0 ? tile : emitter.broadcast(tile, {1});
    tile = reducer(lanes, rank > 1 ? ir::kAllAxes : 0, {});
  } else {
    std::vector<int> axes;
    for (const Object& axis : items_or_self(call["axis"])) {
      axes.push_back(checked_axis(expect_constant(emitter, axis, call.subject("axis")), rank));
    }
    std::ranges::sort(axes, std::greater{});
    if (std::ranges::adjacent_find(axes) != axes.end()) {
      throw Error(ErrorCode::Type, "{} names an axis twice", call.subject("axis"));
    }
    kept = shape;
    for (const int axis : axes) {
      kept[axis] = 1;
      shape.erase(shape.begin() + axis);
      tile = reducer(tile, axis, shape);
    }
  }
  return call.flag("keepdims") ? emitter.reshape(tile, kept) : tile;
}

Value reduce_with(const Call& call, const Number& tile, DType dtype, OpKind combiner) {
  const Value lanes = convert(call.emitter, tile, dtype);
  const auto reducer = [&](Value part, int axis, const ir::Shape& result) {
    if (!call.emitter.is_tile(lanes)) return lanes;
    return call.emitter.pure(OpKind::Reduce, {part}, {dtype, result}, ir::Fold{axis, combiner});
  };
  return reduce_axes(call, lanes, reducer);
}

Value widened(const Call& call, const Number& tile) {
  return convert(call.emitter, tile, computing_dtype(call.emitter.dtype_of(tile.value)));
}

/// The dtype of lanes that were picked from a tile of `dtype`.
DType picked_dtype(DType dtype) { return ir::is_float(dtype) ? result_dtype(dtype) : dtype; }

int last_axis_or_given(const Call& call, const Number& tile) {
  call.emitter.expect_block(fmt::format("`{}`", call.name));
  const int64_t axis = call.has("axis") ? call.constant("axis") : -1;
  return checked_axis(axis, call.emitter.type_of(tile.value).rank());
}

template <OpKind kCombiner>
Object accumulate(const Call& call) {
  const Number tile = call.number("t");
  return {Number{
      reduce_with(call, tile, computing_dtype(call.emitter.dtype_of(tile.value)), kCombiner)}};
}

template <OpKind kCombiner>
Object quantify(const Call& call) {
  return {Number{reduce_with(call, call.number("t"), DType::Bool, kCombiner)}};
}

Number extreme_of_scalars(const Call& call, OpKind kind) {
  std::vector<Object> items = call.rest.empty() ? *call["t"].items() : std::vector{call["t"]};
  for (const Argument* argument : call.rest) items.push_back(argument->object);
  std::optional<Number> best;
  for (const Object& item : items) {
    const Number number =
        expect_number(call.emitter, item, fmt::format("an argument of `{}`", call.name));
    if (call.emitter.is_tile(number.value) || call.has("axis") || call.has("keepdims")) {
      throw Error(ErrorCode::Type, "`{}` takes one tile, or several scalars", call.name)
          .with_fix(
              fmt::format("pass `axis=` by name, or use `{}imum(a, b)` for each lane", call.name));
    }
    best = best ? extremum(call.emitter, kind, *best, number) : number;
  }
  if (!best) throw Error(ErrorCode::Type, "`{}` of an empty tuple has no value", call.name);
  return *best;
}

template <OpKind kCombiner>
Object extreme(const Call& call) {
  if (!call.rest.empty() || call["t"].items() != nullptr)
    return {extreme_of_scalars(call, kCombiner)};
  Emitter& emitter = call.emitter;
  const Number tile = call.number("t");
  const DType dtype = emitter.dtype_of(tile.value);
  if (dtype == DType::Bool)
    return quantify<kCombiner == OpKind::Max ? OpKind::Or : OpKind::And>(call);
  Value best = reduce_with(call, tile, computing_dtype(dtype), kCombiner);
  if (ir::is_integer(dtype) && ir::bits_of(dtype) < 64) {
    // With no lane present, the identity must be the narrow dtype's own.
    const int64_t identity = kCombiner == OpKind::Max ? ir::lowest_of(dtype)
                                                      : static_cast<int64_t>(ir::highest_of(dtype));
    best = emitter.binary(kCombiner, best, emitter.integer(identity));
  }
  return {Number{emitter.cast(best, picked_dtype(dtype))}};
}

template <OpKind kKind>
Object locate_extreme(const Call& call) {
  if (call["axis"].items() != nullptr)
    refuse_object(call.emitter, call["axis"], call.subject("axis"), "one axis");
  const auto reducer = [&](Value tile, int axis, const ir::Shape& result) {
    return call.emitter.pure(kKind, {tile}, {DType::I64, result}, ir::Along{axis});
  };
  return {Number{reduce_axes(call, widened(call, call.tile("t")), reducer)}};
}

template <OpKind kCombiner>
Object running(const Call& call) {
  const Number tile = call.tile("t");
  const ir::Fold fold = {last_axis_or_given(call, tile), kCombiner};
  const Value lanes = widened(call, tile);
  return {Number{call.emitter.pure(OpKind::Scan, {lanes}, call.emitter.type_of(lanes), fold)}};
}

/// The values and the lanes that they came from.
std::vector<Object> sorted(const Call& call, const Number& tile, const ir::Order& order) {
  Emitter& emitter = call.emitter;
  const Value lanes = widened(call, tile);
  ir::Type type = emitter.type_of(lanes);
  if (order.keep > 0) type.shape[order.axis] = order.keep;
  const std::vector<Value> results =
      emitter.add(OpKind::Sort, {lanes}, {type, {DType::I64, type.shape}}, order);
  for (const Value result : results) {
    if (emitter.is_loaded(lanes)) emitter.mark_loaded(result);
  }
  return {{Number{emitter.cast(results[0], picked_dtype(emitter.dtype_of(tile.value)))}},
          {Number{results[1]}}};
}

Object sort(const Call& call) {
  const Number tile = call.tile("t");
  return sorted(call, tile, {last_axis_or_given(call, tile), call.flag("descending")})[0];
}

Object topk(const Call& call) {
  const Number tile = call.tile("t");
  const int axis = last_axis_or_given(call, tile);
  const int64_t extent = call.emitter.shape_of(tile.value)[axis];
  const int64_t count = call.constant("k");
  if (count < 1 || count > extent) {
    throw Error(ErrorCode::Type, "`topk` cannot take {} of {} lanes", count, extent);
  }
  return make_tuple(sorted(call, tile, {axis, true, count}));
}

/// A `reduce` or `scan` with the author's function, in the computing dtype of `t` and `init`.
class CustomFold {
 public:
  explicit CustomFold(const Call& call) : call_(call), emitter_(call.emitter) {
    const std::vector<Number> operands = {call.tile("t"), call.number("init")};
    if (emitter_.is_tile(operands[1].value)) {
      refuse_object(emitter_, call["init"], call.subject("init"), "a scalar");
    }
    const DType common = common_type(emitter_, operands).type.dtype;
    dtype_ = common == DType::Bool ? common : computing_dtype(common);
    result_dtype_ = common == DType::Bool ? common : result_dtype(common);
    lanes = convert(emitter_, operands[0], dtype_);
    initial_ = convert_to_common(emitter_, operands[1], {{dtype_}}).value;
  }

  Value lanes;

  Value apply(OpKind kind, Value tile, int axis, const ir::Shape& result) {
    const Location location = emitter_.location;
    const Site outer = std::exchange(emitter_.site, Site::Formula);
    const std::vector<Value> pair = emitter_.enter({{dtype_}, {dtype_}});
    const Object combined = call_.evaluator.call(
        call_["f"], {{.object = {Number{pair[0]}}}, {.object = {Number{pair[1]}}}});
    emitter_.location = location;
    const Number number = expect_number(emitter_, combined, "what the function returns");
    const Value yielded = convert_as_store(emitter_, number, dtype_, "the tile");
    ir::Region body = emitter_.leave({yielded});
    emitter_.site = outer;
    const Value folded = emitter_.add_around(std::move(body), kind, {tile, initial_},
                                             {{dtype_, result}}, ir::Along{axis})[0];
    if (emitter_.is_loaded(yielded)) emitter_.mark_loaded(folded);
    return folded;
  }

  Object finish(Value folded) { return {Number{emitter_.cast(folded, result_dtype_)}}; }

 private:
  const Call& call_;
  Emitter& emitter_;
  DType dtype_;
  DType result_dtype_;
  Value initial_;
};

Object reduce(const Call& call) {
  if (call["axis"].items() != nullptr)
    refuse_object(call.emitter, call["axis"], call.subject("axis"), "one axis");
  CustomFold fold(call);
  return fold.finish(
      reduce_axes(call, fold.lanes, [&](Value tile, int axis, const ir::Shape& result) {
        return fold.apply(OpKind::ReduceWith, tile, axis, result);
      }));
}

Object scan(const Call& call) {
  CustomFold fold(call);
  const int axis = last_axis_or_given(call, call.tile("t"));
  return fold.finish(
      fold.apply(OpKind::ScanWith, fold.lanes, axis, call.emitter.shape_of(fold.lanes)));
}

constexpr std::string_view kReduction = "t * axis? keepdims?";

constexpr Builtin kBuiltins[] = {
    {"sum", kReduction, accumulate<OpKind::Add>},
    {"prod", kReduction, accumulate<OpKind::Mul>},
    {"any", kReduction, quantify<OpKind::Or>},
    {"all", kReduction, quantify<OpKind::And>},
    {"max", "t ... axis? keepdims?", extreme<OpKind::Max>},
    {"min", "t ... axis? keepdims?", extreme<OpKind::Min>},
    {"argmax", kReduction, locate_extreme<OpKind::ArgMax>},
    {"argmin", kReduction, locate_extreme<OpKind::ArgMin>},
    {"cumsum", "t axis?", running<OpKind::Add>},
    {"cumprod", "t axis?", running<OpKind::Mul>},
    {"sort", "t axis? * descending?", sort},
    {"topk", "t k axis?", topk},
    {"reduce", "f t * axis? init keepdims?", reduce},
    {"scan", "f t * axis? init", scan},
};

}  // namespace

Builtins fold_builtins() { return kBuiltins; }

}  // namespace tilebound::language
