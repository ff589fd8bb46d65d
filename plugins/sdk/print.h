#pragma once

#include <span>

#include "runtime/ir/program.h"

namespace tilebound::sdk {

/// Writes one lane's line of a `Print` op to the standard output, whole even among threads. There
/// is one dtype and one value for each label. Floats take `%g`, which a GPU's `printf` has too.
void print_line(const ir::Message& message, std::span<const ir::DType> dtypes,
                std::span<const ir::Bits> values);

}  // namespace tilebound::sdk
