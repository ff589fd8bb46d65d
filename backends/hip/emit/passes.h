// Leaves passes out of one module's compilation. LLVM's options would hold for all threads.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "backends/llvm/module.h"

namespace tilebound::hip {

/// The names are those that `llc -opt-bisect-limit` prints. The result must last as long
/// as `module` is compiled.
[[nodiscard]] std::shared_ptr<void> skip_passes(llvm::Module& module,
                                                std::vector<std::string_view> names);

}  // namespace tilebound::hip
