// Draws a layout: which thread holds each lane, and which owns each byte.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilebound::cli {

/// `threads` has one entry for each lane of `shape`, in row-major order. The `marked` lanes are
/// outlined. Of a large tile, the first rows and columns are drawn.
std::string draw_lane_holders(const std::vector<int64_t>& shape,
                              const std::vector<int64_t>& threads,
                              const std::vector<int64_t>& marked = {});

/// `offsets` gives each lane's 4-bit element, counted from a byte's low half.
std::string draw_byte_owners(const std::vector<int64_t>& offsets,
                             const std::vector<int64_t>& threads);

}  // namespace tilebound::cli
