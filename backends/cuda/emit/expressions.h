// The scalar instructions, as CUDA C++ expressions.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/thread_ir.h"

namespace tilebound::cuda {

/// An expression that has no effect and binds tightly.
struct Operand {
  std::string text;
  ir::DType dtype;
};

/// A float of 16 bits or fewer is kept as its bits, in an unsigned integer, and a packed element in
/// a whole word.
const char* type_name(ir::DType dtype);

std::string literal(ir::DType dtype, ir::Bits bits);
/// The value whose bits are the low ones of the unsigned integer `bits`.
std::string from_bits(ir::DType dtype, const std::string& bits);

/// Whether it reads something that the launch has fixed for the thread.
inline bool is_launch_value(gpu::Code code) {
  return code >= gpu::Code::Parameter && code <= gpu::Code::HasTensorMap;
}
std::string launch_value(const gpu::Instruction& instruction, ir::DType result);

std::string compute(const gpu::Instruction& instruction, ir::DType result,
                    const std::vector<Operand>& operands);
std::string pack(ir::DType element, const std::vector<Operand>& operands);
std::string printf_call(const ir::Message& message, const std::vector<Operand>& values);

/// Whether the operation takes dozens of instructions, so that many copies are slow to compile.
bool is_bulky(ir::OpKind operation, ir::DType dtype);

}  // namespace tilebound::cuda
