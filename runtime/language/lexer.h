// Python's tokens, with indentation turned into `Indent` and `Dedent`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/error.h"

namespace tilebound::language {

struct Token {
  enum class Kind : uint8_t { Name, Keyword, Number, String, Symbol, Newline, Indent, Dedent, End };

  Kind kind = Kind::End;
  std::string_view text;  ///< A part of the source.
  Location location;
};

/// `source` must be normalised. The last token is `End`.
std::vector<Token> tokenize(std::string_view source, uint32_t first_line);

/// What the text of a `String` token stands for.
std::string unquote(std::string_view literal);

}  // namespace tilebound::language
