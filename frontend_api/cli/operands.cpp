#include "frontend_api/cli/operands.h"

#include <algorithm>
#include <charconv>

#include "frontend_api/cli/failure.h"

namespace tilebound::cli {
namespace {

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

tb_arg parse_scalar(const std::string& name, const std::string& text) {
  if (text == "true" || text == "True") return tb_arg_bool(true);
  if (text == "false" || text == "False") return tb_arg_bool(false);
  if (const tb_dtype dtype = tb_dtype_from_name(text.c_str())) return tb_arg_dtype(dtype);
  if (const auto integer = parse_number<int64_t>(text)) return tb_arg_int(*integer);
  if (const auto integer = parse_number<uint64_t>(text)) return tb_arg_uint(*integer);
  if (const auto real = parse_number<double>(text)) return tb_arg_float(*real);
  throw wrong_call(
      fmt::format("`{}` takes a number, true, false or a dtype, not `{}`", name, text));
}

ArrayType parse_type(const std::string& text) {
  const size_t bracket = text.find('[');
  ArrayType type{tb_dtype_from_name(text.substr(0, bracket).c_str())};
  const auto malformed = [&] {
    return wrong_call(fmt::format("`{}` is not a dtype and a shape", text),
                      "write it as in f32[64,100]");
  };
  if (!type.dtype || bracket == std::string::npos) throw malformed();
  std::string lengths = text.substr(bracket + 1, text.size() - bracket - 2);
  for (size_t start = 0; start < lengths.size();) {
    start = std::min(lengths.find_first_not_of(' ', start), lengths.size());
    const size_t end = std::min(lengths.find(',', start), lengths.size());
    const auto length = parse_number<int64_t>(lengths.substr(start, end - start));
    if (!length || *length < 0) throw malformed();
    type.shape.push_back(*length);
    start = end + 1;
  }
  return type;
}

/// A path may hold colons of its own, so only what follows the last one can be a type.
void parse_tensor(const std::string& text, Operand& operand) {
  const size_t colon = text.rfind(':');
  const std::string before = colon == std::string::npos ? "" : text.substr(0, colon);
  const std::string last = text.substr(colon + 1);
  const tb_dtype dtype = tb_dtype_from_name(last.c_str());
  if (last.ends_with(']')) {
    operand.type = parse_type(last);
    operand.path = before;
  } else if (dtype && before.empty()) {
    operand.value = tb_arg_dtype(dtype);
  } else {
    operand.path = dtype ? before : text;
    operand.file_dtype = dtype;
  }
}

size_t find_parameter(const tb::Kernel& kernel, const std::string& name) {
  std::string names;
  for (size_t i = 0; i < kernel.param_count(); ++i) {
    if (name == kernel.param(i).name) return i;
    names += fmt::format("{}{}", i > 0 ? ", " : "", kernel.param(i).name);
  }
  throw wrong_call(fmt::format("`{}` has no parameter `{}`", kernel.name(), name),
                   "its parameters are: " + names);
}

Operand parse_operand(const tb::Kernel& kernel, const std::string& word) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos || equals + 1 == word.size()) {
    throw wrong_call(fmt::format("`{}` is not of the form name=value", word));
  }
  Operand operand{.name = word.substr(0, equals)};
  operand.index = find_parameter(kernel, operand.name);
  const tb_param_kind kind = kernel.param(operand.index).kind;
  operand.is_written = kind == TB_PARAM_OUT || kind == TB_PARAM_INOUT;
  if (operand.is_written || kind == TB_PARAM_IN) {
    parse_tensor(word.substr(equals + 1), operand);
  } else {
    operand.value = parse_scalar(operand.name, word.substr(equals + 1));
  }
  return operand;
}

}  // namespace

std::vector<Operand> parse_operands(const tb::Kernel& kernel,
                                    const std::vector<std::string>& words) {
  std::vector<Operand> operands;
  for (const std::string& word : words) {
    Operand operand = parse_operand(kernel, word);
    if (std::ranges::count(operands, operand.index, &Operand::index) > 0) {
      throw wrong_call(fmt::format("`{}` is given twice", operand.name));
    }
    operands.push_back(std::move(operand));
  }
  return operands;
}

}  // namespace tilebound::cli
