#include "runtime/support/error.h"

#include <algorithm>
#include <array>

namespace tilebound {
namespace {

constexpr size_t kLongestExcerpt = 400;

std::string_view line_of(std::string_view source, uint32_t index) {
  for (; index > 0; --index) {
    const size_t end = source.find('\n');
    if (end == std::string_view::npos) return {};
    source.remove_prefix(end + 1);
  }
  source = source.substr(0, source.find('\n'));
  return source.substr(0, source.find_last_not_of(" \t\r") + 1);
}

/// Carets under the span. Tabs are kept and UTF-8 continuation bytes dropped, so that they line up.
std::string underline(std::string_view line, Location span) {
  std::string marks;
  const size_t first = std::max(span.column, 1U) - 1;
  for (size_t i = 0; i < std::min(line.size(), first + span.length); ++i) {
    if ((static_cast<unsigned char>(line[i]) & 0xC0U) == 0x80U) continue;
    if (i >= first) {
      marks += '^';
    } else {
      marks += line[i] == '\t' ? '\t' : ' ';
    }
  }
  if (!marks.ends_with('^')) marks += '^';
  return marks;
}

}  // namespace

const char* name_of(ErrorCode code) {
  static constexpr std::array kNames = {"syntax", "type",  "contract", "overlap", "race",
                                        "layout", "fault", "target",   "limit",   "config",
                                        "plugin", "io",    "internal"};
  return kNames.at(static_cast<size_t>(code));
}

Error&& Error::at(Location where) && {
  location = where;
  return std::move(*this);
}

Error&& Error::with_note(std::string note) && {
  notes.push_back(std::move(note));
  return std::move(*this);
}

Error&& Error::with_fix(std::string advice) && {
  fix = std::move(advice);
  return std::move(*this);
}

Error&& Error::with_witness(std::string json) && {
  witness = std::move(json);
  return std::move(*this);
}

std::string Error::render(std::string_view file, std::string_view source,
                          uint32_t first_line) const {
  std::string text = fmt::format("error[{}]: {}", name_of(code), message);
  if (location) {
    text += fmt::format("\n  --> {}:{}:{}", file, location.line, location.column);
    const std::string_view line =
        location.line >= first_line ? line_of(source, location.line - first_line) : "";
    if (!line.empty() && line.size() <= kLongestExcerpt) {
      const std::string number = std::to_string(location.line);
      text += fmt::format("\n {} | {}\n {} | {}", number, line, std::string(number.size(), ' '),
                          underline(line, location));
    }
  }
  for (const std::string& note : notes) text += "\n  " + note;
  if (!fix.empty()) text += "\n  fix: " + fix;
  return text;
}

void fail_internally(std::string_view what) { throw Error(ErrorCode::Internal, "{}", what); }

}  // namespace tilebound
