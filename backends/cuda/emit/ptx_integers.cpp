#include "backends/cuda/emit/ptx_integers.h"

namespace tilebound::cuda {
namespace {

using ir::DType;
using enum ir::OpKind;

// In every form, {0} is the result and {1} to {3} are the operands. {4} is the last operand's type,
// such as "s32", and {5} its bits.

bool is_word(DType dtype) { return ir::is_integer(dtype) && ir::bits_of(dtype) >= 32; }

std::string bool_form(ir::OpKind operation) {
  switch (operation) {
    case Not: return "not.pred {0}, {1};";
    case And: return "and.pred {0}, {1}, {2};";
    case Or: return "or.pred {0}, {1}, {2};";
    case Xor: return "xor.pred {0}, {1}, {2};";
    case Select: return "mov.pred {0}, {3}; @{1} mov.pred {0}, {2};";
    default: return {};
  }
}

/// The assembler's own is a subroutine, which takes it a quarter of its time for a matmul. This
/// estimates the quotient in f32, rounding every step so that it errs low, and goes on with what is
/// left. Each trip settles about 20 bits, and the last ones step by 1. A small grid's divisions
/// mostly need no trip, and a short kernel would notice one.
std::string wide_division_form(bool gives_remainder) {
  const std::string start =
      "{{ .reg .b64 q, r, d, s; .reg .f32 x, y; .reg .pred p; "
      "setp.ne.u64 p, {2}, 0; selp.b64 r, {1}, 0, p; selp.b64 d, {2}, 1, p; "
      "setp.eq.u64 p, d, 1; selp.b64 q, r, 0, p; selp.b64 r, 0, r, p; "
      "setp.lt.u64 p, r, d; @p bra done; "
      "cvt.rp.f32.u64 y, d; rcp.approx.ftz.f32 y, y; mul.rz.f32 y, y, 0f3F7FFFF8; ";
  const std::string trip =
      " cvt.rz.f32.u64 x, r; mul.rz.f32 x, x, y; cvt.rzi.u64.f32 s, x; "
      "setp.ge.u64 p, r, d; @p max.u64 s, s, 1; "
      "add.u64 q, q, s; mul.lo.u64 s, s, d; sub.u64 r, r, s; setp.ge.u64 p, r, d; ";
  return fmt::format("{}again: {}{}@p bra again; done: mov.b64 {{0}}, {}; }}}}", start,
                     kNoUnrolling, trip, gives_remainder ? 'r' : 'q');
}

/// A divisor of 0 gives 0.
std::string division_form(bool gives_remainder, DType dtype) {
  if (dtype == DType::U64) return wide_division_form(gives_remainder);
  if (dtype != DType::U32) return {};
  return std::string(gives_remainder ? "rem" : "div") +
         ".u32 {0}, {1}, {2}; "
         "{{ .reg .pred p; setp.ne.u32 p, {2}, 0; selp.b32 {0}, {0}, 0, p; }}";
}

/// The hardware clamps a count to the width, as the IR does, but takes it in 32 bits.
std::string shift_form(const std::string& operation, DType dtype) {
  if (ir::bits_of(dtype) == 32) return operation + " {0}, {1}, {2};";
  return "{{ .reg .b32 n; cvt.sat.u32.u64 n, {2}; " + operation + " {0}, {1}, n; }}";
}

std::string word_form(ir::OpKind operation, DType dtype) {
  switch (operation) {
    case Equal: return "setp.eq.{4} {0}, {1}, {2};";
    case NotEqual: return "setp.ne.{4} {0}, {1}, {2};";
    case Less: return "setp.lt.{4} {0}, {1}, {2};";
    case LessEqual: return "setp.le.{4} {0}, {1}, {2};";
    case Not: return "not.b{5} {0}, {1};";
    case And: return "and.b{5} {0}, {1}, {2};";
    case Or: return "or.b{5} {0}, {1}, {2};";
    case Xor: return "xor.b{5} {0}, {1}, {2};";
    case Negate: return "neg.s{5} {0}, {1};";
    case Add: return "add.{4} {0}, {1}, {2};";
    case Sub: return "sub.{4} {0}, {1}, {2};";
    case Mul: return "mul.lo.{4} {0}, {1}, {2};";
    case Min: return "min.{4} {0}, {1}, {2};";
    case Max: return "max.{4} {0}, {1}, {2};";
    case FloorDiv:
    case Mod: return division_form(operation == Mod, dtype);
    case ShiftLeft: return shift_form("shl.b{5}", dtype);
    case ShiftRight: return shift_form("shr.{4}", dtype);
    default: return {};
  }
}

std::string cast_form(DType from, DType to) {
  if (from == DType::Bool && is_word(to)) {
    return fmt::format("selp.b{} {{0}}, 1, 0, {{1}};", ir::bits_of(to));
  }
  if (!is_word(from) || !is_word(to)) return {};
  if (ir::bits_of(from) == ir::bits_of(to)) return "mov.b{5} {0}, {1};";
  return fmt::format("cvt.u{}.{{4}} {{0}}, {{1}};", ir::bits_of(to));
}

std::string form_of(ir::OpKind operation, DType operand, DType result) {
  if (operation == Cast) return cast_form(operand, result);
  if (operation == Bitcast) return ir::bits_of(operand) >= 32 ? "mov.b{5} {0}, {1};" : "";
  if (operand == DType::Bool) return bool_form(operation);
  if (operation == Select) return "selp.b{5} {0}, {2}, {3}, {1};";
  return is_word(operand) ? word_form(operation, operand) : "";
}

}  // namespace

bool has_integer_ptx(ir::OpKind operation, DType operand, DType result) {
  return !form_of(operation, operand, result).empty();
}

std::string integer_ptx(const Named& named) {
  const auto& [instruction, results, operands] = named;
  const DType dtype = operands.back().dtype;
  const int bits = std::max(ir::bits_of(dtype), 32);
  const auto text = [&](size_t k) {
    return k < named.operands.size() ? named.operands[k].text : "";
  };
  return fmt::format(fmt::runtime(form_of(instruction.operation, dtype, results[0].dtype)),
                     results[0].text, text(0), text(1), text(2),
                     fmt::format("{}{}", ir::is_signed_integer(dtype) ? 's' : 'u', bits), bits);
}

}  // namespace tilebound::cuda
