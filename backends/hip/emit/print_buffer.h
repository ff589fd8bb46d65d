// How `print` leaves the device. HIP's own `printf` is part of ROCm's device library.
//
// A print buffer is `kPrintWords` u64 words of device memory. Word 0 starts as 0, and counts the
// words that threads have claimed after it. Each line carries its own text, so the host needs to
// know nothing of the kernel that wrote it. Compiled code is kept, so this layout may only grow:
//   - the number of words in the line, or 0 where the line did not fit;
//   - the number of values;
//   - for each value, its dtype and its label, and then the text. A string is its length, and then
//     its bytes in whole words;
//   - the `ir::Bits` of each value.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/ir/program.h"

namespace tilebound::hip {

inline constexpr size_t kPrintWords = size_t{1} << 20;

/// The words of a line that come before its values.
std::vector<uint64_t> line_heading(const ir::Message& message, std::span<const ir::DType> dtypes);

/// Writes the lines of a copy of the buffer to the standard output. The copy may end after the
/// words that are claimed. Returns false where lines were lost, because the buffer was full.
bool write_lines(std::span<const uint64_t> buffer);

}  // namespace tilebound::hip
