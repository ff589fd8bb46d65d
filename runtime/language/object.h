// What an expression evaluates to while a kernel is lowered. Only the values inside numbers, views
// and ranges exist at run time.
#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "runtime/language/module.h"
#include "runtime/language/number.h"

namespace tilebound::language {

struct Builtin;
struct Frame;
struct Function;
struct Layout;
struct Object;
struct View;

struct None {
  bool operator==(const None&) const = default;
};

struct Ellipsis {
  bool operator==(const Ellipsis&) const = default;
};

/// Stands for a variable that cannot be used here.
struct Unusable {
  const char* reason;  ///< Follows the variable's name in the error.

  bool operator==(const Unusable&) const = default;
};

/// Gives the sharing of `shared_ptr` to an immutable part of an object, which compares by identity.
template <typename T>
using Shared = std::shared_ptr<const T>;

struct Tuple {
  Shared<std::vector<Object>> items;
  size_t total = 0;  ///< Items, with those of the tuples inside it.

  bool operator==(const Tuple&) const = default;
};

/// The i64 scalars of `start:stop:step`. An omitted part has no value.
struct Slice {
  ir::Value start;
  ir::Value stop;
  ir::Value step;

  bool operator==(const Slice&) const = default;
};

/// `x.at`, waiting for its subscripts.
struct ViewMaker {
  Shared<View> view;

  bool operator==(const ViewMaker&) const = default;
};

struct Closure {
  const Function* function;
  const Frame* scope;

  bool operator==(const Closure&) const = default;
};

struct BoundBuiltin {
  const Builtin* builtin;
  Shared<Object> self;  ///< Of a method.

  bool operator==(const BoundBuiltin&) const = default;
};

/// What `range`, `grid` and `points` give to a `for`.
struct Iteration {
  enum class Kind : uint8_t { Range, Grid, Points };

  Kind kind = Kind::Range;
  ir::Grid grid;  ///< For a `Range`, only its one range.
};

/// What `ascending`, `distinct` and `disjoint` give to `require` and `assume`.
struct Content {
  ir::ContentFact::Kind kind;
  int tensor;
  ir::Value below;

  bool operator==(const Content&) const = default;
};

/// A parameter's type, such as `Index` or `In[Float, 2]`. A bare `In` has no rank yet.
struct Annotation {
  Parameter::Kind kind;
  DTypeClass dtype_class = DTypeClass::Exact;
  ir::DType dtype = ir::DType::I64;
  std::optional<int> rank;

  bool operator==(const Annotation&) const = default;
};

struct Tuning {
  Shared<std::vector<Constant>> candidates;

  bool operator==(const Tuning&) const = default;
};

/// The `tb` of `tb.exp`.
struct Package {
  bool operator==(const Package&) const = default;
};

struct Object {
  std::variant<None, Number, Tuple, ir::DType, std::string, Shared<View>, ViewMaker, Slice,
               Ellipsis, Closure, BoundBuiltin, Shared<Iteration>, Content, Annotation, DTypeClass,
               Tuning, Shared<Layout>, Package, Unusable>
      held;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  bool is_none() const { return as<None>() != nullptr; }
  /// Of a tuple, or null.
  const std::vector<Object>* items() const;
};

/// Whether the two are certainly the same at run time.
bool are_identical(const Object& a, const Object& b);

Object make_tuple(std::vector<Object> items);
/// A tuple of weak i64 scalars.
Object make_sizes(const std::vector<ir::Value>& sizes);
Object from_constant(Emitter& emitter, const Constant& constant);
std::optional<Constant> to_constant(const Emitter& emitter, const Object& object);

/// For errors, such as "a tile f32[8]" or "the tensor `x`".
std::string describe(const Emitter& emitter, const Object& object);
/// As `print` shows an object that is known at compile time.
std::optional<std::string> constant_text(const Emitter& emitter, const Object& object);

/// Throws "`what` must be `wanted`, and this is ...".
[[noreturn]] void refuse_object(const Emitter& emitter, const Object& object, std::string_view what,
                                std::string_view wanted);
Number expect_number(const Emitter& emitter, const Object& object, std::string_view what);
/// An i64 scalar.
ir::Value expect_index(Emitter& emitter, const Object& object, std::string_view what);
int64_t expect_constant(Emitter& emitter, const Object& object, std::string_view what);
/// The constant extents that `items` give.
ir::Shape expect_extents(Emitter& emitter, const std::vector<Object>& items, std::string_view what);
ir::DType expect_dtype(const Emitter& emitter, const Object& object, std::string_view what);

/// The numbers of an object, through its tuples, in order.
std::vector<Number> numbers_in(const Object& object);
Object map_numbers(const Object& object, const std::function<Number(const Number&)>& replace);
/// Whether the two differ in nothing but their numbers.
bool have_same_structure(const Object& a, const Object& b);

}  // namespace tilebound::language
