// The values that tensors hold. The kit has its own reading of each dtype, so that it shares no
// mistake with the runtime.
#pragma once

#include "plugins/conformance/cases.h"

namespace tilebound::conformance {

/// The bits of each element, in row-major order.
using Elements = std::vector<uint64_t>;

Elements make_elements(const TensorSpec& tensor, uint64_t seed);

/// Any NaN matches any other, and either zero the other. `tolerance` is relative above 1.
bool are_close(tb_dtype dtype, uint64_t actual, uint64_t expected, double tolerance);

std::string to_text(tb_dtype dtype, uint64_t bits);

}  // namespace tilebound::conformance
