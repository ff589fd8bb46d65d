#include "runtime/language/memory.h"

#include <algorithm>
#include <utility>

#include "runtime/language/layout.h"
#include "runtime/language/limits.h"

namespace tilebound::language {
namespace {

using ir::OpKind;
using ir::Value;
using Kind = ir::Tensor::Kind;

ir::Access masked_access(Emitter& emitter, const View& view, const AccessOptions& options) {
  ir::Access access = access_to(emitter, view);
  if (emitter.site == Site::Point && !access.shape.empty()) {
    throw Error(ErrorCode::Type, "the body of `points` is scalar code, and this reaches a tile")
        .with_fix("use `grid` for tiles");
  }
  access.placement = placement_for(emitter, access.shape, options.layout, options.width);
  const Object& where = options.where;
  if (where.is_none()) return access;
  const Number* mask = where.as<Number>();
  if (mask == nullptr || emitter.dtype_of(mask->value) != ir::DType::Bool) {
    refuse_object(emitter, where, "`where`", "a bool or a tile of bools");
  }
  if (emitter.is_true(mask->value) && !emitter.is_tile(mask->value)) return access;
  const Value fitted = emitter.is_tile(mask->value)
                           ? broadcast_to(emitter, mask->value, access.shape, "the view")
                           : mask->value;
  (emitter.is_tile(fitted) ? access.mask.lanes : access.mask.guard) = fitted;
  return access;
}

Value fitted_operand(Emitter& emitter, const ir::Access& access, const Number& number) {
  const ir::Tensor& tensor = emitter.tensors[access.tensor];
  const Value value =
      convert_as_store(emitter, number, tensor.dtype, fmt::format("`{}`", tensor.name));
  return broadcast_to(emitter, value, access.shape, "its destination");
}

View add_dense_tensor(Emitter& emitter, Kind kind, std::vector<Value> lengths, ir::DType dtype) {
  const char* name = kind == Kind::Scratch ? "scratch" : "shared";
  const size_t count = std::ranges::count(emitter.tensors, kind, &ir::Tensor::kind);
  if (lengths.size() > ir::kMaxRank || count == kMaxParameters) {
    throw Error(ErrorCode::Limit, "a kernel has at most {} {} tensors, of at most {} axes",
                kMaxParameters, name, ir::kMaxRank);
  }
  const int number = static_cast<int>(emitter.tensors.size());
  ir::Tensor tensor{
      .name = name, .dtype = dtype, .kind = kind, .storage = number, .location = emitter.location};
  tensor.strides.assign(lengths.size(), emitter.integer(1));
  for (size_t axis = lengths.size(); axis-- > 1;) {
    tensor.strides[axis - 1] = emitter.binary(OpKind::Mul, tensor.strides[axis], lengths[axis]);
  }
  tensor.lengths = std::move(lengths);
  emitter.tensors.push_back(std::move(tensor));
  if (kind == Kind::Scratch) emitter.batch.widen_scratch(emitter);
  return whole_view(emitter, number);
}

[[noreturn]] void refuse_kind(const ir::Tensor& tensor, std::string_view deed,
                              std::string_view needs) {
  throw Error(ErrorCode::Type, "`{}` is `{}`, so it cannot be {}", tensor.name,
              tensor.kind == Kind::In ? "In" : "Out", deed)
      .with_fix(fmt::format("declare it {}", needs));
}

}  // namespace

Number load_view(Emitter& emitter, const View& view, const AccessOptions& options) {
  emitter.expect_block("a load");
  const ir::Tensor& tensor = emitter.tensors[view.tensor];
  if (tensor.kind == Kind::Out) refuse_kind(tensor, "read", "`InOut`");
  return {emitter.load(masked_access(emitter, view, options))};
}

void store_view(Emitter& emitter, const View& view, const Number& value,
                const AccessOptions& options) {
  emitter.expect_block("a store");
  const ir::Tensor& tensor = emitter.tensors[view.tensor];
  if (tensor.kind == Kind::In) refuse_kind(tensor, "stored to", "`Out` or `InOut`");
  const ir::Access access = masked_access(emitter, view, options);
  emitter.add(OpKind::Store, {fitted_operand(emitter, access, value)}, {}, access);
  emitter.forget_loads_aliasing(tensor);
}

Number update_atomically(Emitter& emitter, const View& view, ir::AtomicKind kind,
                         const std::vector<Number>& operands, const Object& where) {
  emitter.expect_block("an atomic");
  const ir::Tensor& tensor = emitter.tensors[view.tensor];
  if (tensor.kind == Kind::In || tensor.kind == Kind::Out) {
    refuse_kind(tensor, "updated atomically", "`InOut`");
  }
  const bool is_bitwise = kind >= ir::AtomicKind::And && kind <= ir::AtomicKind::Xor;
  if (ir::bits_of(tensor.dtype) < 32 || (is_bitwise && ir::is_float(tensor.dtype))) {
    throw Error(ErrorCode::Type, "this atomic needs {} of 32 or 64 bits, and `{}` holds {}",
                is_bitwise ? "integers" : "a dtype", tensor.name, ir::name_of(tensor.dtype));
  }
  ir::Access access = masked_access(emitter, view, {where});
  access.atomic = kind;
  std::vector<Value> values;
  for (const Number& operand : operands) values.push_back(fitted_operand(emitter, access, operand));
  const Value old = emitter.add(OpKind::Atomic, values, {{tensor.dtype, access.shape}}, access)[0];
  emitter.mark_loaded(old);
  emitter.forget_loads_aliasing(tensor);
  return {old};
}

View make_scratch(Emitter& emitter, std::vector<Value> lengths, ir::DType dtype) {
  emitter.expect_top_level("`scratch`");
  const Value zero = emitter.integer(0);
  for (Value& length : lengths) {
    emitter.require(emitter.binary(OpKind::LessEqual, zero, length), {length},
                    {.text = "a length of `scratch` is negative",
                     .labels = {"length"},
                     .source = ir::Message::Source::Derived});
    if (emitter.condition) length = emitter.select(emitter.condition, length, zero);
  }
  return add_dense_tensor(emitter, Kind::Scratch, std::move(lengths), dtype);
}

View make_shared(Emitter& emitter, const ir::Shape& shape, ir::DType dtype) {
  emitter.expect_block("`shared`");
  if (emitter.site == Site::Point) {
    throw Error(ErrorCode::Type, "points share no memory").with_fix("use `grid`");
  }
  std::vector<Value> lengths;
  for (const int64_t extent : shape) {
    if (extent < 1) throw Error(ErrorCode::Type, "the extents of `shared` must be positive");
    lengths.push_back(emitter.integer(extent));
  }
  check_tile_shape(shape);
  View view = add_dense_tensor(emitter, Kind::Shared, std::move(lengths), dtype);
  store_view(emitter, view, {emitter.zeros({dtype})});
  return view;
}

void order_tensors(ir::Program& program) {
  std::vector<ir::Tensor> declared = std::exchange(program.tensors, {});
  std::vector<int> numbers(declared.size(), -1);
  const auto number_of = [&](size_t old) {
    if (numbers[old] < 0) {
      declared[old].storage = numbers[old] = static_cast<int>(program.tensors.size());
      program.tensors.push_back(declared[old]);
    }
    return numbers[old];
  };
  for (size_t old = 0; old < declared.size(); ++old) {
    if (declared[old].kind != Kind::Shared) number_of(old);
  }
  ir::for_each_op(program.body, [&](ir::Op& op) {
    if (auto* access = std::get_if<ir::Access>(&op.attribute))
      access->tensor = number_of(access->tensor);
    if (auto* fact = std::get_if<ir::ContentFact>(&op.attribute))
      fact->tensor = number_of(fact->tensor);
  });
}

}  // namespace tilebound::language
