#include "runtime/ir/builder.h"

#include <algorithm>

#include "runtime/ir/simplify.h"

namespace tilebound::ir {
namespace {

size_t hash_of(const Op& op, const Type& result) {
  size_t hash = static_cast<size_t>(op.kind) * kDTypeCount + static_cast<size_t>(result.dtype);
  const auto mix = [&](uint64_t word) { hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL + 1; };
  for (const Value operand : op.operands) mix(operand.id);
  for (const int64_t extent : result.shape) mix(extent);
  if (const auto* literal = std::get_if<Literal>(&op.attribute)) mix(literal->bits);
  if (const auto* window = std::get_if<Window>(&op.attribute)) {
    for (const int64_t start : window->starts) mix(start);
  }
  return hash;
}

}  // namespace

Builder::Builder(Program& program) : program_(program), scopes_(1), places_(program.types.size()) {
  ensure(program.body.ops.empty(), "a builder starts from an empty program");
}

Region& Builder::region_at(int depth) { return depth == 0 ? program_.body : scopes_[depth].region; }

const Region& Builder::region_at(int depth) const {
  return depth == 0 ? program_.body : scopes_[depth].region;
}

int Builder::depth() const { return static_cast<int>(scopes_.size()) - 1; }

int Builder::depth_of(Value value) const { return places_.at(value.id).depth; }

Value Builder::define(Type type, Place place) {
  const Value value = program_.add_value(std::move(type));
  places_.resize(value.id + 1);
  places_[value.id] = place;
  return value;
}

Value Builder::input(DType dtype, std::string name) {
  const Value value = define({dtype}, {});
  program_.names[value.id] = std::move(name);
  program_.body.arguments.push_back(value);
  return value;
}

void Builder::suggest_name(Value value, std::string_view name) {
  std::string& current = program_.names[value.id];
  const bool is_generated = current.empty() || current.find('.') != std::string::npos;
  if (is_generated && !name.empty() && name != "_" && !constant_of(value)) current = name;
}

std::vector<Value> Builder::add(OpKind kind, std::vector<Value> operands, std::vector<Type> results,
                                Attribute attribute, std::vector<Region> regions) {
  Op op{kind, std::move(operands), {}, std::move(attribute), std::move(regions), location};
  for (Type& type : results) op.results.push_back(define(std::move(type), {depth()}));
  ++op_count_;
  return region_at(depth()).ops.emplace_back(std::move(op)).results;
}

Value Builder::find_equal(const Op& op, const Type& result, size_t hash) const {
  for (int level = depth(); level >= 0; --level) {
    const auto [first, last] = scopes_[level].pure_ops.equal_range(hash);
    for (auto entry = first; entry != last; ++entry) {
      const Op& known = region_at(level).ops[entry->second];
      if (known.kind == op.kind && known.operands == op.operands &&
          known.attribute == op.attribute && program_.type_of(known.result()) == result) {
        return known.result();
      }
    }
  }
  return {};
}

Value Builder::pure(OpKind kind, std::vector<Value> operands, Type result, Attribute attribute) {
  Op op{kind, std::move(operands), {}, std::move(attribute), {}, location};
  if (const Value simpler = simplify(*this, op, result)) return simpler;
  const size_t hash = hash_of(op, result);
  if (const Value known = find_equal(op, result, hash)) return known;

  int level = depth();
  if (result.is_scalar() && (kind == OpKind::Constant || is_elementwise(kind))) {
    level = 0;
    for (const Value operand : op.operands) level = std::max(level, depth_of(operand));
    ensure(level <= depth(), "an operand's region is closed");
  }
  std::vector<Op>& ops = region_at(level).ops;
  op.results = {define(std::move(result), {level, static_cast<int>(ops.size())})};
  scopes_[level].pure_ops.emplace(hash, ops.size());
  ++op_count_;
  return ops.emplace_back(std::move(op)).result();
}

Value Builder::constant(DType dtype, Bits bits) {
  return pure(OpKind::Constant, {}, {dtype}, Literal{bits});
}

Value Builder::elementwise(OpKind kind, std::vector<Value> operands) {
  Type result{is_comparison(kind) ? DType::Bool : dtype_of(operands.back())};
  for (const Value operand : operands) {
    if (result.is_scalar()) result.shape = program_.type_of(operand).shape;
  }
  if (!result.is_scalar()) {
    for (Value& operand : operands) operand = broadcast(operand, result.shape);
  }
  return pure(kind, std::move(operands), std::move(result));
}

Value Builder::cast(Value value, DType dtype) {
  if (dtype_of(value) == dtype) return value;
  return pure(OpKind::Cast, {value}, {dtype, program_.type_of(value).shape});
}

Value Builder::broadcast(Value value, const Shape& shape) {
  if (program_.type_of(value).shape == shape) return value;
  Type result{dtype_of(value), shape};
  Shape aligned = program_.type_of(value).shape;
  if (!aligned.empty() && aligned.size() < shape.size()) {
    aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
    value = reshape(value, aligned);
  }
  return pure(OpKind::Broadcast, {value}, std::move(result));
}

Value Builder::reshape(Value value, const Shape& shape) {
  if (program_.type_of(value).is_scalar()) return broadcast(value, shape);
  return pure(OpKind::Reshape, {value}, {dtype_of(value), shape});
}

Value Builder::lane_numbers(const Shape& shape, int axis) {
  const Shape whole = shape;  // NOLINT(performance-*): `shape` may lie in the table of types.
  Shape line(whole.size(), 1);
  line[axis] = whole[axis];
  return broadcast(reshape(pure(OpKind::Arange, {}, {DType::I64, {whole[axis]}}), line), whole);
}

Range Builder::range(std::string name, Value start, Value stop, Value step) {
  using enum OpKind;
  const Value zero = integer(0);
  if (start == zero && step == integer(1)) {
    return {std::move(name), start, stop, step, binary(Max, stop, zero)};
  }
  // The distance between two i64 values always fits a u64.
  const Value rises = binary(Less, zero, step);
  const Value low = select(rises, start, stop);
  const Value high = select(rises, stop, start);
  const Value one = constant(DType::U64, 1);
  const Value span = binary(Sub, cast(high, DType::U64), cast(low, DType::U64));
  const Value stride = cast(unary(Abs, step), DType::U64);
  Value trips = binary(Add, binary(FloorDiv, binary(Sub, span, one), stride), one);
  if (constant_of(stride).value_or(1) == 1) {
    trips = binary(Min, trips, constant(DType::U64, INT64_MAX));
  }
  const Value runs = binary(And, binary(Less, low, high), binary(NotEqual, step, zero));
  return {std::move(name), start, stop, step, select(runs, cast(trips, DType::I64), zero)};
}

std::vector<Value> Builder::open(const std::vector<Type>& arguments) {
  scopes_.emplace_back();
  std::vector<Value> values;
  for (const Type& type : arguments) values.push_back(define(type, {depth()}));
  return scopes_.back().region.arguments = values;
}

Region Builder::close(std::vector<Value> yields, Value leave) {
  ensure(depth() > 0, "no region is open");
  Region region = std::move(scopes_.back().region);
  scopes_.pop_back();
  region.yields = std::move(yields);
  region.leave = leave;
  return region;
}

const Op* Builder::definition(Value value) const {
  const Place place = places_.at(value.id);
  if (place.index < 0 || place.depth > depth()) return nullptr;
  const std::vector<Op>& ops = region_at(place.depth).ops;
  const auto index = static_cast<size_t>(place.index);
  const bool is_there =
      index < ops.size() && ops[index].results.size() == 1 && ops[index].results[0] == value;
  return is_there ? &ops[index] : nullptr;
}

std::optional<Bits> Builder::constant_of(Value value) const {
  const Op* op = definition(value);
  if (op != nullptr && op->kind == OpKind::Broadcast) op = definition(op->operands[0]);
  if (op == nullptr || op->kind != OpKind::Constant) return std::nullopt;
  return op->as<Literal>().bits;
}

std::optional<int64_t> Builder::integer_of(Value value) const {
  const std::optional<Bits> bits = constant_of(value);
  if (!bits || is_float(dtype_of(value))) return std::nullopt;
  return static_cast<int64_t>(*bits);
}

}  // namespace tilebound::ir
