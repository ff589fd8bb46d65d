// From a kernel's source to lowered IR.
#pragma once

#include <functional>

#include "runtime/ir/program.h"
#include "runtime/language/module.h"

namespace tilebound::language {

/// What is fixed when a kernel is compiled.
struct Bindings {
  /// One for each tensor parameter, in order. Empty takes each `Parameter::dtype`.
  std::vector<ir::DType> dtypes;
  /// One for each `Const` parameter, in order. Empty takes the defaults.
  std::vector<Constant> constants;
  /// Checks `assume(ascending(t))` and `assume(distinct(t))` as if they were required.
  bool check_assumptions = false;
  /// The value for `const(e)`, where `e` is an i64 or bool scalar of the top level. The program is
  /// unfinished, but has all its arguments, the ops that `e` needs, and the `Require`s before it.
  /// Empty takes `kStandInSize` for every length and `Index` parameter.
  std::function<int64_t(const ir::Program&, ir::Value)> value_of;
};

inline constexpr int64_t kStandInSize = 128;

/// `kernel` is one of `module.kernels`. The result has no dead code.
ir::Program lower_kernel(const Module& module, const Kernel& kernel, const Bindings& bindings = {});

}  // namespace tilebound::language
