// A parsed source text, and the signatures of its kernels.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/ir/types.h"
#include "runtime/support/error.h"

namespace tilebound::language {

/// The value of a `Const` parameter.
using Constant = std::variant<int64_t, double, bool, ir::DType, std::string>;

/// As the language writes it, such as "128", "True" or "bf16".
std::string to_string(const Constant& constant);

/// The dtypes that a tensor parameter takes.
enum class DTypeClass : uint8_t { Exact, Float, Int, Any };

struct Parameter {
  enum class Kind : uint8_t { In, Out, InOut, Index, Scalar, Const };

  std::string name;
  Kind kind = Kind::In;
  DTypeClass dtype_class = DTypeClass::Exact;
  /// A scalar's or an exact tensor's dtype, and i64 for an `Index`. For a class, the dtype that
  /// stands in when there are no arguments: f32, or i32 for `Int`.
  ir::DType dtype = ir::DType::I64;
  int rank = 0;
  /// An `int64_t` for an `Index`; for a scalar, the `double`, `int64_t` or `bool` of its dtype's
  /// kind. With `tune`, the first candidate.
  std::optional<Constant> default_value;
  std::vector<Constant> candidates;  ///< From `tune(...)`; otherwise empty.
  Location location;

  bool is_tensor() const { return kind <= Kind::InOut; }
  bool accepts(ir::DType given) const;
  /// Such as "In[Float, 2]".
  std::string annotation() const;
};

struct Kernel {
  std::string name;
  std::string docstring;
  std::vector<Parameter> parameters;
  Location location;
  /// For each axis of a batch, the outermost first: a bit for each parameter that has the axis.
  std::vector<uint64_t> batch_axes;

  /// The kernel that does this one's work for each position of one more leading axis. `along` has
  /// a bit for each tensor parameter that gains the axis.
  Kernel batched(uint64_t along) const;
};

struct Definitions;

/// Immutable, so any number of threads may lower its kernels at once.
struct Module {
  std::string name;
  /// Without a byte order mark, and with "\n" ending each line: the text that `Error::render`
  /// needs.
  std::string source;
  uint32_t first_line = 1;
  std::vector<Kernel> kernels;  ///< In the source's order.
  std::shared_ptr<const Definitions> definitions;

  /// Throws a `type` error that suggests the nearest name.
  const Kernel& find_kernel(std::string_view kernel_name) const;
};

/// The text that `Module::source` will hold, for rendering an error of `parse_module`.
std::string normalize_source(std::string_view source);

/// Throws the errors that need no arguments. `source` starts at line `first_line` of the file
/// `name`, and may be indented as a whole, as a nested Python function is.
Module parse_module(std::string name, std::string_view source, uint32_t first_line = 1);

}  // namespace tilebound::language
