#include "backends/hip/emit/registers.h"

#include <llvm-c/Core.h>

#include <algorithm>
#include <utility>

namespace tilebound::hip {
namespace {

using gpu::Code;
using gpu::Instruction;
using gpu::Register;
using ir::DType;
using ir::OpKind;
using llvm::Val;

/// Families of these sizes stay in registers, as the tests of a product's ragged rows should.
constexpr int kMostKeptTests = 8;
constexpr int kMostKeptMultiples = 4;
/// This many repetitions may be used again before they are forgotten.
constexpr int kLongestStretch = 12;
constexpr int kLongestThriftyStretch = 24;
constexpr int kLongestFormula = 16;
/// A value with this many readers lives long, whether or not they are repeated.
constexpr int kLeastSharingReaders = 4;

bool is_cheap(OpKind operation) {
  using enum OpKind;
  return operation != FloorDiv && operation != Mod && operation != NextPow2;
}

bool rounds_to_byte(const gpu::Kernel& kernel, const Instruction& instruction) {
  const DType result = kernel.dtype_of(instruction.results[0]);
  return instruction.code == Code::Compute && instruction.operation == OpKind::Cast &&
         ir::is_float(result) && ir::bits_of(result) <= 8;
}

/// Assembly with no instruction, which needs `value` in a register at this very place. It gives
/// the value back where `constraints` has an output.
Val pass_through_assembly(Val value, std::string_view constraints) {
  const bool has_result = constraints.starts_with('=');
  llvm::Function& code = *value.function;
  LLVMTypeRef operand = LLVMTypeOf(value.handle);
  LLVMTypeRef type = LLVMFunctionType(has_result ? operand : LLVMVoidTypeInContext(code.context()),
                                      &operand, 1, 0);
  LLVMValueRef assembly = LLVMGetInlineAsm(type, "", 0, constraints.data(), constraints.size(),
                                           /*HasSideEffects=*/1, 0, LLVMInlineAsmDialectATT, 0);
  return {&code, LLVMBuildCall2(code.builder(), type, assembly, &value.handle, 1, "")};
}

}  // namespace

Registers::Registers(const gpu::Kernel& kernel, Upkeep upkeep, Evaluate evaluate)
    : kernel_(kernel),
      upkeep_(upkeep),
      evaluate_(std::move(evaluate)),
      states_(kernel.dtypes.size()) {
  gpu::for_each_instruction(kernel.body, [&](const Instruction& instruction) {
    for (const Register result : instruction.results) ++states_[result.id].writes;
    for (const Register operand : instruction.operands) ++states_[operand.id].reads_left;
  });
  gpu::for_each_instruction(kernel.body, [&](const Instruction& instruction) {
    if (instruction.results.empty()) return;
    State& result = states_[instruction.results[0].id];
    result.is_constant = instruction.code == Code::Constant;
    result.is_of_arguments = result.writes == 1 && is_of_arguments(instruction);
    if (const Register number = number_of(instruction)) ++states_[number.id].family_size;
  });
  gpu::for_each_instruction(kernel.body, [&](const Instruction& instruction) {
    if (!is_fixed_formula(instruction)) return;
    State& result = states_[instruction.results[0].id];
    if (upkeep == Upkeep::Thrifty) result.formula_length = formula_length(instruction);
    if (upkeep == Upkeep::Thrifty ? result.formula_length > 0 : is_of_large_family(instruction)) {
      result.repeated = &instruction;
    }
  });
}

bool Registers::is_of_arguments(const Instruction& instruction) const {
  if (!ir::is_integer(kernel_.dtype_of(instruction.results[0]))) return false;
  if (instruction.code == Code::Parameter || instruction.code == Code::Constant) return true;
  return instruction.code == Code::Compute &&
         (instruction.operation == OpKind::Mul || instruction.operation == OpKind::Cast) &&
         std::ranges::all_of(instruction.operands,
                             [&](Register each) { return states_[each.id].is_of_arguments; });
}

Register Registers::number_of(const Instruction& instruction) const {
  if (instruction.code != Code::Compute || instruction.operands.size() != 2) return {};
  const Register a = instruction.operands[0];
  const Register b = instruction.operands[1];
  if (states_[a.id].is_constant == states_[b.id].is_constant) return {};
  const Register number = states_[a.id].is_constant ? b : a;
  const bool is_member =
      states_[number.id].is_of_arguments
          ? instruction.operation == OpKind::Mul
          : ir::is_comparison(instruction.operation) && kernel_.dtype_of(number) == DType::I32;
  return is_member ? number : Register();
}

bool Registers::is_fixed_formula(const Instruction& instruction) const {
  const auto is_fixed = [&](Register each) { return states_[each.id].writes == 1; };
  return (instruction.code == Code::Compute || instruction.code == Code::Parameter) &&
         is_fixed(instruction.results[0]) && std::ranges::all_of(instruction.operands, is_fixed);
}

int Registers::formula_length(const Instruction& instruction) const {
  if (instruction.code == Code::Parameter) return 1;
  if (!is_cheap(instruction.operation) || ir::is_float(kernel_.dtype_of(instruction.results[0]))) {
    return 0;
  }
  int length = 1;
  for (const Register operand : instruction.operands) {
    const State& state = states_[operand.id];
    const bool is_at_hand =
        state.is_constant || state.repeated != nullptr || state.reads_left >= kLeastSharingReaders;
    if (!is_at_hand || ir::is_float(kernel_.dtype_of(operand))) return 0;
    length += state.formula_length;
  }
  return length <= kLongestFormula ? length : 0;
}

bool Registers::is_of_large_family(const Instruction& instruction) const {
  if (instruction.code != Code::Compute) return false;
  if (const Register number = number_of(instruction)) {
    const State& state = states_[number.id];
    return state.repeated == nullptr &&
           state.family_size > (state.is_of_arguments ? kMostKeptMultiples : kMostKeptTests);
  }
  const auto is_repeated = [&](Register each) { return states_[each.id].repeated != nullptr; };
  return kernel_.dtype_of(instruction.results[0]) == DType::Bool &&
         (instruction.operation == OpKind::And || instruction.operation == OpKind::Not) &&
         std::ranges::any_of(instruction.operands, is_repeated);
}

bool Registers::is_repeated(const Instruction& instruction) const {
  return !instruction.results.empty() && states_[instruction.results[0].id].repeated != nullptr;
}

Val Registers::recent(Register source, const std::function<Val()>& make) {
  State& state = states_[source.id];
  if (state.recent_stretch != stretch_) {
    state.recent = make();
    state.recent_stretch = stretch_;
    recents_.push_back(source);
  }
  return state.recent;
}

Val Registers::repeat(const Instruction& instruction) {
  const bool is_thrifty = upkeep_ == Upkeep::Thrifty;
  const Register number = is_thrifty ? Register() : number_of(instruction);
  const int longest = is_thrifty ? kLongestThriftyStretch : kLongestStretch;
  if ((number || is_thrifty) && ++repetitions_in_stretch_ > longest) forget_repetitions();
  const auto copy = [&] {
    return pass_through_assembly(states_[number.id].value,
                                 states_[number.id].is_of_arguments ? "=s,0" : "=v,0");
  };
  std::vector<Val> operands;
  for (const Register operand : instruction.operands) {
    operands.push_back(operand == number ? recent(number, copy) : read(operand));
  }
  return evaluate_(instruction, operands);
}

Val Registers::read(Register source) {
  State& state = states_[source.id];
  --state.reads_left;
  if (state.repeated != nullptr) return recent(source, [&] { return repeat(*state.repeated); });
  return state.variable ? state.variable->get() : state.value;
}

void Registers::write(const Instruction& writer, size_t result, Val value) {
  const Register target = writer.results[result];
  State& state = states_[target.id];
  if (upkeep_ == Upkeep::Thrifty && rounds_to_byte(kernel_, writer)) {
    // LLVM would keep each lane's test for NaN, to use again where the lane is widened.
    value = cast(pass_through_assembly(unsigned_cast(value, llvm::Element::I32), "=v,0"),
                 value.element());
  }
  if (state.writes == 1) {
    state.value = value;
    const bool is_arithmetic = writer.code == Code::Compute && writer.operation < OpKind::Cast;
    // Most integers are addresses, which are best sunk. In thrifty code those are repeated.
    const bool is_data = is_float(value.element()) ||
                         (upkeep_ == Upkeep::Thrifty && llvm::bits_of(value.element()) >= 32);
    if (is_arithmetic && is_data) unpinned_.push_back(target);
  } else if (state.variable) {
    state.variable->set(value);
  } else {
    state.variable.emplace(value);
  }
}

void Registers::nest(const llvm::Function::Body& emit) {
  std::vector<Register> outer_recents = std::exchange(recents_, {});
  std::vector<Register> outer_unpinned = std::exchange(unpinned_, {});
  emit();
  for (const Register each : recents_) states_[each.id].recent_stretch = 0;
  recents_ = std::move(outer_recents);
  unpinned_ = std::move(outer_unpinned);
}

void Registers::forget_repetitions() {
  ++stretch_;
  repetitions_in_stretch_ = 0;
}

void Registers::pin_results() {
  for (const Register result : std::exchange(unpinned_, {})) {
    const State& state = states_[result.id];
    if (state.reads_left > 0) pass_through_assembly(state.value, "v");
  }
}

}  // namespace tilebound::hip
