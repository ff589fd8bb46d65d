#include "runtime/host/toml_reader.h"

#define TOML_ENABLE_FORMATTERS 0
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <algorithm>
#include <array>

namespace tilebound::host {
namespace {

/// The parser recurses on each part of a dotted key, and a key has one line.
constexpr size_t kLongestLine = 4096;

void check_line_lengths(std::string_view text) {
  for (uint32_t line = 1; !text.empty(); ++line) {
    const size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    if (length > kLongestLine) {
      throw Error(ErrorCode::Config, "a line is longer than {} bytes", kLongestLine)
          .at({line, 1, 1});
    }
    text.remove_prefix(length);
  }
}

std::string_view line_at(std::string_view text, uint32_t line) {
  while (--line > 0 && !text.empty())
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  return text.substr(0, text.find('\n'));
}

/// Whether the line's value is a word or a path, as a shell would take it.
bool has_bare_text(std::string_view line) {
  line = line.substr(0, line.find('#'));
  const size_t equals = line.find('=');
  if (equals == line.npos) return false;
  const std::string value(line.substr(equals + 1));
  if (value.find_first_of("\"'[{") != value.npos) return false;
  try {
    static_cast<void>(toml::parse("value =" + value));
    return false;
  } catch (const toml::parse_error&) {
    return value.find_first_not_of(" \t") != value.npos;
  }
}

/// What an editor or a web page may have put into `line` unseen, or its writer left out.
std::string advise(std::string_view line) {
  static constexpr auto kAdvice = std::to_array<std::pair<std::string_view, const char*>>(
      {{"\r", "end each line with LF or CRLF, not with CR alone"},
       {"\u00A0", "replace the no-break space in this line with a plain one"},
       {"\u201C", "replace the curly quotes in this line with straight ones"},
       {"\\", "in a path, write `/`, or put it in single quotes"}});
  if (line.ends_with('\r')) line.remove_suffix(1);
  for (const auto& [sign, advice] : kAdvice) {
    if (line.find(sign) != std::string_view::npos) return advice;
  }
  return has_bare_text(line) ? "put the value in quotes" : "";
}

Setting::Value value_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* flag = node.as_boolean()) return flag->get();
  const toml::array* array = node.as_array();
  if (array == nullptr) return {};
  std::vector<std::string> items;
  for (const toml::node& item : *array) {
    if (!item.is_string()) return {};
    items.push_back(item.as_string()->get());
  }
  return items;
}

void flatten(const toml::table& table, const std::string& prefix, const SourceFile& file,
             std::vector<Setting>& settings) {
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (node.is_table()) {
      flatten(*node.as_table(), name + '.', file, settings);
      continue;
    }
    const toml::source_position start = key.source().begin;
    settings.push_back({name,
                        value_of(node),
                        fmt::format("{}:{}", file.name, start.line),
                        {start.line, start.column, static_cast<uint32_t>(key.length())}});
  }
}

}  // namespace

Document read_toml(const SourceFile& file) {
  check_line_lengths(file.text);
  toml::table root;
  try {
    root = toml::parse(file.text);
  } catch (const toml::parse_error& error) {
    const toml::source_position start = error.source().begin;
    throw Error(ErrorCode::Config, "{}", error.description())
        .at({start.line, start.column, 1})
        .with_fix(advise(line_at(file.text, start.line)));
  }

  Document document;
  if (const toml::node* rules = root.get("rule"); rules != nullptr && rules->is_array_of_tables()) {
    for (const toml::node& rule : *rules->as_array()) {
      flatten(*rule.as_table(), "", file, document.rules.emplace_back());
    }
    root.erase("rule");
  }
  flatten(root, "", file, document.settings);
  return document;
}

Setting::Value read_toml_value(const std::string& text) {
  try {
    Document document = read_toml({"", "value = " + text});
    return document.settings.size() == 1 ? document.settings[0].value : Setting::Value{};
  } catch (const Error&) {
    return {};
  }
}

}  // namespace tilebound::host
