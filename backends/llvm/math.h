// Transcendental functions, as straight-line code that works on every lane at once.
#pragma once

#include <span>

#include "backends/llvm/val.h"
#include "runtime/ir/op_kind.h"

namespace tilebound::llvm {

/// The coefficients are listed from the highest power down.
Val polynomial(Val x, const std::vector<double>& coefficients);
Val magnitude(Val x);
Val with_sign_of(Val sign, Val x);
/// Keeps NaN.
Val clamp(Val x, double low, double high);

/// `Exp`, `Exp2`, `Log`, `Log2`, `Log1p`, `Sin`, `Cos`, `Tanh`, `Erf` or `Pow`, of f32 or f64.
/// A lane's result does not depend on the width or on the other lanes.
Val transcendental(ir::OpKind kind, std::span<const Val> operands);

/// Whether that calls the C library for each lane.
bool calls_library(ir::OpKind kind, Element element);

}  // namespace tilebound::llvm
