// The IR as text: how a proved program crosses the plugin ABI, and what `--emit ir` shows.
#pragma once

#include "runtime/ir/program.h"

namespace tilebound::ir {

/// Stands on the text's first line. It rises when the meaning of existing text would change.
inline constexpr int kTextVersion = 1;

/// Values are numbered in order of appearance, so programs that differ only in numbering print
/// alike.
std::string print_program(const Program& program);

/// Reads and verifies what `print_program` wrote. Any other text is an error, never a crash.
Program parse_program(std::string_view text);

}  // namespace tilebound::ir
