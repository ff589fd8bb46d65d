#pragma once

#include "runtime/language/syntax.h"

namespace tilebound::language {

/// `source` must be normalised.
std::shared_ptr<const Definitions> parse_definitions(std::string source, uint32_t first_line);

}  // namespace tilebound::language
