// `explain --html`: one page with no script, which loads nothing else.
#pragma once

#include <map>

#include "frontend_api/cli/array_type.h"

namespace tilebound::cli {

struct PageSubject {
  std::string file;
  std::string kernel;
  std::string source;
  std::map<std::string, ArrayType> tensors;  ///< Those that were given; others are schematic.
};

/// Draws each access on its tensor: the tiles, their absent lanes, and how each side is checked.
/// `layouts_json` is the stage "layouts", or empty where the backend has none.
std::string plan_page(const PageSubject& subject, const std::string& plan_json,
                      const std::string& layouts_json);

/// Shows the error, and draws its witness: the two blocks, lanes or positions that meet.
std::string refusal_page(const PageSubject& subject, const tb_error_info& error);

}  // namespace tilebound::cli
