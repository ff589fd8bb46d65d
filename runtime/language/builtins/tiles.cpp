// Making tiles, and changing their shapes and edges.
#include "runtime/language/tiles.h"

#include "runtime/language/builtins/builtin.h"
#include "runtime/language/difference.h"

namespace tilebound::language {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;

ir::Shape checked(ir::Shape shape) {
  for (const int64_t extent : shape) {
    if (extent > 0) continue;
    throw Error(ErrorCode::Type, "a tile's extents must be positive, and these are {}",
                shape_text(shape));
  }
  check_tile_shape(shape);
  return shape;
}

Object filled(const Call& call, const Number& value, DType otherwise) {
  const ir::Shape shape = checked(call.shape("shape"));
  const DType dtype = call.has("dtype") ? call.dtype("dtype") : otherwise;
  return {Number{
      broadcast_to(call.emitter, convert_filler(call.emitter, value, dtype), shape, "the tile")}};
}

Object zeros(const Call& call) { return filled(call, weak_integer(call.emitter, 0), DType::F32); }

Object full(const Call& call) {
  const Number value = call.number("value");
  return filled(call, value, call.emitter.dtype_of(value.value));
}

Object arange(const Call& call) {
  Emitter& emitter = call.emitter;
  const Value first = expect_index(emitter, call["n"], "an argument of `arange`");
  const Value start = call.has("stop") ? first : emitter.integer(0);
  const Value stop =
      call.has("stop") ? expect_index(emitter, call["stop"], call.subject("stop")) : first;
  const std::optional<int64_t> count = constant_difference(emitter, stop, start);
  if (!count) {
    throw Error(ErrorCode::Type, "`arange` needs a constant number of lanes")
        .with_fix("use a `Const` parameter, or `const(next_pow2(n))`");
  }
  return {Number{emitter.binary(OpKind::Add, start, emitter.lane_numbers(checked({*count}), 0))}};
}

Object pad(const Call& call) {
  Emitter& emitter = call.emitter;
  const Number tile = call.number("t");
  const Number filler = call.number("value");
  if (emitter.is_tile(filler.value))
    refuse_object(emitter, {filler}, call.subject("value"), "a scalar");
  const ir::Type type = emitter.type_of(tile.value);
  const Value value = convert_filler(emitter, filler, type.dtype);
  if (type.is_scalar() || !emitter.is_in_block()) return {tile};
  return {Number{emitter.pure(OpKind::Pad, {tile.value, value}, type, ir::Padding{})}};
}

Object present(const Call& call) {
  Emitter& emitter = call.emitter;
  const Value tile = call.number("t").value;
  const ir::Shape shape = emitter.shape_of(tile);
  if (shape.empty() || !emitter.is_in_block()) {
    return {Number{emitter.broadcast(emitter.boolean(true), shape)}};
  }
  return {Number{emitter.pure(OpKind::Present, {tile}, {DType::Bool, shape})}};
}

Object concat(const Call& call) {
  std::vector<Number> tiles;
  for (const Object& item : call.spread()) {
    tiles.push_back(expect_number(call.emitter, item, "what `concat` joins"));
    if (call.emitter.is_tile(tiles.back().value)) continue;
    refuse_object(call.emitter, item, "what `concat` joins", "a tile (`axis=` goes by name)");
  }
  if (tiles.empty()) throw Error(ErrorCode::Type, "`concat` needs at least one tile");
  const int64_t axis = call.has("axis") ? call.constant("axis") : 0;
  return {concatenate(call.emitter, tiles,
                      checked_axis(axis, call.emitter.type_of(tiles[0].value).rank()))};
}

Object dot(const Call& call) {
  const auto* precision = call["precision"].as<std::string>();
  if (call.has("precision") &&
      (precision == nullptr || (*precision != "tf32" && *precision != "f32"))) {
    throw Error(ErrorCode::Type, R"({} is "f32" or "tf32")", call.subject("precision"));
  }
  const Number a = call.number("a");
  const bool allow_tf32 = precision != nullptr && *precision == "tf32";
  return {multiply_matrices(call.emitter, a, call.number("b"), {allow_tf32})};
}

const Number& self_of(const Call& call) { return *call.self->as<Number>(); }

Object astype(const Call& call) {
  return {Number{convert(call.emitter, self_of(call), call.dtype("dtype"))}};
}

Object permute(const Call& call) {
  const int rank = call.emitter.type_of(self_of(call).value).rank();
  return {permute_tile(call.emitter, self_of(call), permutation_of(call, rank))};
}

Object reshape(const Call& call) {
  return {reshape_tile(call.emitter, self_of(call),
                       expect_extents(call.emitter, call.spread(), "a tile's extent"))};
}

constexpr Builtin kBuiltins[] = {
    {"zeros", "shape dtype?", zeros}, {"full", "shape value dtype?", full},
    {"arange", "n stop?", arange},    {"pad", "t value", pad},
    {"present", "t", present},        {"concat", "... axis?", concat},
    {"dot", "a b * precision?", dot},
};

constexpr Builtin kMethods[] = {
    {"astype", "dtype", astype},
    {"permute", "...", permute},
    {"reshape", "...", reshape},
};

}  // namespace

Builtins tile_builtins() { return kBuiltins; }

Builtins tile_methods() { return kMethods; }

}  // namespace tilebound::language
