#include "plugins/conformance/cases.h"

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace tilebound::conformance {
namespace {

struct File {
  const char* name;
  const char* source;
};

constexpr File kFiles[] = {
#include "cases.inc"
};

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::vector<int64_t> integers_in(const std::string& text) {
  std::vector<int64_t> integers;
  for (const std::string& part : split(text, ',')) integers.push_back(std::stoll(part));
  return integers;
}

std::string between(const std::string& text, char open, char close) {
  const size_t start = text.find(open) + 1;
  return text.substr(start, text.find(close, start) - start);
}

void modify(TensorSpec& tensor, const std::string& modifier) {
  using enum TensorSpec::Values;
  const auto numbers = [&] { return integers_in(modifier.substr(modifier.find('=') + 1)); };
  if (modifier.starts_with("by=")) {
    tensor.strides = numbers();
  } else if (modifier.starts_with("skew=")) {
    tensor.skew = numbers().at(0);
  } else if (modifier.starts_with("from=")) {
    tensor.values = Range;
    tensor.range = numbers();
  } else if (modifier == "ramp" || modifier == "fine" || modifier == "odd") {
    tensor.values = modifier == "ramp" ? Ramp : modifier == "fine" ? Fine : Odd;
  } else if (modifier == "kept") {
    tensor.is_kept = true;
  } else {
    throw std::logic_error("a case has the unknown modifier " + modifier);
  }
}

TensorSpec parse_tensor(const std::string& word) {
  TensorSpec tensor{.dtype = tb_dtype_from_name(word.substr(0, word.find('[')).c_str()),
                    .shape = integers_in(between(word, '[', ']'))};
  tensor.strides.assign(tensor.shape.size(), 1);
  for (size_t axis = tensor.shape.size(); axis-- > 1;) {
    tensor.strides[axis - 1] = tensor.strides[axis] * tensor.shape[axis];
  }
  const std::vector<std::string> parts = split(word, '/');
  for (size_t k = 1; k < parts.size(); ++k) modify(tensor, parts[k]);
  return tensor;
}

/// `line` is what follows "# case".
Case parse_case(const std::string& line) {
  Case parsed{.name = between(line, ' ', ':')};
  std::istringstream words(line.substr(line.find(':') + 1));
  for (std::string word; words >> word && !parsed.faults;) {
    if (word == "->") {
      parsed.faults = true;
    } else if (word.starts_with('~')) {
      parsed.tolerance = std::stod(word.substr(1));
    } else if (word.find('[') != std::string::npos) {
      parsed.arguments.emplace_back(parse_tensor(word));
    } else if (word.find('.') != std::string::npos) {
      parsed.arguments.emplace_back(tb_arg_float(std::stod(word)));
    } else {
      parsed.arguments.emplace_back(tb_arg_int(std::stoll(word)));
    }
  }
  return parsed;
}

Group parse_group(const File& file) {
  constexpr std::string_view kCase = "# case";
  Group group{file.name, file.source};
  for (const std::string& line : split(file.source, '\n')) {
    if (line == "# optional") group.is_optional = true;
    if (line.starts_with(kCase)) group.cases.push_back(parse_case(line.substr(kCase.size())));
    if (!line.starts_with("def ")) continue;
    for (Case& waiting : group.cases) {
      if (waiting.kernel.empty()) waiting.kernel = between(line, ' ', '(');
    }
  }
  return group;
}

}  // namespace

const std::vector<Group>& all_groups() {
  static const std::vector<Group> groups = [] {
    std::vector<Group> parsed;
    for (const File& file : kFiles) parsed.push_back(parse_group(file));
    std::ranges::stable_sort(parsed, {}, &Group::is_optional);
    return parsed;
  }();
  return groups;
}

}  // namespace tilebound::conformance
