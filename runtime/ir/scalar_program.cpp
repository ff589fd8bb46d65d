#include "runtime/ir/scalar_program.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/ir/arithmetic.h"

namespace tilebound::ir {
namespace {

/// The ops of the top level that `outputs` depend on, in order.
std::vector<const Op*> needed_ops(const Program& program, const std::vector<Value>& outputs) {
  std::vector<bool> needed(program.types.size());
  for (const Value output : outputs) needed.at(output.id) = true;
  std::vector<const Op*> ops;
  for (auto op = program.body.ops.rbegin(); op != program.body.ops.rend(); ++op) {
    if (std::ranges::none_of(op->results, [&](Value result) { return needed[result.id]; }))
      continue;
    if (!program.type_of(op->result()).is_scalar() ||
        (op->kind != OpKind::Constant && !is_elementwise(op->kind))) {
      throw Error(ErrorCode::Type, "the host computes only scalars, and this comes from a tile")
          .at(op->location)
          .with_fix("compute it from sizes and parameters, or use it only inside a block");
    }
    for (const Value operand : op->operands) needed[operand.id] = true;
    ops.push_back(&*op);
  }
  std::ranges::reverse(ops);
  return ops;
}

}  // namespace

ScalarProgram::ScalarProgram(const Program& program, const std::vector<Value>& outputs)
    : input_count_(program.body.arguments.size()) {
  std::vector<const Op*> ops = needed_ops(program, outputs);
  if (input_count_ + ops.size() > kMaxRegisters) {
    throw Error(ErrorCode::Limit, "a launch of `{}` needs {} values on the host; the limit is {}",
                program.name, input_count_ + ops.size(), kMaxRegisters);
  }
  std::ranges::stable_partition(ops, [](const Op* op) { return op->kind == OpKind::Constant; });

  constexpr uint16_t kUnset = UINT16_MAX;
  std::vector<uint16_t> registers(program.types.size(), kUnset);
  uint16_t next = 0;
  for (const Value argument : program.body.arguments) registers[argument.id] = next++;
  for (const Op* op : ops) {
    registers[op->result().id] = next++;
    if (op->kind == OpKind::Constant) {
      constants_.push_back(op->as<Literal>().bits);
      continue;
    }
    const auto source = [&](size_t k) {
      return registers[op->operands[std::min(k, op->operands.size() - 1)].id];
    };
    const DType operand = program.type_of(op->operands.back()).dtype;
    steps_.push_back({op->kind, operand, program.type_of(op->result()).dtype, operand == DType::I64,
                      source(0), source(1), source(2)});
  }
  for (const Value output : outputs) {
    ensure(registers[output.id] != kUnset, "the host was asked for a value of a block");
    outputs_.push_back(registers[output.id]);
  }
}

void ScalarProgram::run(std::span<const Bits> inputs, std::span<Bits> outputs) const {
  std::array<Bits, kMaxRegisters> registers;
  Bits* next = std::copy_n(inputs.begin(), input_count_, registers.data());
  next = std::ranges::copy(constants_, next).out;
  for (const Step& step : steps_) {
    const Bits a = registers[step.a];
    const Bits b = registers[step.b];
    const auto signed_a = static_cast<int64_t>(a);
    const auto signed_b = static_cast<int64_t>(b);
    const bool is_word = step.is_i64 || step.operand == DType::U64;
    Bits& result = *next++;
    // What size expressions are made of is inline; `apply` defines all of it.
    using enum OpKind;
    switch (step.kind) {
      case And: result = a & b; continue;
      case Or: result = a | b; continue;
      case Select: result = a != 0 ? b : registers[step.c]; continue;
      default: break;
    }
    if (is_word) {
      switch (step.kind) {
        case Add: result = a + b; continue;
        case Sub: result = a - b; continue;
        case Mul: result = a * b; continue;
        case Negate: result = -a; continue;
        case Min: result = (step.is_i64 ? signed_a < signed_b : a < b) ? a : b; continue;
        case Max: result = (step.is_i64 ? signed_a < signed_b : a < b) ? b : a; continue;
        case Equal: result = a == b; continue;
        case Less: result = step.is_i64 ? signed_a < signed_b : a < b; continue;
        case LessEqual: result = step.is_i64 ? signed_a <= signed_b : a <= b; continue;
        case Cast:
          if (step.result != DType::I64 && step.result != DType::U64) break;
          result = a;
          continue;
        case FloorDiv:
        case Mod:
          if (signed_b > 0 && (b & (b - 1)) == 0) {
            const int shift = std::countr_zero(b);
            const Bits quotient = step.is_i64 ? static_cast<Bits>(signed_a >> shift) : a >> shift;
            result = step.kind == Mod ? a & (b - 1) : quotient;
            continue;
          }
          if (signed_a < 0 || signed_b <= 0) break;
          result = step.kind == Mod ? a % b : a / b;
          continue;
        default: break;
      }
    }
    result = apply(step.kind, step.operand, step.result, a, b, registers[step.c]);
  }
  for (size_t k = 0; k < outputs_.size(); ++k) outputs[k] = registers[outputs_[k]];
}

}  // namespace tilebound::ir
