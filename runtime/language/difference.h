#pragma once

#include "runtime/language/emitter.h"

namespace tilebound::language {

/// `a - b` for two i64 scalars, if its symbolic terms cancel, as those of `(p + 1) * 8` and `p * 8`
/// do. Sizes that are required to be equal count as one.
std::optional<int64_t> constant_difference(const Emitter& emitter, ir::Value a, ir::Value b);

}  // namespace tilebound::language
