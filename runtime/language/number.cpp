#include "runtime/language/number.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "runtime/ir/arithmetic.h"
#include "runtime/ir/verifier.h"

namespace tilebound::language {
namespace {

using ir::DType;
using ir::OpKind;
using ir::Value;

bool holds(DType dtype, WideInteger value) {
  return value >= ir::lowest_of(dtype) && value <= ir::highest_of(dtype);
}

/// Whether `value` becomes a value of `dtype` by rounding alone.
bool holds(DType dtype, double value) {
  if (!ir::is_float(dtype)) {
    return value == std::trunc(value) && std::abs(value) < 0x1p64 &&
           holds(dtype, static_cast<WideInteger>(value));
  }
  const auto rounded = [&](double x) { return ir::to_double(dtype, ir::from_double(dtype, x)); };
  if (std::isnan(value)) return std::isnan(rounded(value));
  if (std::isinf(value)) return std::isinf(rounded(value));
  // Rounding the largest double gives the largest value of a dtype that saturates.
  return std::isfinite(rounded(value)) && std::abs(value) <= rounded(DBL_MAX);
}

/// The dtype in which a weak number meets a strong one.
DType meet_weak(const Emitter& emitter, const Number& weak, DType strong) {
  if (ir::is_float(strong)) return strong;
  if (weak.precise) return DType::F32;
  const std::optional<WideInteger> constant = integer_constant(emitter, weak);
  if (constant && strong != DType::Bool && holds(strong, *constant)) return strong;
  return promote(strong, emitter.dtype_of(weak.value));
}

}  // namespace

Number weak_integer(Emitter& emitter, WideInteger value) {
  if (!holds(DType::I64, value) && !holds(DType::U64, value)) {
    throw Error(ErrorCode::Contract, "this constant does not fit 64 bits");
  }
  const DType dtype = holds(DType::I64, value) ? DType::I64 : DType::U64;
  return {emitter.constant(dtype, static_cast<ir::Bits>(value)), true};
}

Number weak_float(Emitter& emitter, double value) {
  return {emitter.constant(DType::F32, ir::from_double(DType::F32, value)), true,
          emitter.constant(DType::F64, ir::from_double(DType::F64, value))};
}

std::optional<WideInteger> integer_constant(const Emitter& emitter, const Number& number) {
  const DType dtype = emitter.dtype_of(number.value);
  const std::optional<ir::Bits> bits = emitter.constant_of(number.value);
  if (!bits || ir::is_float(dtype) || emitter.is_tile(number.value)) return std::nullopt;
  return dtype == DType::U64 ? WideInteger{*bits} : WideInteger{static_cast<int64_t>(*bits)};
}

std::optional<double> float_constant(const Emitter& emitter, const Number& number) {
  const Value value = number.precise ? number.precise : number.value;
  const DType dtype = emitter.dtype_of(value);
  const std::optional<ir::Bits> bits = emitter.constant_of(value);
  if (!bits || !ir::is_float(dtype) || emitter.is_tile(value)) return std::nullopt;
  return ir::to_double(dtype, *bits);
}

std::optional<std::string> constant_text(const Emitter& emitter, const Number& number) {
  if (const auto real = float_constant(emitter, number)) return fmt::format("{}", *real);
  const std::optional<WideInteger> integer = integer_constant(emitter, number);
  if (!integer) return std::nullopt;
  if (emitter.dtype_of(number.value) == DType::Bool) return *integer != 0 ? "True" : "False";
  return *integer < 0 ? std::to_string(static_cast<int64_t>(*integer))
                      : std::to_string(static_cast<uint64_t>(*integer));
}

DType computing_dtype(DType dtype) {
  if (dtype == DType::F64 || dtype == DType::U64) return dtype;
  return ir::is_float(dtype) ? DType::F32 : DType::I64;
}

DType result_dtype(DType dtype) {
  return dtype == DType::F16 || dtype == DType::BF16 ? dtype : computing_dtype(dtype);
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (ir::is_float(a) != ir::is_float(b)) return ir::is_float(a) ? a : b;
  if (ir::is_float(a)) return a == DType::F64 || b == DType::F64 ? DType::F64 : DType::F32;
  const auto covers = [](DType outer, DType inner) {
    return ir::lowest_of(outer) <= ir::lowest_of(inner) &&
           ir::highest_of(outer) >= ir::highest_of(inner);
  };
  if (a == DType::U64 || covers(a, b)) return a;
  return b == DType::U64 || covers(b, a) ? b : DType::I64;
}

NumberType type_of(const Emitter& emitter, const Number& number) {
  return {emitter.type_of(number.value), number.is_weak};
}

NumberType common_type(const Emitter& emitter, std::span<const Number> numbers) {
  const bool is_weak = std::ranges::all_of(numbers, &Number::is_weak);
  std::optional<DType> dtype;
  for (const Number& number : numbers) {
    const DType own = emitter.dtype_of(number.value);
    if (number.is_weak == is_weak) dtype = promote(dtype.value_or(own), own);
  }
  for (const Number& number : numbers) {
    if (number.is_weak != is_weak) dtype = meet_weak(emitter, number, *dtype);
  }
  return {{*dtype, common_shape(emitter, numbers)}, is_weak};
}

void check_tile_shape(const ir::Shape& shape) {
  if (shape.size() > ir::kMaxRank) {
    throw Error(ErrorCode::Limit, "a tile has at most {} axes, and this one has {}", ir::kMaxRank,
                shape.size());
  }
  if (ir::lane_count(shape) > ir::kMaxTileLanes) {
    throw Error(ErrorCode::Limit, "a tile has at most {} lanes, and this one has the shape {}",
                ir::kMaxTileLanes, shape_text(shape))
        .with_fix("loop over smaller tiles");
  }
}

std::optional<ir::Shape> broadcast_shape(const ir::Shape& a, const ir::Shape& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  ir::Shape shape = a;
  for (size_t k = 0; k < b.size(); ++k) {
    int64_t& extent = shape[a.size() - b.size() + k];
    if (extent != b[k] && extent != 1 && b[k] != 1) return std::nullopt;
    extent = std::max(extent, b[k]);
  }
  return shape;
}

ir::Shape common_shape(const Emitter& emitter, std::span<const Number> numbers) {
  ir::Shape shape;
  for (const Number& number : numbers) {
    const ir::Shape own = emitter.shape_of(number.value);
    std::optional<ir::Shape> joined = broadcast_shape(shape, own);
    if (!joined) {
      throw Error(ErrorCode::Type, "tiles of the shapes {} and {} do not broadcast together",
                  shape_text(shape), shape_text(own))
          .with_fix(shape.size() == own.size() ? "" : "add an axis, as in `t[:, None]`");
    }
    shape = std::move(*joined);
  }
  check_tile_shape(shape);
  return shape;
}

Value broadcast_to(Emitter& emitter, Value value, const ir::Shape& shape, std::string_view what) {
  const ir::Shape own = emitter.shape_of(value);
  // As in NumPy's assignment, leading axes of one lane may go.
  ir::Shape kept = own;
  while (kept.size() > shape.size() && kept[0] == 1) kept.erase(kept.begin());
  if (broadcast_shape(kept, shape) != shape) {
    throw Error(ErrorCode::Type, "a tile of the shape {} does not fit {}, of the shape {}",
                shape_text(own), what, shape_text(shape));
  }
  if (kept.empty() && !own.empty()) emitter.expect_block("a scalar taken from a tile");
  return emitter.broadcast(emitter.reshape(value, kept), shape);
}

std::string shape_text(const ir::Shape& shape) {
  std::string text = "(";
  for (const int64_t extent : shape)
    text += fmt::format("{}{}", text.size() > 1 ? ", " : "", extent);
  return text + (shape.size() == 1 ? ",)" : ")");
}

Value convert(Emitter& emitter, const Number& number, DType dtype) {
  if (number.precise) {
    // On the device, f64 is paid for only where the result could show it.
    const bool is_enough = ir::is_float(dtype) && dtype != DType::F64 &&
                           (dtype == DType::F32 || emitter.depth_of(number.precise) > 0);
    return emitter.cast(is_enough ? number.value : number.precise, dtype);
  }
  const std::optional<WideInteger> constant = integer_constant(emitter, number);
  if (number.is_weak && constant && ir::is_integer(dtype) && !holds(dtype, *constant)) {
    throw Error(ErrorCode::Contract, "{} does not fit {}, which holds {} to {}",
                *constant_text(emitter, number), ir::name_of(dtype), ir::lowest_of(dtype),
                ir::highest_of(dtype));
  }
  return emitter.cast(number.value, dtype);
}

Value convert_as_store(Emitter& emitter, const Number& number, DType dtype, std::string_view what) {
  const DType own = emitter.dtype_of(number.value);
  if (ir::is_float(own) && !ir::is_float(dtype)) {
    throw Error(ErrorCode::Type, "{} holds {}, and this value is {}", what, ir::name_of(dtype),
                number.is_weak ? "a float" : ir::name_of(own))
        .with_fix(fmt::format("write the conversion out: `{}(...)`", ir::name_of(dtype)));
  }
  return convert(emitter, number, dtype);
}

Value convert_filler(Emitter& emitter, const Number& number, DType dtype) {
  const std::optional<WideInteger> integer = integer_constant(emitter, number);
  const std::optional<double> real =
      integer ? static_cast<double>(*integer) : float_constant(emitter, number);
  if (!real) return convert_as_store(emitter, number, dtype, "the tile");
  if (integer && !ir::is_float(dtype) ? !holds(dtype, *integer) : !holds(dtype, *real)) {
    throw Error(ErrorCode::Type, "{} cannot hold {}", ir::name_of(dtype),
                *constant_text(emitter, number))
        .with_fix("choose a value of that dtype, or cast the tile to a wider one first");
  }
  return convert(emitter, number, dtype);
}

Number convert_to_common(Emitter& emitter, const Number& number, const NumberType& common) {
  const DType dtype = common.type.dtype;
  if (common.is_weak_float()) {
    return {convert(emitter, number, DType::F32), true, convert(emitter, number, DType::F64)};
  }
  // A negative integer wraps where it meets a u64; a cast would make that a narrowing to check.
  const bool wraps = dtype == DType::U64 && ir::is_signed_integer(emitter.dtype_of(number.value));
  const Value value = wraps
                          ? emitter.pure(OpKind::Bitcast, {emitter.cast(number.value, DType::I64)},
                                         {dtype, emitter.shape_of(number.value)})
                          : convert(emitter, number, dtype);
  return {emitter.broadcast(value, common.type.shape), common.is_weak};
}

std::vector<ir::Type> part_types(const NumberType& type) {
  if (type.is_weak_float()) return {type.type, {DType::F64}};
  return {type.type};
}

void append_parts(std::vector<Value>& parts, const Number& number) {
  parts.push_back(number.value);
  if (number.precise) parts.push_back(number.precise);
}

Number take_number(std::span<const Value>& parts, const NumberType& type) {
  const Number number = {parts[0], type.is_weak, type.is_weak_float() ? parts[1] : Value{}};
  parts = parts.subspan(number.precise ? 2 : 1);
  return number;
}

Value truth_of(Emitter& emitter, const Number& number) {
  if (emitter.is_tile(number.value)) {
    throw Error(ErrorCode::Type, "a condition is a scalar, and this is a tile of the shape {}",
                shape_text(emitter.shape_of(number.value)))
        .with_fix("use `where`, `&`, `|` and `~` for each lane, or `any` or `all` for one answer");
  }
  const DType dtype = emitter.dtype_of(number.value);
  if (!ir::is_integer(dtype)) return convert(emitter, number, DType::Bool);
  const DType wide = computing_dtype(dtype);
  return emitter.binary(OpKind::NotEqual, emitter.cast(number.value, wide), emitter.zeros({wide}));
}

Value as_index(Emitter& emitter, const Number& number, std::string_view what) {
  const DType dtype = emitter.dtype_of(number.value);
  if (!ir::is_integer(dtype)) {
    throw Error(ErrorCode::Type, "{} must be an integer, and this is {}", what,
                number.precise ? "a float" : ir::name_of(dtype))
        .with_fix(ir::is_float(dtype) ? "divide with `//`, or convert with `i64(...)`"
                                      : "to skip lanes, pass `where=` to `.load` or `.store`");
  }
  return convert(emitter, number, DType::I64);
}

}  // namespace tilebound::language
