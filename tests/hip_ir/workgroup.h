// Runs the threads of a workgroup on the calling thread, each as a fiber.
#pragma once

#include "tests/hip_ir/intrinsics.h"

namespace tilebound::amdgpu {

/// A wave runs as far as it can before the next one starts, so a missing barrier changes the
/// result. Throws where only a part of a wave reaches an intrinsic that needs all of it.
void run_workgroup(void (*kernel)(const uint64_t*), const uint64_t* arguments, int threads,
                   int wave_size, const std::array<uint32_t, 3>& id);

/// What the kernel calls in place of an intrinsic.
void call_intrinsic(const Intrinsic* intrinsic, Call* call);

}  // namespace tilebound::amdgpu
