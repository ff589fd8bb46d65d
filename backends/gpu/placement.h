// The layouts that an author asks for.
#pragma once

#include "backends/gpu/layout.h"

namespace tilebound::gpu {

/// The layout in which each lane of `access` is with the thread that its `layout=` or `width=`
/// names. It is linear where that is possible, and otherwise a table. There is none if the author
/// left the choice open, or if it is past `threads` or `most_slots`.
std::optional<Layout> placed_layout(const ir::Access& access, int threads, int wave_size,
                                    int64_t most_slots);

}  // namespace tilebound::gpu
