// The IR's dtypes and elementwise operations as C expressions. op_kind.h says what each must give.
#pragma once

#include <span>

#include "runtime/ir/program.h"

namespace example {

namespace ir = tilebound::ir;

/// The includes, types and functions that the expressions use. Each dtype is a type of its own
/// name.
extern const std::string_view kPrelude;

/// Throws `target` for a dtype that C lacks.
std::string c_type(ir::DType dtype);

/// The scalar that the low bits of the integer expression `bits` hold.
std::string from_bits(ir::DType dtype, const std::string& bits);

/// `from` is the dtype of the last operand, and `to` the result's.
std::string apply(ir::OpKind kind, ir::DType from, ir::DType to,
                  std::span<const std::string> operands);

/// What an atomic leaves in `element`.
std::string apply_atomic(ir::AtomicKind kind, ir::DType dtype, const std::string& element,
                         std::span<const std::string> operands);

}  // namespace example
