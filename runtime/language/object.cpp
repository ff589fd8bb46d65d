#include "runtime/language/object.h"

#include <algorithm>

#include "runtime/language/limits.h"
#include "runtime/language/view.h"

namespace tilebound::language {

const std::vector<Object>* Object::items() const {
  const Tuple* tuple = as<Tuple>();
  return tuple != nullptr ? tuple->items.get() : nullptr;
}

bool are_identical(const Object& a, const Object& b) { return a.held == b.held; }

Object make_tuple(std::vector<Object> items) {
  size_t total = items.size();
  for (const Object& item : items) {
    if (const Tuple* inner = item.as<Tuple>()) total += inner->total;
  }
  if (total > kMaxTupleItems) {
    throw Error(ErrorCode::Limit, "a tuple holds at most {} items", kMaxTupleItems);
  }
  return {Tuple{std::make_shared<const std::vector<Object>>(std::move(items)), total}};
}

Object make_sizes(const std::vector<ir::Value>& sizes) {
  std::vector<Object> items;
  for (const ir::Value size : sizes) items.push_back({Number{size, true}});
  return make_tuple(std::move(items));
}

Object from_constant(Emitter& emitter, const Constant& constant) {
  if (const auto* integer = std::get_if<int64_t>(&constant))
    return {weak_integer(emitter, *integer)};
  if (const auto* real = std::get_if<double>(&constant)) return {weak_float(emitter, *real)};
  if (const auto* flag = std::get_if<bool>(&constant)) return {Number{emitter.boolean(*flag)}};
  if (const auto* dtype = std::get_if<ir::DType>(&constant)) return {*dtype};
  return {std::get<std::string>(constant)};
}

std::optional<Constant> to_constant(const Emitter& emitter, const Object& object) {
  if (const auto* dtype = object.as<ir::DType>()) return *dtype;
  if (const auto* text = object.as<std::string>()) return *text;
  const Number* number = object.as<Number>();
  if (number == nullptr) return std::nullopt;
  if (const std::optional<double> real = float_constant(emitter, *number)) return *real;
  const std::optional<WideInteger> integer = integer_constant(emitter, *number);
  if (!integer || *integer > INT64_MAX) return std::nullopt;
  if (emitter.dtype_of(number->value) == ir::DType::Bool) return *integer != 0;
  return static_cast<int64_t>(*integer);
}

std::string describe(const Emitter& emitter, const Object& object) {
  if (const Number* number = object.as<Number>()) {
    if (const auto text = constant_text(emitter, *number)) return *text;
    const ir::Type type = emitter.type_of(number->value);
    return fmt::format("a {} {}", type.is_scalar() ? "run-time" : "tile", ir::to_string(type));
  }
  if (const auto* items = object.items()) return fmt::format("a tuple of {}", items->size());
  if (const auto* dtype = object.as<ir::DType>()) {
    return fmt::format("the dtype {}", ir::name_of(*dtype));
  }
  if (const auto* view = object.as<Shared<View>>()) {
    return fmt::format("{} `{}`", (*view)->is_whole ? "the tensor" : "a view of",
                       emitter.tensors[(*view)->tensor].name);
  }
  if (object.is_none()) return "None";
  if (object.as<std::string>() != nullptr) return "a string";
  if (object.as<ViewMaker>() != nullptr) return "an `.at` with no subscripts";
  if (object.as<Slice>() != nullptr) return "a slice";
  if (object.as<Ellipsis>() != nullptr) return "`...`";
  if (object.as<Shared<Iteration>>() != nullptr) return "a range or a grid";
  if (object.as<Content>() != nullptr) return "a fact about contents";
  if (object.as<Annotation>() != nullptr) return "a parameter's type";
  if (object.as<DTypeClass>() != nullptr) return "a class of dtypes";
  if (object.as<Shared<Layout>>() != nullptr) return "a layout";
  if (object.as<Tuning>() != nullptr) return "a `tune(...)`";
  return object.as<Package>() != nullptr ? "the package" : "a function";
}

std::optional<std::string> constant_text(const Emitter& emitter, const Object& object) {
  if (object.is_none()) return "None";
  if (const Number* number = object.as<Number>()) return constant_text(emitter, *number);
  if (const auto* dtype = object.as<ir::DType>()) return ir::name_of(*dtype);
  if (const auto* text = object.as<std::string>()) return *text;
  return std::nullopt;
}

void refuse_object(const Emitter& emitter, const Object& object, std::string_view what,
                   std::string_view wanted) {
  throw Error(ErrorCode::Type, "{} must be {}, and this is {}", what, wanted,
              describe(emitter, object));
}

Number expect_number(const Emitter& emitter, const Object& object, std::string_view what) {
  if (const Number* number = object.as<Number>()) return *number;
  throw Error(ErrorCode::Type, "{} must be a scalar or a tile, and this is {}", what,
              describe(emitter, object))
      .with_fix(object.as<Shared<View>>() != nullptr
                    ? "load from it with a subscript, as in `x[i:i+B]`, or with `.load()`"
                    : "");
}

ir::Value expect_index(Emitter& emitter, const Object& object, std::string_view what) {
  const Number* number = object.as<Number>();
  if (number == nullptr || emitter.is_tile(number->value)) {
    refuse_object(emitter, object, what, "an integer scalar");
  }
  return as_index(emitter, *number, what);
}

int64_t expect_constant(Emitter& emitter, const Object& object, std::string_view what) {
  const ir::Value value = emitter.representative(expect_index(emitter, object, what));
  if (const std::optional<int64_t> constant = emitter.integer_of(value)) return *constant;
  throw Error(ErrorCode::Type, "{} must be a constant, and this is known only at run time", what)
      .with_fix(
          "use a `Const` parameter, or `const(...)` to compile once for each value of a size");
}

ir::Shape expect_extents(Emitter& emitter, const std::vector<Object>& items,
                         std::string_view what) {
  ir::Shape shape;
  for (const Object& item : items) shape.push_back(expect_constant(emitter, item, what));
  return shape;
}

ir::DType expect_dtype(const Emitter& emitter, const Object& object, std::string_view what) {
  if (const auto* dtype = object.as<ir::DType>()) return *dtype;
  refuse_object(emitter, object, what, "a dtype, such as `f32`");
}

std::vector<Number> numbers_in(const Object& object) {
  std::vector<Number> numbers;
  map_numbers(object, [&](const Number& number) { return numbers.emplace_back(number); });
  return numbers;
}

Object map_numbers(const Object& object, const std::function<Number(const Number&)>& replace) {
  if (const Number* number = object.as<Number>()) return {replace(*number)};
  if (object.items() == nullptr) return object;
  std::vector<Object> items;
  for (const Object& item : *object.items()) items.push_back(map_numbers(item, replace));
  return make_tuple(std::move(items));
}

bool have_same_structure(const Object& a, const Object& b) {
  if (a.as<Number>() != nullptr && b.as<Number>() != nullptr) return true;
  if (a.items() == nullptr || b.items() == nullptr) return are_identical(a, b);
  return std::ranges::equal(*a.items(), *b.items(), have_same_structure);
}

}  // namespace tilebound::language
