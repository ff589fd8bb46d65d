// What emitted code has in place of headers.
#pragma once

#include <string>
#include <string_view>

namespace tilebound::cuda {

/// The type names, and the small functions that `kernels` calls. With `outlines_bulky`, the long
/// ones are compiled once and called.
std::string prelude_for(std::string_view kernels, int architecture, bool outlines_bulky);

}  // namespace tilebound::cuda
