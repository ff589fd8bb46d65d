// Whether a kernel's blocks may run apart: at other times, in other processes, on other memory.
#pragma once

#include <optional>

#include "runtime/ir/program.h"

namespace tilebound::plan {

/// For a checked program. Nothing where any shares of its grid together equal one launch.
std::optional<Error> why_indivisible(const ir::Program& program);

}  // namespace tilebound::plan
