// The tile IR: structured SSA over scalars and tiles.
//
// One data structure serves three stages.
//   lowered   as the language writes it: edges are implicit, and no side is decided.
//   checked   every edge is spelt out as a `Bound`, and barriers are placed.
//   proved    what a backend gets. Each access and `Pad` carries a `Mask`, which is all that the
//             backend must obey; the top level holds only constants and block loops.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/ir/op_kind.h"
#include "runtime/ir/types.h"
#include "runtime/support/error.h"

namespace tilebound::ir {

inline constexpr int kMaxRank = 8;
inline constexpr int kMaxGridRank = 6;
inline constexpr int kMaxFaultValues = 4;
/// A launch is refused unless each length, each stride's magnitude and each tensor's reach in
/// elements is below this, which lets the prover rule out overflow in sums of sizes.
inline constexpr int64_t kSizeLimit = int64_t{1} << 48;

/// A scalar or a tile, by its number in the program. The default is no value.
struct Value {
  uint32_t id = 0;

  explicit operator bool() const { return id != 0; }
  auto operator<=>(const Value&) const = default;
};

/// A scalar of any dtype: an integer extended to 64 bits by its sign, or a float's own bits.
using Bits = uint64_t;

/// What one side of one axis needs.
enum class Check : uint8_t {
  Proven,  ///< Nothing.
  Scalar,  ///< One test for the whole tile.
  Lane,    ///< A test for each lane.
};

inline constexpr int kNoAxis = -1;

/// The axis of `to` that has the lanes of `axis` after a reshape; `kNoAxis` if it is merged or
/// split.
int axis_after_reshape(const Shape& from, const Shape& to, int axis);

/// Says that a lane is present only where `lower <= position < upper`.
/// The position is `start + step * lane[lane_axis]`, or with no lane axis just `start`, which may
/// then be an index tile of the whole tile's shape. All values are i64.
/// Example: the rows of `x[i:i+8, j]` have {start i, lane_axis 0, step 1, lower 0, upper M}.
struct Bound {
  Value start;
  int lane_axis = kNoAxis;
  int64_t step = 0;
  Value lower;
  Value upper;
  Check low = Check::Lane;
  Check high = Check::Lane;

  bool operator==(const Bound&) const = default;
};

/// The lanes `first <= lane < end` of one axis. Both are i64 scalars within 0..extent and multiples
/// of `multiple`; a side that needs no test has no value. `first` may exceed `end`.
struct Interval {
  int axis = 0;
  Value first;
  Value end;
  int64_t multiple = 1;

  bool operator==(const Interval&) const = default;
};

/// The lanes that take part: those that pass every test here. The default leaves none out.
struct Mask {
  Value guard;                      ///< A bool scalar.
  std::vector<Interval> intervals;  ///< At most one for each axis.
  Value lanes;                      ///< A bool tile of the whole shape.

  bool is_whole() const { return !guard && intervals.empty() && !lanes; }
  bool operator==(const Mask&) const = default;
};

/// One axis of the tensor that an access reaches. Views are folded in: positions count from the
/// tensor's own origin, and the bound is what the view and its parents have in common.
struct AccessAxis {
  Bound bound;
  Value stride;  ///< In elements.
  /// The position comes from a single index or an index tile that depends on loaded data, so that
  /// falling outside is a fault. The plan spells that out as a `Report`.
  bool faults = false;

  bool operator==(const AccessAxis&) const = default;
};

enum class AtomicKind : uint8_t { Add, Max, Min, And, Or, Xor, Exchange, CompareExchange };

/// The author's choice of which thread holds each lane of an access. It never changes a result.
struct Placement {
  /// From `layout=`: for each lane in row-major order, the thread that loads or stores it (the
  /// first of its replicas) and the register that it has there.
  std::vector<int64_t> threads;
  std::vector<int64_t> registers;
  /// From `width=`: each thread holds this many consecutive lanes of the last axis.
  int width = 0;

  bool operator==(const Placement&) const = default;
};

/// A lane reaches the element `offset + sum(position * stride)` of the tensor, in arithmetic that
/// wraps. Nothing but the lanes of the mask may be touched. A store that covers half a byte keeps
/// the other half; no other block uses that byte, but another lane of the same store may.
struct Access {
  int tensor = 0;
  Shape shape;
  /// Only through a reshaped view, whose axes are not the tensor's. Otherwise there is no offset,
  /// and one entry of `axes` for each axis of the tensor, in order.
  Value offset;
  std::vector<AccessAxis> axes;
  /// Edges of the index tiles, and of an atomic's operands, whose absent lanes are left out.
  std::vector<Bound> inherited;
  /// The author's `where`, as `guard` or `lanes`; once proved, with every unproven side too.
  Mask mask;
  AtomicKind atomic = AtomicKind::Add;
  Placement placement;

  /// 32 where the element offset of every lane of the mask fits an i32, else 64.
  int index_bits = 64;
  /// The axis of the tile whose lanes are consecutive elements, in rising order.
  int vector_axis = kNoAxis;
  /// Lane 0 of each row along that axis lies at a multiple of this many bytes, at most 16.
  int align = 1;
  /// The most elements that one aligned move can hold. Where that is 1, a row of packed elements
  /// may start in the middle of a byte.
  int vector = 1;

  bool operator==(const Access&) const = default;
};

struct Padding {
  std::vector<Bound> edges;  ///< Filled when checked.
  Mask mask;                 ///< Filled when proved.

  bool operator==(const Padding&) const = default;
};

/// Python's `range`: the coordinates `start + step * n` for `0 <= n < count`. All are i64 scalars.
/// Proofs read `stop`, and backends `count`, which is never negative.
struct Range {
  std::string name;
  Value start;
  Value stop;
  Value step;
  Value count;

  bool operator==(const Range&) const = default;
};

struct Grid {
  std::vector<Range> ranges;
  /// From an `if` at the top level. Where it is false, the first range's count is 0.
  Value condition;
  /// Written by the compiler, such as to check a fact about contents, and left out of reports.
  bool is_helper = false;
  /// From `points`: the compiler may run several points in one block.
  bool is_points = false;
  /// Hints, which never change a result. 0 leaves the choice to the backend.
  int threads = 0;
  int stages = 0;
  int group = 0;
  int cluster = 0;
  /// Its operands are costly to fetch, so neighbours should share them. Unlike `cluster`, this asks
  /// nothing of the grid or the device.
  bool shares_tiles = false;

  bool operator==(const Grid&) const = default;
};

struct Literal {
  Bits bits = 0;

  bool operator==(const Literal&) const = default;
};

/// Axis `k` of the result is axis `order[k]` of the operand.
struct Permutation {
  std::vector<int64_t> order;

  bool operator==(const Permutation&) const = default;
};

/// Along axis `k`, lane `l` of the result is lane `starts[k] + steps[k] * l` of the operand.
struct Window {
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;

  bool operator==(const Window&) const = default;
};

/// Before a program is checked, reductions of every kind may name all axes at once, in row-major
/// order, and give a scalar.
inline constexpr int kAllAxes = -1;

struct Along {
  int axis = 0;

  bool operator==(const Along&) const = default;
};

struct Fold {
  int axis = 0;
  OpKind combiner = OpKind::Add;  ///< Add, Mul, Min, Max, And or Or. A `Scan` has Add or Mul.

  bool operator==(const Fold&) const = default;
};

/// A stable order in which NaN is the greatest value.
struct Order {
  int axis = 0;
  bool descending = false;
  /// For `topk`: the results hold only this many lanes of the axis. 0 keeps all, and their edge.
  int64_t keep = 0;

  bool operator==(const Order&) const = default;
};

struct Product {
  bool allow_tf32 = false;

  bool operator==(const Product&) const = default;
};

/// The words of a fact, a fault or a print. Label `k` belongs to operand `k + 1`.
struct Message {
  enum class Source : uint8_t {
    Author,    ///< `text` is the condition as it was written.
    Pinned,    ///< `const(e)` had this value; a launch where it differs needs another program.
    Derived,   ///< `text` says what is wrong where the condition fails.
    Observed,  ///< It holds for the launches that one variant serves.
  };

  std::string text;
  std::vector<std::string> labels;
  std::string fix;
  Source source = Source::Author;
  /// Numbers the `Check`s and `Report`s of a proved program, from 1, for the fault record.
  int site = 0;

  bool operator==(const Message&) const = default;
};

struct ContentFact {
  enum class Kind : uint8_t { Ascending, Distinct, Disjoint };

  Kind kind = Kind::Ascending;
  int tensor = 0;
  bool is_assumed = false;  ///< Otherwise a helper block loop checks it first.
  std::string text;

  bool operator==(const ContentFact&) const = default;
};

using Attribute = std::variant<std::monostate, Literal, Permutation, Window, Along, Fold, Order,
                               Product, Padding, Access, Range, Grid, Message, ContentFact>;

struct Op;

struct Region {
  std::vector<Value> arguments;
  std::vector<Op> ops;
  std::vector<Value> yields;
  /// In a loop, a bool scalar: where true, this trip is the last. A `For` need not have one.
  Value leave;
};

struct Op {
  OpKind kind = OpKind::Constant;
  std::vector<Value> operands;
  std::vector<Value> results;
  Attribute attribute;
  std::vector<Region> regions;
  Location location;

  Value result() const { return results.at(0); }
  template <typename T>
  const T& as() const {
    return std::get<T>(attribute);
  }
  template <typename T>
  T& as() {
    return std::get<T>(attribute);
  }
};

struct Tensor {
  enum class Kind : uint8_t {
    In,
    Out,
    InOut,
    Scratch,  ///< The runtime provides it at each launch, aligned to 16 bytes.
    /// On chip, dense, of constant shape, and one for each block. It holds nothing until it is
    /// stored to, and has no address in a launch.
    Shared,
  };

  std::string name;
  DType dtype = DType::F32;
  Kind kind = Kind::In;
  /// i64 scalars of the top level. Once proved, each is an argument or a constant, and the address
  /// has no value: it comes with the launch. The address of packed elements counts half bytes.
  Value address;
  std::vector<Value> lengths;
  std::vector<Value> strides;
  /// The first tensor that is this very view: its own number, unless it is used in place.
  int storage = 0;
  /// Of scratch. Otherwise the program stores each element before it loads it.
  bool starts_as_zeros = true;
  Location location;

  int rank() const { return static_cast<int>(lengths.size()); }
  bool is_parameter() const { return kind <= Kind::InOut; }
};

struct Program {
  std::string name;
  /// The tensor parameters in order, then the scratch tensors, then the shared ones.
  std::vector<Tensor> tensors;
  /// The top level. Until proved, its arguments are the *launch inputs*: for each parameter but a
  /// `Const`, in order, a tensor's address, lengths and strides, or a scalar's value. Once proved,
  /// they are the scalars that the host computes for the block loops.
  Region body;
  std::vector<Type> types = {Type{}};  ///< By value number.
  /// By value number, what the author would call it, such as "N" or "x.strides[0]". Often empty.
  std::vector<std::string> names = {""};

  const Type& type_of(Value value) const { return types.at(value.id); }
  Value add_value(Type type, std::string value_name = {});
};

/// Visits each value that `op` uses, those in its attribute too, but none in its regions.
void for_each_operand(const Op& op, const std::function<void(Value)>& visit);
void for_each_operand(Op& op, const std::function<void(Value&)>& visit);

/// Visits each op of `region` in order, and an op before the ops in its regions.
void for_each_op(const Region& region, const std::function<void(const Op&)>& visit);
void for_each_op(Region& region, const std::function<void(Op&)>& visit);

/// Whether there is a `Dot` at any depth.
bool has_product(const Region& region);

}  // namespace tilebound::ir
