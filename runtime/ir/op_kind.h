// The operations of the tile IR and what each one means.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tilebound::ir {

/// Every operation is total: none traps and none is undefined, so a pure one may move freely.
///
/// Arithmetic happens only in the *computing dtypes*: i64 and u64, which wrap, f32, f64 and bool.
/// Other dtypes are only moved, selected and cast. A backend may use fewer bits where that gives
/// the same result, and may fuse a float product with the sum that uses it.
enum class OpKind : uint8_t {
  Constant,  ///< A scalar. Attribute: `Literal`.
  Arange,    ///< The i64 tile 0, 1, ..., of rank 1.

  // Elementwise. All operands have the result's shape.
  Negate,
  Abs,
  Not,       ///< Of a bool, or of each bit of an integer.
  NextPow2,  ///< The least power of two, 1 or more, that reaches the i64 operand; at most 2^62.
  Floor,
  Ceil,
  Round,  ///< Halves go to even.
  Exp,
  Exp2,
  Log,
  Log2,
  Log1p,
  Sqrt,
  Rsqrt,
  Sin,
  Cos,
  Tanh,
  Erf,
  Add,
  Sub,
  Mul,
  Div,       ///< Of floats.
  FloorDiv,  ///< Of integers, rounding down. A divisor of 0 gives 0.
  Mod,       ///< Of integers, with the divisor's sign. A divisor of 0 gives 0.
  Min,       ///< NaN if either is.
  Max,       ///< NaN if either is.
  Pow,       ///< Of floats.
  And,
  Or,
  Xor,
  ShiftLeft,   ///< A count outside 0..63 shifts every bit out.
  ShiftRight,  ///< Likewise. Arithmetic for i64.
  Equal,
  NotEqual,  ///< True where either is NaN.
  Less,
  LessEqual,
  Fma,
  Select,  ///< (condition, if true, if false), of any dtype.
  /// Between any two dtypes. Integers keep their low bits; floats round to nearest even, and
  /// those of 8 and 4 bits saturate; float to integer truncates and saturates, NaN giving 0; to
  /// bool is `!= 0`.
  Cast,
  Bitcast,  ///< Between dtypes of one width.

  // Lanes change places.
  Broadcast,  ///< Of a scalar, or of a tile of the result's rank along its axes of extent 1.
  Reshape,    ///< Keeps the row-major order. A tile of one lane may become a scalar.
  Permute,    ///< Attribute: `Permutation`.
  Slice,      ///< Attribute: `Window`.
  Concat,     ///< (first, second). Attribute: `Along`.
  /// (tile, i64 lanes), both of the result's shape: along the axis, lane `l` takes the tile's lane
  /// `lanes[l]`, which is in range. Attribute: `Along`.
  Take,

  /// (tile): the axis is dropped. Attribute: `Fold`. Lanes combine in any order.
  Reduce,
  Scan,  ///< (tile), inclusive. Attribute: `Fold`.
  /// (a[M,K], b[K,N], addend[M,N]). `a` and `b` have one dtype, any float or an 8-bit integer; the
  /// rest are f32, f64 or a wrapping i32. Attribute: `Product`.
  Dot,
  /// (tile, scalar): the scalar replaces the lanes that the mask leaves out. Attribute: `Padding`.
  Pad,

  Load,    ///< Lanes that the mask leaves out are 0. Attribute: `Access`.
  Store,   ///< (value), of the tensor's dtype. Attribute: `Access`.
  Atomic,  ///< (value), or (expected, new); gives the old values, or 0. Attribute: `Access`.
  /// Accesses before it take effect before those after it, throughout the block. Between two
  /// barriers no accesses of a block conflict, so a backend may reorder and interleave them.
  Barrier,

  /// (scalar condition), with two regions whose yields become the results.
  If,
  /// (initial values). Attribute: `Range`. The region takes the coordinate and the carried values,
  /// and yields the next carried values, the last of which become the results.
  For,
  /// (initial values). Like `For` with no coordinate: it repeats until its region leaves.
  Loop,
  /// At the top level. Attribute: `Grid`. The region takes the coordinates, and runs once for each
  /// block, in any order. Block loops run one after another, and none starts after a fault.
  BlockLoop,

  /// (scalar condition, i64 values): where false, a fault, and the block stops. Attribute:
  /// `Message`.
  Check,
  /// (condition, i64 values), of one shape: a fault with the values of any lane where the condition
  /// is false. The block goes on. Attribute: `Message`.
  Report,
  /// (condition, values in computing dtypes), of one shape: prints a line for each lane where the
  /// condition holds, each value after its label and then the text. Attribute: `Message`.
  Print,

  // The rest never reach a backend.
  /// (scalar condition, values to show). At the top level the host checks it. Inside a block it is
  /// an obligation, which is proved or checked at launch. Attribute: `Message`.
  Require,
  Content,  ///< () or (below): a fact about a tensor's elements. Attribute: `ContentFact`.
  Present,  ///< (tile): true in the lanes that are not absent.
  ArgMax,   ///< (tile): the first such lane, as i64. Attribute: `Along`.
  ArgMin,
  Sort,  ///< (tile) gives the values and the i64 lanes that they came from. Attribute: `Order`.
  /// (tile, scalar initial value). The region takes two scalars and yields one. Attribute: `Along`.
  ReduceWith,
  ScanWith,
};

/// The name in the IR's text, such as "floor_div".
const char* name_of(OpKind kind);
std::optional<OpKind> op_kind_named(std::string_view name);

inline bool is_elementwise(OpKind kind) {
  return kind >= OpKind::Negate && kind <= OpKind::Bitcast;
}
inline bool is_comparison(OpKind kind) {
  return kind >= OpKind::Equal && kind <= OpKind::LessEqual;
}
/// Whether each lane of its result is a lane of its one operand, at a place that is known.
inline bool moves_lanes(OpKind kind) { return kind >= OpKind::Broadcast && kind <= OpKind::Slice; }
inline bool is_access(OpKind kind) { return kind >= OpKind::Load && kind <= OpKind::Atomic; }
/// Whether its results depend on its operands alone, and it does nothing else.
inline bool is_pure(OpKind kind) { return kind <= OpKind::Pad || kind >= OpKind::Present; }
inline bool reaches_backends(OpKind kind) { return kind < OpKind::Require; }

}  // namespace tilebound::ir
