#include "backends/hip/emit/numbers.h"

#include <llvm-c/Core.h>

#include <numbers>

#include "backends/llvm/arithmetic.h"
#include "backends/llvm/function.h"

namespace tilebound::hip {
namespace {

using gpu::Rounding;
using ir::DType;
using llvm::Element;
using llvm::Val;
using enum ir::OpKind;

// The instructions for 8-bit floats are left alone: on gfx942 they use formats that are not OCP's.
constexpr llvm::Hardware kHardware{.converts_f16 = true};

/// Lets the code generator fuse a product with a sum, where it finds both so marked.
Val fusable(Val value) {
  if (LLVMIsAInstruction(value.handle) != nullptr) {
    LLVMSetFastMathFlags(value.handle, LLVMFastMathAllowContract);
  }
  return value;
}

Val within_ulps(Val value, double ulps) {
  value.function->annotate(value, "fpmath", {like(value, ulps)});
  return value;
}

/// The hardware's own exp2 flushes subnormal results; the square of half the power keeps them.
Val power_of_two(Val x, double factor, Rounding rounding) {
  if (rounding == Rounding::Approximate) return llvm::intrinsic("llvm.amdgcn.exp2", {x * factor});
  if (factor == 1) return llvm::intrinsic("llvm.exp2", {x});
  const Val root = llvm::intrinsic("llvm.amdgcn.exp2", {x * (factor / 2)});
  return root * root;
}

/// The hardware's takes a subnormal for zero.
Val reciprocal_root(Val x) {
  const Val is_tiny = x < 0x1p-126;
  const Val root = llvm::intrinsic("llvm.amdgcn.rsq", {x * select(is_tiny, like(x, 0x1p24), 1)});
  return root * select(is_tiny, like(x, 0x1p12), 1);
}

/// No value where the GPU has no better way than any other machine.
Val compute_float(const gpu::Instruction& instruction, Val a, Val b) {
  const Rounding rounding = instruction.rounding;
  switch (instruction.operation) {
    case Add: return rounding == Rounding::Separate ? a + b : fusable(a + b);
    case Sub: return fusable(a - b);
    case Mul: return fusable(a * b);
    case Min: return llvm::intrinsic("llvm.minimum", {a, b});
    case Max: return llvm::intrinsic("llvm.maximum", {a, b});
    default: break;
  }
  if (a.element() != Element::F32) return {};
  switch (instruction.operation) {
    case Div: return rounding == Rounding::MayFuse ? a / b : within_ulps(a / b, 2.5);
    case Exp: return power_of_two(a, std::numbers::log2e, rounding);
    case Exp2: return power_of_two(a, 1, rounding);
    case Rsqrt: return reciprocal_root(a);
    default: return {};
  }
}

}  // namespace

Val compute(const gpu::Instruction& instruction, DType operand, DType result,
            std::span<const Val> operands) {
  if (operand == DType::F32 || operand == DType::F64) {
    if (const Val value = compute_float(instruction, operands.front(), operands.back()))
      return value;
  }
  return llvm::apply(instruction.operation, operand, result, operands, kHardware);
}

Val pack(DType from, DType element, std::span<const Val> values) {
  const int bits = ir::bits_of(element);
  Val word = values[0].function->constant(Element::I32, 0);
  for (size_t k = 0; k < values.size(); ++k) {
    const Val stored = to_stored(element, convert(from, element, values[k], kHardware));
    word = word | (unsigned_cast(stored, Element::I32) & ((1 << bits) - 1)) << k * bits;
  }
  return word;
}

Val unpack(DType element, Val word, int index) {
  const Val shifted = unsigned_shift_right(word, index * ir::bits_of(element));
  return from_stored(element, bitcast(cast(shifted, llvm::integer_of(ir::bits_of(element))),
                                      llvm::stored_element_of(element)));
}

}  // namespace tilebound::hip
