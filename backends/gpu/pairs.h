// Computes two 16-bit floats at once, in the halves of a word.
#pragma once

#include "backends/gpu/thread_builder.h"

namespace tilebound::gpu {

/// Codes that lie this far apart in a word are the cheapest to decode together.
inline constexpr int kPairedCodeDistance = 4;

/// The word that holds `low` and `high`, which are f16 or bf16, where there is a quicker way to it
/// than to compute each and pack them; otherwise none. The bits are the same either way.
Register compute_as_pair(ThreadBuilder& builder, Register low, Register high);

}  // namespace tilebound::gpu
