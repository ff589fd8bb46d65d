// Scalars and tiles as the language sees them: promotion, conversion and broadcasting.
#pragma once

#include <span>

#include "runtime/language/emitter.h"

namespace tilebound::language {

/// A scalar or a tile. A *weak* number is a scalar made from literals and `Index` values, which
/// takes the dtype of what it meets. Until then a weak float is computed in both f32 and f64, and
/// the one that goes unused is dead code.
struct Number {
  ir::Value value;
  bool is_weak = false;
  ir::Value precise;  ///< The f64 twin of a weak float.

  bool operator==(const Number&) const = default;
};

/// Holds every i64 and every u64.
__extension__ using WideInteger = __int128;

/// A `contract` error unless it fits 64 bits.
Number weak_integer(Emitter& emitter, WideInteger value);
Number weak_float(Emitter& emitter, double value);
/// The value of a constant scalar of an integer dtype or bool.
std::optional<WideInteger> integer_constant(const Emitter& emitter, const Number& number);
std::optional<double> float_constant(const Emitter& emitter, const Number& number);
/// Such as "3", "0.5" or "True"; nothing for a run-time value or a tile.
std::optional<std::string> constant_text(const Emitter& emitter, const Number& number);

/// The dtype in which arithmetic on `dtype` is done: i64, u64, f32 or f64.
ir::DType computing_dtype(ir::DType dtype);
/// The dtype of arithmetic's result: the computing dtype, except that 16-bit floats stay.
ir::DType result_dtype(ir::DType dtype);
/// The dtype that two dtypes meet in.
ir::DType promote(ir::DType a, ir::DType b);

struct NumberType {
  ir::Type type;
  bool is_weak = false;

  bool is_weak_float() const { return is_weak && ir::is_float(type.dtype); }
  bool operator==(const NumberType&) const = default;
};

NumberType type_of(const Emitter& emitter, const Number& number);
/// The dtype that `numbers` meet in, and their broadcast shape.
NumberType common_type(const Emitter& emitter, std::span<const Number> numbers);

/// A `limit` error for too many lanes or axes.
void check_tile_shape(const ir::Shape& shape);
/// NumPy's rule; nothing where the shapes do not broadcast.
std::optional<ir::Shape> broadcast_shape(const ir::Shape& a, const ir::Shape& b);
ir::Shape common_shape(const Emitter& emitter, std::span<const Number> numbers);
/// `what` names the place that has `shape`, for the error.
ir::Value broadcast_to(Emitter& emitter, ir::Value value, const ir::Shape& shape,
                       std::string_view what);
/// Such as "(8, 32)".
std::string shape_text(const ir::Shape& shape);

/// A cast that the author wrote.
ir::Value convert(Emitter& emitter, const Number& number, ir::DType dtype);
/// A cast that the language implies, so never from float to integer. `what` names the destination.
ir::Value convert_as_store(Emitter& emitter, const Number& number, ir::DType dtype,
                           std::string_view what);
/// Of a value that fills lanes, as in `pad`: a constant must be one that `dtype` can hold.
ir::Value convert_filler(Emitter& emitter, const Number& number, ir::DType dtype);
/// To a type that `common_type` gave.
Number convert_to_common(Emitter& emitter, const Number& number, const NumberType& common);

/// The IR values of a number of `type`: two for a weak float, else one.
std::vector<ir::Type> part_types(const NumberType& type);
void append_parts(std::vector<ir::Value>& parts, const Number& number);
/// Takes its parts from the front of `parts`.
Number take_number(std::span<const ir::Value>& parts, const NumberType& type);

/// Python's truth of a scalar, as a bool.
ir::Value truth_of(Emitter& emitter, const Number& number);
/// The i64 of an integer that gives a position or a size. `what` names it for the error.
ir::Value as_index(Emitter& emitter, const Number& number, std::string_view what);

}  // namespace tilebound::language
