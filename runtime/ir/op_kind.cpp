#include "runtime/ir/op_kind.h"

#include <array>

namespace tilebound::ir {
namespace {

// clang-format off
constexpr std::array kNames = {
    "constant", "arange",
    "negate", "abs", "not", "next_pow2", "floor", "ceil", "round", "exp", "exp2", "log", "log2",
    "log1p", "sqrt", "rsqrt", "sin", "cos", "tanh", "erf",
    "add", "sub", "mul", "div", "floor_div", "mod", "min", "max", "pow", "and", "or", "xor",
    "shift_left", "shift_right", "equal", "not_equal", "less", "less_equal",
    "fma", "select", "cast", "bitcast",
    "broadcast", "reshape", "permute", "slice", "concat", "take",
    "reduce", "scan", "dot", "pad",
    "load", "store", "atomic", "barrier",
    "if", "for", "loop", "block_loop",
    "check", "report", "print",
    "require", "content", "present", "argmax", "argmin", "sort", "reduce_with", "scan_with",
};
// clang-format on
static_assert(kNames.size() == static_cast<size_t>(OpKind::ScanWith) + 1);

}  // namespace

const char* name_of(OpKind kind) { return kNames[static_cast<size_t>(kind)]; }

std::optional<OpKind> op_kind_named(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (name == kNames[i]) return static_cast<OpKind>(i);
  }
  return std::nullopt;
}

}  // namespace tilebound::ir
