#include "backends/cuda/emit/asm.h"

namespace tilebound::cuda {
namespace {

using ir::DType;

template <typename Bind>
std::string vector_of(std::span<const Operand> values, const Bind& bind) {
  std::string text;
  for (const Operand& value : values) text += (text.empty() ? "" : ", ") + bind(value);
  return "{" + text + "}";
}

}  // namespace

char constraint(DType dtype) {
  if (dtype == DType::F32) return 'f';
  if (dtype == DType::F64) return 'd';
  return ir::bits_of(dtype) == 64 ? 'l' : 'r';
}

std::string Binder::inputs(std::span<const Operand> values) {
  return vector_of(values, [&](const Operand& value) { return input(value); });
}

std::string Binder::outputs(std::span<const Operand> values, char mode) {
  return vector_of(values, [&](const Operand& value) { return output(value, mode); });
}

std::string Binder::shared(const Operand& address, int64_t offset) {
  return fmt::format("[{}+{}]", shared_address(address), offset);
}

std::string AsmArguments::output(const Operand& variable, char mode) {
  ensure(inputs_.empty(), "an output of inline PTX follows an input");
  return add(outputs_,
             fmt::format("\"{}{}\"({})", mode, constraint(variable.dtype), variable.text));
}

std::string AsmArguments::input(char letter, const std::string& text) {
  return add(inputs_, fmt::format("\"{}\"({})", letter, text));
}

std::string AsmArguments::statement(std::string_view ptx, bool touches_memory) const {
  return fmt::format("asm volatile(\"{}\" : {} : {}{});", ptx, outputs_, inputs_,
                     touches_memory ? " : \"memory\"" : "");
}

std::string AsmArguments::add(std::string& list, const std::string& argument) {
  list += (list.empty() ? "" : ", ") + argument;
  return fmt::format("%{}", count_++);
}

void Statement::use_register(const Operand& variable, std::string name) {
  written_[variable.text] = std::move(name);
}

std::string Statement::input(const Operand& value) {
  if (const auto known = written_.find(value.text); known != written_.end()) return known->second;
  const bool is_narrow = ir::bits_of(value.dtype) < 32;
  return arguments_.input(constraint(value.dtype), (is_narrow ? "(u32)" : "") + value.text);
}

std::string Statement::output(const Operand& value, char mode) {
  std::string& known = written_[value.text];
  if (known.empty()) known = arguments_.output(value, mode);
  return known;
}

std::string Statement::expression(char letter, const std::string& text) {
  return arguments_.input(letter, text);
}

std::string Statement::shared_address(const Operand& address) {
  return arguments_.input('r', "shared + " + address.text);
}

std::string Statement::descriptor(const Operand& address, uint64_t fields) {
  const auto low = static_cast<uint32_t>(fields);
  return arguments_.input('l', fmt::format("{:#x}ull | (((shared + {}) >> 4 & 0x3fff) + {:#x}u)",
                                           fields - low, address.text, low));
}

std::string Statement::prepare(std::string_view operation, const std::string& operands) {
  const std::string name = fmt::format("t{}", preamble_.size());
  preamble_ += fmt::format(".reg .b32 {0}; {1} {0}, {2}; ", name, operation, operands);
  return name;
}

std::string Statement::finish(std::string ptx, const std::string& when, bool touches_memory) {
  if (!when.empty()) {
    preamble_ += fmt::format(".reg .pred p; setp.ne.u32 p, {}, 0; @p ", input({when, DType::Bool}));
  }
  if (!preamble_.empty()) ptx = fmt::format("{{ {}{} }}", preamble_, ptx);
  return arguments_.statement(ptx, touches_memory);
}

}  // namespace tilebound::cuda
