// The parts of lld and LLVM that have no C interface.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/hip/emit/emit.h"

namespace tilebound::hip {

/// Makes a code object of a relocatable one. It touches no file, and links one object at a time.
std::string link(std::string_view object);

/// From the metadata of the kernel `name`.
Resources resources_of(std::string_view code_object, std::string_view name);

}  // namespace tilebound::hip
