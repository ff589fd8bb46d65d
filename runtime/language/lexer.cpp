#include "runtime/language/lexer.h"

#include <algorithm>
#include <array>

namespace tilebound::language {
namespace {

using Kind = Token::Kind;

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
     "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
     "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
     "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});

/// Each stands before its own prefixes.
constexpr auto kLongSymbols = std::to_array<std::string_view>(
    {"...", "**=", "//=", ">>=", "<<=", "**", "//", ">>", "<<", "<=", ">=", "==",
     "!=",  "->",  "+=",  "-=",  "*=",  "/=", "%=", "&=", "|=", "^=", "@=", ":="});
constexpr std::string_view kShortSymbols = "()[]{},:.;=+-*/%&|^~<>@";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || !is_ascii(c);
}

struct Character {
  uint32_t code = 0;
  size_t length = 0;  ///< 0 where the bytes are not UTF-8.
};

Character decode(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return {};
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return {};
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<uint32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_valid = code >= kLeast[length] && code <= 0x10FFFF && (code >> 11) != 0x1B;
  return is_valid ? Character{code, length} : Character{};
}

/// Spaces, quotes, dashes and operators that arrive with pasted text, and belong in no name.
bool is_typographic(uint32_t code) {
  return (code >= 0x80 && code <= 0xBF && code != 0xB5) || code == 0xD7 || code == 0xF7 ||
         (code >= 0x2000 && code <= 0x206F) || (code >= 0x2190 && code <= 0x2BFF) ||
         code == 0x3000 || code == 0xFEFF;
}

class Lexer {
 public:
  Lexer(std::string_view source, uint32_t first_line) : source_(source), line_(first_line) {}

  std::vector<Token> run() {
    check_encoding();
    tokens_.reserve(source_.size() / 3);
    while (at_ < source_.size()) scan_line();
    for (size_t level = 1; level < indents_.size(); ++level) mark(Kind::Dedent);
    mark(Kind::End);
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  Location span(size_t from, size_t length = 1) const {
    return {line_, static_cast<uint32_t>(from - line_start_ + 1), static_cast<uint32_t>(length)};
  }
  void mark(Kind kind) { tokens_.push_back({kind, source_.substr(at_, 0), span(at_)}); }
  void emit(Kind kind, size_t from) {
    tokens_.push_back({kind, source_.substr(from, at_ - from), span(from, at_ - from)});
  }
  void pass_newline() {
    line_start_ = ++at_;
    ++line_;
  }
  void skip_comment() { at_ = std::min(source_.find('\n', at_), source_.size()); }

  void check_encoding() const {
    for (Lexer cursor(source_, line_); cursor.at_ < source_.size();) {
      const Character character = decode(source_.substr(cursor.at_));
      if (character.code == 0) {
        throw Error(ErrorCode::Syntax, "the source is not UTF-8 text: it has the byte 0x{:02X}",
                    static_cast<unsigned char>(cursor.peek()))
            .at(cursor.span(cursor.at_))
            .with_fix("save the file as UTF-8");
      }
      if (character.code == '\n') {
        cursor.pass_newline();
      } else {
        cursor.at_ += character.length;
      }
    }
  }

  /// One logical line: brackets and backslashes may spread it over several.
  void scan_line() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\f') ++at_;
    if (peek() == '#') skip_comment();
    if (peek() != '\n' && peek() != '\0') {
      follow_indentation(source_.substr(line_start_, at_ - line_start_));
      while (peek() != '\0' && (peek() != '\n' || !brackets_.empty())) scan_token();
      if (!brackets_.empty()) {
        throw Error(ErrorCode::Syntax, "this `{}` is never closed", brackets_.back().text)
            .at(brackets_.back().location);
      }
      mark(Kind::Newline);
    }
    if (peek() == '\n') pass_newline();
  }

  /// Levels are compared as text, so that no meaning depends on the width of a tab.
  void follow_indentation(std::string_view indent) {
    if (indents_.empty()) indents_.push_back(indent);
    if (indent.size() > indents_.back().size() && indent.starts_with(indents_.back())) {
      indents_.push_back(indent);
      mark(Kind::Indent);
    }
    while (indents_.size() > 1 && indent.size() < indents_.back().size()) {
      indents_.pop_back();
      mark(Kind::Dedent);
    }
    if (indent != indents_.back()) {
      throw Error(ErrorCode::Syntax, "this line's indentation matches no enclosing level")
          .at(span(at_))
          .with_fix("indent the lines of a body alike, with the same tabs or spaces");
    }
  }

  void scan_token() {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\f') {
      ++at_;
    } else if (c == '#') {
      skip_comment();
    } else if (c == '\n' || (c == '\\' && peek(1) == '\n')) {
      at_ += c == '\\' ? 1 : 0;
      pass_newline();
    } else if (is_letter(c)) {
      scan_name();
    } else if (is_digit(c) || (c == '.' && is_digit(peek(1)))) {
      scan_number();
    } else if (c == '"' || c == '\'') {
      scan_string(at_);
    } else {
      scan_symbol();
    }
  }

  void scan_name() {
    const size_t from = at_;
    while (is_letter(peek()) || is_digit(peek())) {
      const Character character = decode(source_.substr(at_));
      if (is_typographic(character.code)) refuse_character();
      at_ += character.length;
    }
    const std::string_view name = source_.substr(from, at_ - from);
    if (peek() == '"' || peek() == '\'') {
      if (name == "r" || name == "R") return scan_string(from);
      if (name == "f" || name == "F") {
        throw Error(ErrorCode::Syntax, "the language has no f-strings")
            .at(span(from, 2))
            .with_fix("pass the values as arguments, as in `print(\"i =\", i)`");
      }
    }
    emit(std::ranges::binary_search(kKeywords, name) ? Kind::Keyword : Kind::Name, from);
  }

  /// Takes all that could belong to a number; the parser judges it.
  void scan_number() {
    const size_t from = at_;
    const bool is_hex = peek() == '0' && (peek(1) == 'x' || peek(1) == 'X');
    while (is_digit(peek()) || (is_letter(peek()) && is_ascii(peek())) || peek() == '.') {
      const bool is_exponent = !is_hex && (peek() == 'e' || peek() == 'E');
      at_ += is_exponent && (peek(1) == '+' || peek(1) == '-') ? 2 : 1;
    }
    emit(Kind::Number, from);
  }

  void scan_string(size_t from) {
    const Location start = span(from);
    const bool is_triple = peek(1) == peek() && peek(2) == peek();
    const std::string_view quote = source_.substr(at_, is_triple ? 3 : 1);
    at_ += quote.size();
    while (!source_.substr(at_).starts_with(quote)) {
      if (peek() == '\0' || (peek() == '\n' && !is_triple)) {
        throw Error(ErrorCode::Syntax, "this string is never closed").at(start);
      }
      if (peek() == '\\' && peek(1) != '\0') ++at_;
      if (peek() == '\n') {
        pass_newline();
      } else {
        ++at_;
      }
    }
    at_ += quote.size();
    const auto length = static_cast<uint32_t>(line_ == start.line ? at_ - from : quote.size());
    tokens_.push_back(
        {Kind::String, source_.substr(from, at_ - from), {start.line, start.column, length}});
  }

  void scan_symbol() {
    const size_t from = at_;
    const std::string_view rest = source_.substr(at_);
    const auto* found =
        std::ranges::find_if(kLongSymbols, [&](auto symbol) { return rest.starts_with(symbol); });
    if (found == kLongSymbols.end() && kShortSymbols.find(peek()) == std::string_view::npos) {
      refuse_character();
    }
    at_ += found == kLongSymbols.end() ? 1 : found->size();
    emit(Kind::Symbol, from);
    match_bracket(tokens_.back());
  }

  void match_bracket(const Token& token) {
    constexpr std::string_view kOpening = "([{";
    constexpr std::string_view kClosing = ")]}";
    if (kOpening.find(token.text[0]) != std::string_view::npos) brackets_.push_back(token);
    const size_t pair = kClosing.find(token.text[0]);
    if (pair == std::string_view::npos) return;
    if (brackets_.empty() || brackets_.back().text[0] != kOpening[pair]) {
      throw Error(ErrorCode::Syntax, "this `{}` closes no `{}`", token.text, kOpening[pair])
          .at(token.location);
    }
    brackets_.pop_back();
  }

  [[noreturn]] void refuse_character() const {
    const Character character = decode(source_.substr(at_));
    const bool is_visible = character.code > ' ' && character.code < 0x7F;
    throw Error(ErrorCode::Syntax, "unexpected character {}",
                is_visible ? fmt::format("`{}`", peek()) : fmt::format("U+{:04X}", character.code))
        .at(span(at_, character.length));
  }

  std::string_view source_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  uint32_t line_;
  std::vector<std::string_view> indents_;
  std::vector<Token> brackets_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, uint32_t first_line) {
  return Lexer(source, first_line).run();
}

std::string unquote(std::string_view literal) {
  const bool is_raw = is_letter(literal[0]);
  literal.remove_prefix(is_raw ? 1 : 0);
  const size_t quote = literal.size() >= 6 && literal[1] == literal[0] ? 3 : 1;
  literal = literal.substr(quote, literal.size() - 2 * quote);
  if (is_raw) return std::string(literal);

  constexpr std::string_view kEscapes = "ntr\\'\"\n";
  constexpr std::array kMeanings = {"\n", "\t", "\r", "\\", "'", "\"", ""};
  std::string text;
  for (size_t k = 0; k < literal.size(); ++k) {
    const size_t escape = literal[k] == '\\' ? kEscapes.find(literal[k + 1]) : std::string::npos;
    if (escape == std::string::npos) {
      text += literal[k];
    } else {
      text += kMeanings[escape];
      ++k;
    }
  }
  return text;
}

}  // namespace tilebound::language
