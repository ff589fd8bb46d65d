// The C library's maths, for a machine that has no C library.
#pragma once

#include "backends/llvm/module.h"

namespace tilebound::llvm {

/// Defines each function that `transcendental` has called in `module`. They are long and seldom
/// used, so they are not inlined. The machine must have a fused multiply-add of f64.
void define_library(Module& module);

}  // namespace tilebound::llvm
