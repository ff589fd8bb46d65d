#include "runtime/ir/simplify.h"

#include <algorithm>
#include <array>

#include "runtime/ir/arithmetic.h"

namespace tilebound::ir {
namespace {

using enum OpKind;

Value fold_constants(Builder& builder, const Op& op, const Type& type) {
  std::array<Bits, 3> bits{};
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const std::optional<Bits> known = builder.constant_of(op.operands[i]);
    if (!known) return {};
    bits.at(i) = *known;
  }
  const DType operand = builder.dtype_of(op.operands.back());
  const Bits folded = apply(op.kind, operand, type.dtype, bits[0], bits[1], bits[2]);
  return builder.broadcast(builder.constant(type.dtype, folded), type.shape);
}

/// The operand of the op that defines `value`, if that op is of `kind`.
Value operand_if(const Builder& builder, Value value, OpKind kind) {
  const Op* source = builder.definition(value);
  return source != nullptr && source->kind == kind ? source->operands[0] : Value{};
}

/// Computes before a broadcast what would be computed alike in each lane after it.
Value fold_uniform(Builder& builder, const Op& op, const Type& type) {
  std::vector<Value> sources;
  Shape narrow;
  for (const Value operand : op.operands) {
    const Value source = operand_if(builder, operand, Broadcast);
    if (!source) return {};
    const Shape& shape = builder.program().type_of(source).shape;
    if (narrow.empty()) narrow = shape;
    if (!shape.empty() && shape != narrow) return {};
    sources.push_back(source);
  }
  for (Value& source : sources) source = builder.broadcast(source, narrow);
  return builder.broadcast(builder.pure(op.kind, sources, {type.dtype, narrow}), type.shape);
}

/// Whether the slice `op` of a broadcast of `source` cuts only axes that the broadcast made.
bool cuts_only_copies(const Shape& source, const Op& op, const Shape& shape) {
  for (size_t axis = 0; axis < source.size(); ++axis) {
    const bool is_whole = source[axis] == shape[axis] && op.as<Window>().steps[axis] == 1;
    if (source[axis] != 1 && !is_whole) return false;
  }
  return true;
}

/// Whether `to` holds every value of `from`.
bool widens(DType from, DType to) {
  if (is_float(from) || is_float(to)) {
    return is_float(from) && (to == DType::F64 || (to == DType::F32 && from != DType::F64));
  }
  return lowest_of(to) <= lowest_of(from) && highest_of(from) <= highest_of(to);
}

Value simplify_cast(Builder& builder, Value value, DType to) {
  const DType from = builder.dtype_of(value);
  if (from == to) return value;
  const Value origin = operand_if(builder, value, Cast);
  const bool returns = origin && builder.dtype_of(origin) == to && widens(to, from);
  return returns ? origin : Value{};
}

/// Identities of integers and bools with one constant operand, or two equal ones. A tile is never
/// dropped, because the result has its edges.
Value simplify_exact(Builder& builder, const Op& op, const Type& type) {
  const Value a = op.operands[0];
  const Value b = op.operands[1];
  const DType dtype = builder.dtype_of(a);
  if (is_float(dtype)) return {};
  const OpKind kind = op.kind;
  const bool commutes =
      kind == Add || kind == Mul || kind == Min || kind == Max || (kind >= And && kind <= Xor);
  if (a == b) {
    if (kind == Min || kind == Max || kind == And || kind == Or) return a;
    if (type.is_scalar() && (kind == Sub || is_comparison(kind))) {
      return builder.constant(type.dtype, apply(kind, dtype, type.dtype, 0, 0));
    }
  }
  for (const auto& [other, fixed] : {std::pair{a, b}, std::pair{b, a}}) {
    const std::optional<Bits> known = builder.constant_of(fixed);
    if (!known || (!commutes && fixed != b)) continue;
    if (commutes && *known == identity_of(kind, dtype)) return other;
    if (*known == 0 && (kind == Sub || kind == ShiftLeft || kind == ShiftRight)) return other;
    if (*known == 1 && kind == FloorDiv) return other;
    if (!type.is_scalar()) continue;
    if (*known == 0 && (kind == Mul || kind == And)) return fixed;
    if (*known == identity_of(And, dtype) && kind == Or) return fixed;
    if (*known == 1 && kind == Mod) return builder.constant(dtype, 0);
  }
  return {};
}

Value simplify_select(Builder& builder, const Op& op, const Type& type) {
  if (!type.is_scalar()) return {};
  const Value condition = op.operands[0];
  if (const std::optional<Bits> known = builder.constant_of(condition)) {
    return op.operands[*known != 0 ? 1 : 2];
  }
  if (op.operands[1] == op.operands[2]) return op.operands[1];
  const bool is_condition = type.dtype == DType::Bool &&
                            builder.constant_of(op.operands[1]) == Bits{1} &&
                            builder.constant_of(op.operands[2]) == Bits{0};
  return is_condition ? condition : Value{};
}

Value simplify_elementwise(Builder& builder, const Op& op, const Type& type) {
  if (const Value folded = fold_constants(builder, op, type)) return folded;
  if (const Value uniform = fold_uniform(builder, op, type)) return uniform;
  const Value first = op.operands[0];
  switch (op.kind) {
    case Cast: return simplify_cast(builder, first, type.dtype);
    case Bitcast: return builder.dtype_of(first) == type.dtype ? first : Value{};
    case Not: return operand_if(builder, first, Not);
    case Select: return simplify_select(builder, op, type);
    default: return op.operands.size() == 2 ? simplify_exact(builder, op, type) : Value{};
  }
}

Value simplify_movement(Builder& builder, const Op& op, const Type& type) {
  const Value tile = op.operands[0];
  const bool keeps_order =
      op.kind == Broadcast || op.kind == Reshape ||
      (op.kind == Slice &&
       std::ranges::all_of(op.as<Window>().steps, [](int64_t step) { return step == 1; })) ||
      (op.kind == Permute && std::ranges::is_sorted(op.as<Permutation>().order));
  if (keeps_order && builder.program().type_of(tile) == type) return tile;
  const Value source = operand_if(builder, tile, Broadcast);
  if (!source) return {};
  const Shape& narrow = builder.program().type_of(source).shape;
  const bool spreads_source = narrow.empty() || op.kind == Broadcast ||
                              (op.kind == Slice && cuts_only_copies(narrow, op, type.shape));
  return spreads_source ? builder.broadcast(source, type.shape) : Value{};
}

}  // namespace

Value simplify(Builder& builder, const Op& op, const Type& type) {
  if (is_elementwise(op.kind)) return simplify_elementwise(builder, op, type);
  if (moves_lanes(op.kind)) return simplify_movement(builder, op, type);
  return {};
}

}  // namespace tilebound::ir
