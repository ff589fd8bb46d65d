#include "backends/cuda/emit/expressions.h"

#include <cmath>

#include "runtime/ir/arithmetic.h"

namespace tilebound::cuda {
namespace {

using ir::DType;
using enum ir::OpKind;

bool is_small_float(DType dtype) { return ir::is_float(dtype) && ir::bits_of(dtype) < 32; }

const char* unsigned_name(DType dtype) { return ir::bits_of(dtype) == 64 ? "u64" : "u32"; }

std::string float_to_integer(const Operand& value, DType to) {
  const bool is_wide = ir::bits_of(to) == 64;
  const bool is_signed = ir::is_signed_integer(to) || ir::bits_of(to) < 32;
  std::string text = fmt::format("__{}2{}{}_rz({})", value.dtype == DType::F32 ? "float" : "double",
                                 is_signed ? "" : "u", is_wide ? "ll" : "int", value.text);
  if (ir::bits_of(to) < 32) {
    text = fmt::format("min(max({}, {}), {})", text, ir::lowest_of(to), ir::highest_of(to));
  }
  return fmt::format("({})({} == {} ? {} : 0)", type_name(to), value.text, value.text, text);
}

/// As an f32 that rounds to any narrower float as the value itself would.
std::string before_narrowing(const Operand& value) {
  if (value.dtype == DType::F32) return value.text;
  if (ir::bits_of(value.dtype) <= 16) return fmt::format("(f32){}", value.text);
  const DType wide = ir::is_float(value.dtype)            ? DType::F64
                     : ir::is_signed_integer(value.dtype) ? DType::I64
                                                          : DType::U64;
  return fmt::format("round_{0}_to_odd(({0}){1})", type_name(wide), value.text);
}

std::string cast(Operand value, DType to) {
  if (value.dtype == to) return value.text;
  if (is_small_float(value.dtype)) {
    value = {fmt::format("from_{}({})", ir::name_of(value.dtype), value.text), DType::F32};
    if (to == DType::F32) return value.text;
  }
  if (to == DType::Bool) return fmt::format("({} != 0)", value.text);
  if (is_small_float(to)) {
    return fmt::format("({})to_{}_pair({}, 0)", type_name(to), ir::name_of(to),
                       before_narrowing(value));
  }
  if (ir::is_float(value.dtype) && !ir::is_float(to)) return float_to_integer(value, to);
  if (ir::is_packed(to)) return from_bits(to, value.text);
  return fmt::format("({}){}", type_name(to), value.text);
}

std::string to_bits(const Operand& value) {
  if (value.dtype == DType::F32) return fmt::format("__float_as_uint({})", value.text);
  if (value.dtype == DType::F64) return fmt::format("(u64)__double_as_longlong({})", value.text);
  if (ir::is_packed(value.dtype)) return fmt::format("({} & 15)", value.text);
  return fmt::format("(u{}){}", ir::bits_of(value.dtype), value.text);
}

// In the three tables below, {0} to {2} are the operands and {3} is their unsigned type.

const char* common_form(ir::OpKind operation) {
  switch (operation) {
    case Equal: return "{0} == {1}";
    case NotEqual: return "{0} != {1}";
    case Less: return "{0} < {1}";
    case LessEqual: return "{0} <= {1}";
    case Select: return "{0} ? {1} : {2}";
    case And: return "{0} & {1}";
    case Or: return "{0} | {1}";
    case Xor: return "{0} ^ {1}";
    default: return nullptr;
  }
}

/// Signed arithmetic goes through the unsigned type, in which C++ lets it wrap.
const char* integer_form(ir::OpKind operation, DType dtype) {
  const bool is_signed = ir::is_signed_integer(dtype);
  const bool is_bool = dtype == DType::Bool;
  switch (operation) {
    case Negate: return "-({3}){0}";
    case Abs: return is_signed ? "{0} < 0 ? -({3}){0} : {0}" : "{0}";
    case Not: return is_bool ? "!{0}" : "~{0}";
    case NextPow2: return "next_pow2({0})";
    case Add: return is_bool ? "{0} ^ {1}" : "({3}){0} + {1}";
    case Sub: return "({3}){0} - {1}";
    case Mul: return "({3}){0} * {1}";
    case Fma: return "({3}){0} * {1} + {2}";
    case FloorDiv: return is_signed ? "floor_div({0}, {1})" : "{1} ? {0} / {1} : 0";
    case Mod: return is_signed ? "floor_mod({0}, {1})" : "{1} ? {0} % {1} : 0";
    case Min: return "{0} < {1} ? {0} : {1}";
    case Max: return "{0} < {1} ? {1} : {0}";
    case ShiftLeft: return "({3}){1} < 8 * sizeof({3}) ? ({3}){0} << {1} : 0";
    case ShiftRight:
      return is_signed ? "{0} >> (({3}){1} < 8 * sizeof({3}) ? {1} : 8 * sizeof({3}) - 1)"
                       : "{1} < 8 * sizeof({3}) ? {0} >> {1} : 0";
    default: return nullptr;
  }
}

const char* float_form(ir::OpKind operation, DType dtype, gpu::Rounding rounding) {
  const bool is_f32 = dtype == DType::F32;
  switch (operation) {
    case Negate: return "-{0}";
    case Abs: return "fabs({0})";
    case Floor: return "floor({0})";
    case Ceil: return "ceil({0})";
    case Round: return "rint({0})";
    case Exp:
      if (rounding == gpu::Rounding::Approximate) return "flushed_exp2({0} * 0x1.715476p0f)";
      return is_f32 ? "quick_exp({0})" : "bulky_exp({0})";
    case Exp2:
      if (rounding == gpu::Rounding::Approximate) return "flushed_exp2({0})";
      return is_f32 ? "exp2f({0})" : "bulky_exp2({0})";
    case Log: return "bulky_log({0})";
    case Log2: return "bulky_log2({0})";
    case Log1p: return "bulky_log1p({0})";
    case Sqrt: return "sqrt({0})";
    case Rsqrt: return is_f32 ? "rsqrtf({0})" : "rsqrt({0})";
    case Sin: return "bulky_sin({0})";
    case Cos: return "bulky_cos({0})";
    case Tanh:
      if (rounding == gpu::Rounding::Activation) return "activation_tanh({0})";
      return is_f32 ? "quick_tanh({0})" : "bulky_tanh({0})";
    case Erf:
      if (rounding == gpu::Rounding::Activation) return "activation_erf({0})";
      return is_f32 ? "quick_erf({0})" : "bulky_erf({0})";
    case Pow: return "bulky_pow({0}, {1})";
    case Add:
      if (rounding != gpu::Rounding::Separate) return "{0} + {1}";
      return is_f32 ? "__fadd_rn({0}, {1})" : "__dadd_rn({0}, {1})";
    case Sub: return "{0} - {1}";
    case Mul: return "{0} * {1}";
    case Div:
      if (rounding == gpu::Rounding::Activation) return "activation_div({0}, {1})";
      return rounding == gpu::Rounding::Approximate ? "quick_div({0}, {1})" : "{0} / {1}";
    case Min: return is_f32 ? "min_f32({0}, {1})" : "min_f64({0}, {1})";
    case Max: return is_f32 ? "max_f32({0}, {1})" : "max_f64({0}, {1})";
    case Fma: return "fma({0}, {1}, {2})";
    default: return nullptr;
  }
}

/// As a part of a `printf` format inside a string literal, in which it can only be text.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    if (c == '%') result += '%';
    if (c == '\0') continue;  // It would end the format.
    result += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
  }
  return result;
}

}  // namespace

const char* type_name(DType dtype) {
  if (ir::is_packed(dtype)) return dtype == DType::I4 ? "i32" : "u32";
  if (is_small_float(dtype)) return ir::bits_of(dtype) == 16 ? "u16" : "u8";
  return ir::name_of(dtype);
}

std::string literal(DType dtype, ir::Bits bits) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  if (dtype == DType::F32 || dtype == DType::F64) {
    const double value = ir::to_double(dtype, bits);
    if (!std::isfinite(value)) return from_bits(dtype, fmt::format("{:#x}ull", bits));
    const std::string text = fmt::format("{:a}{}", value, dtype == DType::F32 ? "f" : "");
    return std::signbit(value) ? "(" + text + ")" : text;
  }
  if (dtype == DType::I32 && bits <= INT32_MAX) return std::to_string(bits);
  return fmt::format("({}){}{}", type_name(dtype), bits, bits <= INT32_MAX ? "" : "ull");
}

std::string from_bits(DType dtype, const std::string& bits) {
  if (dtype == DType::F32) return fmt::format("__uint_as_float((u32){})", bits);
  if (dtype == DType::F64) return fmt::format("__longlong_as_double({})", bits);
  if (dtype == DType::Bool) return fmt::format("((u8){} != 0)", bits);
  if (dtype == DType::I4) return fmt::format("((i32)((u32){} << 28) >> 28)", bits);
  if (ir::is_packed(dtype)) return fmt::format("((u32){} & 15)", bits);
  return fmt::format("({}){}", type_name(dtype), bits);
}

std::string launch_value(const gpu::Instruction& instruction, DType result) {
  using enum gpu::Code;
  const int64_t immediate = instruction.immediate;
  switch (instruction.code) {
    case Parameter: return from_bits(result, fmt::format("slot{}", immediate));
    case ThreadId: return "threadIdx.x";
    case BlockId: return fmt::format("origin_{0} + blockIdx.{0}", "xyz"[immediate]);
    case BlockCount: return "gridDim.x";
    case ClusterSize: return "cluster_size()";
    case HasTensorMap: return fmt::format("has_maps >> {} & 1", immediate);
    default: fail_internally("an instruction has no form in CUDA C++");
  }
}

std::string compute(const gpu::Instruction& instruction, DType result,
                    const std::vector<Operand>& operands) {
  const ir::OpKind operation = instruction.operation;
  if (operation == Cast) return cast(operands[0], result);
  if (operation == Bitcast) return from_bits(result, to_bits(operands[0]));
  const DType dtype = operands.back().dtype;
  const char* form = common_form(operation);
  if (!form) {
    form = ir::is_float(dtype) ? float_form(operation, dtype, instruction.rounding)
                               : integer_form(operation, dtype);
  }
  ensure(form != nullptr, "an operation has no form in CUDA C++");
  const auto text = [&](size_t k) { return k < operands.size() ? operands[k].text : ""; };
  return fmt::format(fmt::runtime(form), text(0), text(1), text(2), unsigned_name(dtype));
}

std::string pack(DType element, const std::vector<Operand>& operands) {
  const bool rounds_pairs = operands[0].dtype == DType::F32 && is_small_float(element);
  std::string text;
  for (size_t k = 0; k < operands.size(); k += rounds_pairs ? 2 : 1) {
    const std::string part = rounds_pairs
                                 ? fmt::format("to_{}_pair({}, {})", ir::name_of(element),
                                               operands[k].text, operands[k + 1].text)
                                 : "(u32)" + to_bits({cast(operands[k], element), element});
    text += k == 0 ? part : fmt::format(" | {} << {}", part, k * ir::bits_of(element));
  }
  return text;
}

std::string printf_call(const ir::Message& message, const std::vector<Operand>& values) {
  std::string format;
  std::string arguments;
  for (size_t k = 0; k < values.size(); ++k) {
    const auto& [text, dtype] = values[k];
    format += escaped(message.labels[k]);
    arguments += ", " + text;
    if (dtype == DType::Bool) {
      format += "%s";
      arguments += R"( ? "True" : "False")";
    } else {
      format += ir::is_float(dtype) ? "%g" : dtype == DType::U64 ? "%llu" : "%lld";
    }
  }
  return fmt::format("printf(\"{}{}\\n\"{})", format, escaped(message.text), arguments);
}

bool is_bulky(ir::OpKind operation, DType dtype) {
  if (!ir::is_float(dtype)) return operation == FloorDiv || operation == Mod;
  const char* form = float_form(operation, dtype, gpu::Rounding::MayFuse);
  return form != nullptr && std::string_view(form).starts_with("bulky_");
}

}  // namespace tilebound::cuda
