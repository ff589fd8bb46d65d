// What the elementwise operations compute: the one definition behind constant folding, the host's
// launch values and the interpreters.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::ir {

/// `OpKind::Cast`.
Bits convert(DType from, DType to, Bits value);

/// Any elementwise operation. `operand` is the dtype of its last operand.
Bits apply(OpKind kind, DType operand, DType result, Bits a, Bits b = 0, Bits c = 0);

/// The scalar that the low bits of `raw` hold in memory.
Bits from_memory(DType dtype, uint64_t raw);

double to_double(DType dtype, Bits value);
Bits from_double(DType dtype, double value);

/// The value that `combiner` leaves any other unchanged by, such as -inf for `Max` of floats.
Bits identity_of(OpKind combiner, DType dtype);

/// What an atomic leaves in an element that held `old`. Only a compare-exchange has `replacement`.
Bits apply_atomic(AtomicKind kind, DType dtype, Bits old, Bits operand, Bits replacement = 0);

}  // namespace tilebound::ir
