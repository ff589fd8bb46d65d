// How each dtype is held in a register, and the casts between dtypes.
#pragma once

#include "backends/llvm/val.h"
#include "runtime/ir/types.h"

namespace tilebound::llvm {

/// What the machine does in one instruction, where LLVM would otherwise call a library.
struct Hardware {
  bool converts_f16 = false;
};

/// A bool is one bit, a float narrower than f32 is the integer of its bits, and a packed element is
/// extended to a byte.
Element element_of(ir::DType dtype);
/// The same, but a bool is a byte.
Element stored_element_of(ir::DType dtype);
Val to_stored(ir::DType dtype, Val value);
Val from_stored(ir::DType dtype, Val stored);

/// Between a scalar and the i64 that holds its `ir::Bits`.
Val to_bits(ir::DType dtype, Val value);
Val from_bits(ir::DType dtype, Val bits);

/// Gives the bits that `ir::convert` does, except in which NaN a wider float holds.
Val convert(ir::DType from, ir::DType to, Val value, const Hardware& hardware);

}  // namespace tilebound::llvm
