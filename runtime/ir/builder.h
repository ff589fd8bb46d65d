// Appends ops to a program.
#pragma once

#include <optional>
#include <unordered_map>

#include "runtime/ir/program.h"

namespace tilebound::ir {

/// Folds constants and trivial identities, and gives equal pure ops one value. A pure op on scalars
/// goes to the outermost region that has its operands, so a value is invariant in a loop exactly
/// when `depth_of` puts it outside.
///
/// An op with regions is built inside out:
///     Value i = builder.open({Type{}})[0];
///     ...
///     Region body = builder.close({});
///     builder.add(OpKind::For, {}, {}, range, {std::move(body)});
/// A closed region may be dropped instead, which lets a caller try a loop's body again.
class Builder {
 public:
  /// Starts at the top level of `program`, which must have no ops yet.
  explicit Builder(Program& program);

  const Program& program() const { return program_; }
  /// By value, because adding a value moves the table.
  Type type_of(Value value) const { return program_.type_of(value); }
  DType dtype_of(Value value) const { return program_.type_of(value).dtype; }

  /// The position given to the ops that follow.
  Location location;

  /// Adds a scalar argument to the top level.
  Value input(DType dtype, std::string name);
  /// Names `value` in messages, unless it is a constant or has a plain name: `M` replaces
  /// `x.shape[0]`, but not `N`.
  void suggest_name(Value value, std::string_view name);

  /// Adds any op, as it is, and returns its results.
  std::vector<Value> add(OpKind kind, std::vector<Value> operands, std::vector<Type> results,
                         Attribute attribute = {}, std::vector<Region> regions = {});
  /// Adds a pure op with one result, or finds its value without adding it.
  Value pure(OpKind kind, std::vector<Value> operands, Type result, Attribute attribute = {});

  Value constant(DType dtype, Bits bits);
  Value integer(int64_t value) { return constant(DType::I64, static_cast<Bits>(value)); }
  Value boolean(bool value) { return constant(DType::Bool, value ? 1 : 0); }

  /// An elementwise op other than a cast. Scalar operands are broadcast to the others' shape.
  Value elementwise(OpKind kind, std::vector<Value> operands);
  Value unary(OpKind kind, Value a) { return elementwise(kind, {a}); }
  Value binary(OpKind kind, Value a, Value b) { return elementwise(kind, {a, b}); }
  Value select(Value condition, Value a, Value b) {
    return elementwise(OpKind::Select, {condition, a, b});
  }
  Value cast(Value value, DType dtype);
  /// NumPy's broadcast, which may add leading axes.
  Value broadcast(Value value, const Shape& shape);
  Value reshape(Value value, const Shape& shape);
  /// The i64 tile of `shape` that holds each lane's number along `axis`.
  Value lane_numbers(const Shape& shape, int axis);
  /// Computes the count, which is exact for any operands and 0 for a step of 0.
  Range range(std::string name, Value start, Value stop, Value step);

  /// Opens a region and returns its arguments.
  std::vector<Value> open(const std::vector<Type>& arguments);
  Region close(std::vector<Value> yields, Value leave = {});

  /// How many regions are open, the top level aside.
  int depth() const;
  /// The depth of the region that defines `value`.
  int depth_of(Value value) const;
  /// The pure op that defines `value` in an open region, or null. The next call may move it.
  const Op* definition(Value value) const;
  /// The value of a constant, or of a constant broadcast to a tile.
  std::optional<Bits> constant_of(Value value) const;
  std::optional<int64_t> integer_of(Value value) const;
  /// Ops added so far, those in dropped regions too.
  size_t op_count() const { return op_count_; }

 private:
  struct Scope {
    Region region;
    std::unordered_multimap<size_t, size_t> pure_ops;  ///< From a hash to a place in `ops`.
  };
  struct Place {
    int depth = 0;
    int index = -1;
  };

  Region& region_at(int depth);
  const Region& region_at(int depth) const;
  Value define(Type type, Place place);
  Value find_equal(const Op& op, const Type& result, size_t hash) const;

  Program& program_;
  std::vector<Scope> scopes_;
  std::vector<Place> places_;
  size_t op_count_ = 0;
};

}  // namespace tilebound::ir
