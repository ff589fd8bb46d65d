#include "runtime/language/members.h"

#include <algorithm>

#include "runtime/language/arithmetic.h"
#include "runtime/language/builtins/builtin.h"
#include "runtime/language/memory.h"
#include "runtime/language/tiles.h"
#include "runtime/support/spelling.h"

namespace tilebound::language {
namespace {

using ir::Value;

[[noreturn]] void refuse_attribute(const Emitter& emitter, const Object& object,
                                   std::string_view name,
                                   const std::vector<std::string_view>& known) {
  const bool is_function = object.as<Number>() != nullptr && find_builtin(name) != nullptr;
  throw Error(ErrorCode::Type, "{} has no attribute `{}`", describe(emitter, object), name)
      .with_fix(is_function ? fmt::format("call it as a function: `{}(t)`", name)
                            : suggest_spelling(name, known));
}

Object method_of(const Emitter& emitter, const Object& object, std::string_view name,
                 Builtins methods, std::vector<std::string_view> attributes) {
  for (const Builtin& method : methods) {
    if (method.name == name) return {BoundBuiltin{&method, std::make_shared<const Object>(object)}};
    attributes.push_back(method.name);
  }
  refuse_attribute(emitter, object, name, attributes);
}

Object subscript_tuple(Emitter& emitter, const std::vector<Object>& items,
                       const Object& subscript) {
  constexpr std::string_view kWhat = "a position in a tuple";
  const int64_t size = std::ssize(items);
  const Slice* slice = subscript.as<Slice>();
  if (slice == nullptr) {
    const int64_t position = expect_constant(emitter, subscript, kWhat);
    if (position < -size || position >= size) {
      throw Error(ErrorCode::Type, "a tuple of {} has no item {}", size, position);
    }
    return items[position < 0 ? position + size : position];
  }
  const int64_t step = step_of(emitter, *slice);
  const int64_t least = step > 0 ? 0 : -1;
  const int64_t most = size + least;
  const auto clipped = [&](Value given, int64_t otherwise) {
    if (!given) return otherwise;
    const int64_t position = expect_constant(emitter, {Number{given}}, kWhat);
    return std::clamp(position < 0 ? position + size : position, least, most);
  };
  const int64_t stop = clipped(slice->stop, step > 0 ? most : least);
  std::vector<Object> taken;
  for (int64_t k = clipped(slice->start, step > 0 ? least : most); step > 0 ? k < stop : k > stop;
       k += step) {
    taken.push_back(items[k]);
  }
  return make_tuple(std::move(taken));
}

Object tensor_annotation(Emitter& emitter, Annotation annotation,
                         const std::vector<Object>& items) {
  if (items.size() != 2) {
    throw Error(ErrorCode::Type, "a tensor's type gives a dtype and a rank, as in `In[f32, 2]`");
  }
  if (const auto* dtype_class = items[0].as<DTypeClass>()) {
    annotation.dtype_class = *dtype_class;
    annotation.dtype = *dtype_class == DTypeClass::Int ? ir::DType::I32 : ir::DType::F32;
  } else {
    annotation.dtype = expect_dtype(emitter, items[0], "a tensor's dtype");
  }
  const int64_t rank = expect_constant(emitter, items[1], "a tensor's rank");
  if (rank < 0 || rank > ir::kMaxRank) {
    throw Error(ErrorCode::Type, "a tensor's rank is 0 to {}, and this is {}", ir::kMaxRank, rank);
  }
  annotation.rank = static_cast<int>(rank);
  return {annotation};
}

Value are_equal(Emitter& emitter, const Object& a, const Object& b) {
  if (a.as<Number>() != nullptr && b.as<Number>() != nullptr) {
    return truth_of(emitter,
                    apply_binary(emitter, Operator::Equal, *a.as<Number>(), *b.as<Number>()));
  }
  if (a.items() != nullptr && b.items() != nullptr) {
    Value all = emitter.boolean(a.items()->size() == b.items()->size());
    for (size_t k = 0; k < a.items()->size() && !emitter.is_false(all); ++k) {
      all = emitter.both(all, are_equal(emitter, (*a.items())[k], (*b.items())[k]));
    }
    return all;
  }
  const bool are_alike = a.held.index() == b.held.index() && constant_text(emitter, a);
  if (!are_alike && !a.is_none() && !b.is_none()) {
    throw Error(ErrorCode::Type, "{} cannot be compared with {}", describe(emitter, a),
                describe(emitter, b));
  }
  return emitter.boolean(are_identical(a, b));
}

/// Of an item in a tuple, or of a dtype in a class such as `Float`.
Value is_member(Emitter& emitter, const Object& item, const Object& group) {
  if (const auto* dtype_class = group.as<DTypeClass>()) {
    const ir::DType dtype = expect_dtype(emitter, item, "a member of a class of dtypes");
    return emitter.boolean(Parameter{.dtype_class = *dtype_class}.accepts(dtype));
  }
  if (group.items() == nullptr) refuse_object(emitter, group, "the right side of `in`", "a tuple");
  Value any = emitter.boolean(false);
  for (const Object& member : *group.items()) {
    any = emitter.either(any, are_equal(emitter, item, member));
  }
  return any;
}

}  // namespace

Object attribute_of(Emitter& emitter, const Object& object, std::string_view name) {
  if (const auto* shared = object.as<Shared<View>>()) {
    const View& view = **shared;
    if (name == "shape") return make_sizes(lengths_of(view));
    if (name == "strides") return make_sizes(strides_of(emitter, view));
    if (name == "dtype") return {emitter.tensors[view.tensor].dtype};
    if (name == "at") return {ViewMaker{*shared}};
    if (name == "T") return make_view(permute_view(view, reversed_axes(view.dimensions.size())));
    return method_of(emitter, object, name, view_methods(), {"shape", "strides", "dtype", "at"});
  }
  if (const Number* number = object.as<Number>()) {
    const ir::Type type = emitter.type_of(number->value);
    if (name == "dtype") return {type.dtype};
    if (name == "T") return {permute_tile(emitter, *number, reversed_axes(type.shape.size()))};
    if (name != "shape")
      return method_of(emitter, object, name, tile_methods(), {"shape", "dtype"});
    std::vector<Value> extents;
    for (const int64_t extent : type.shape) extents.push_back(emitter.integer(extent));
    return make_sizes(extents);
  }
  if (object.as<Package>() == nullptr) refuse_attribute(emitter, object, name, {});
  if (const std::optional<Object> global = find_global(emitter, name)) return *global;
  refuse_attribute(emitter, object, name, global_names());
}

Object subscript_of(Emitter& emitter, const Object& object, const std::vector<Object>& subscripts) {
  if (const auto* view = object.as<Shared<View>>()) {
    return {load_view(emitter, subscript_view(emitter, **view, subscripts))};
  }
  if (const auto* maker = object.as<ViewMaker>()) {
    return make_view(subscript_view(emitter, *maker->view, subscripts));
  }
  if (const Number* tile = object.as<Number>()) return {subscript_tile(emitter, *tile, subscripts)};
  if (object.items() != nullptr && subscripts.size() == 1) {
    return subscript_tuple(emitter, *object.items(), subscripts[0]);
  }
  const Annotation* annotation = object.as<Annotation>();
  if (annotation != nullptr && annotation->kind <= Parameter::Kind::InOut && !annotation->rank) {
    return tensor_annotation(emitter, *annotation, subscripts);
  }
  throw Error(ErrorCode::Type, "{} cannot take these subscripts", describe(emitter, object));
}

Number compare_objects(Emitter& emitter, Operator op, const Object& a, const Object& b) {
  const bool are_numbers = a.as<Number>() != nullptr && b.as<Number>() != nullptr;
  const auto unless = [&](Operator negative, Value value) -> Number {
    return {op == negative ? emitter.negation(value) : value};
  };
  if (op == Operator::In || op == Operator::NotIn) {
    return unless(Operator::NotIn, is_member(emitter, a, b));
  }
  if (op == Operator::Is || op == Operator::IsNot) {
    if (are_numbers)
      throw Error(ErrorCode::Type, "`is` does not compare numbers").with_fix("use `==`");
    return unless(Operator::IsNot, emitter.boolean(are_identical(a, b)));
  }
  if (!are_numbers && (op == Operator::Equal || op == Operator::NotEqual)) {
    return unless(Operator::NotEqual, are_equal(emitter, a, b));
  }
  const Number left = expect_number(emitter, a, "an operand of a comparison");
  return apply_binary(emitter, op, left, expect_number(emitter, b, "an operand of a comparison"));
}

}  // namespace tilebound::language
