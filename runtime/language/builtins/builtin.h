// The built-in functions and methods, as tables, and the matching of a call's arguments.
#pragma once

#include "runtime/language/evaluator.h"

namespace tilebound::language {

struct Signature {
  struct Slot {
    std::string_view name;
    bool is_optional = false;
  };

  std::vector<Slot> slots;
  size_t positional = 0;  ///< How many of the slots take an argument by position.
  bool is_variadic = false;

  /// Names between spaces, with `?` after an optional one. Those after `*` are passed by name
  /// only, and so are those after `...`, which takes any further arguments by position.
  static Signature parse(std::string_view text);
};

/// A call whose arguments have been matched to a signature.
class Call {
 public:
  /// `arguments` must outlive the call.
  Call(Evaluator& evaluator, std::string_view name, Signature signature,
       const std::vector<Argument>& arguments);

  Evaluator& evaluator;
  Emitter& emitter;
  std::string_view name;
  const Object* self = nullptr;
  std::vector<const Argument*> rest;  ///< What `...` took.

  /// Null where an optional argument was left out.
  const Argument* argument(std::string_view slot) const;
  /// None where an optional argument was left out.
  const Object& operator[](std::string_view slot) const;
  bool has(std::string_view slot) const { return !(*this)[slot].is_none(); }
  /// Such as "`axis` of `sum`", for errors.
  std::string subject(std::string_view slot) const;

  Number number(std::string_view slot) const;
  Number tile(std::string_view slot) const;
  int64_t constant(std::string_view slot) const;
  ir::Shape shape(std::string_view slot) const;
  bool flag(std::string_view slot) const;
  ir::DType dtype(std::string_view slot) const;
  const View& view(std::string_view slot) const;
  /// What `...` took, or the items of the one tuple that it took.
  std::vector<Object> spread() const;

 private:
  [[noreturn]] void refuse_keyword(std::string_view keyword) const;

  Signature signature_;
  std::vector<const Argument*> slots_;
};

struct Builtin {
  std::string_view name;
  std::string_view signature;
  Object (*run)(const Call&);
  /// It evaluates the arguments itself, from their syntax.
  bool takes_syntax = false;
};

using Builtins = std::span<const Builtin>;

Builtins math_builtins();
Builtins tile_builtins();
Builtins fold_builtins();
Builtins kernel_builtins();
Builtins fact_builtins();
Builtins tile_methods();
Builtins view_methods();
/// Only the prelude can name it.
const Builtin& report_builtin();

const Builtin* find_builtin(std::string_view name);
/// A built-in function, dtype, type or constant.
std::optional<Object> find_global(Emitter& emitter, std::string_view name);
std::vector<std::string_view> global_names();

/// A tuple's items, or any other object by itself.
std::vector<Object> items_or_self(const Object& object);
/// The axes that a call of `permute` gives, for something of `rank`.
std::vector<int64_t> permutation_of(const Call& call, int rank);

}  // namespace tilebound::language
