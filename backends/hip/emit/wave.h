// What the threads of a wave or a block do together, as AMDGPU intrinsics.
#pragma once

#include <span>

#include "backends/gpu/target.h"
#include "backends/gpu/thread_ir.h"
#include "backends/llvm/function.h"

namespace tilebound::hip {

/// `lane` is an i32. The value may be any scalar.
llvm::Val shuffle(llvm::Val value, llvm::Val lane);
/// `own_lane` is this thread's number in its wave.
llvm::Val shuffle_xor(llvm::Val value, int bits, llvm::Val own_lane);

void barrier(llvm::Function& code, gpu::Scope scope);

/// `d` of a `WaveProduct`, as a vector. Each operand is a vector of its registers.
llvm::Val wave_product(const gpu::Instruction& product, gpu::MatrixCores cores, llvm::Val c,
                       llvm::Val a, llvm::Val b);

}  // namespace tilebound::hip
