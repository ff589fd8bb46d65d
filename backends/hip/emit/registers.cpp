#include "backends/hip/emit/registers.h"

#include <llvm-c/Core.h>

#include <algorithm>
#include <utility>

#include "backends/llvm/arithmetic.h"

namespace tilebound::hip {
namespace {

using gpu::Code;
using gpu::Instruction;
using gpu::Register;
using ir::DType;
using ir::OpKind;
using llvm::Val;

/// As many tests of one number may stay in registers, like those of a product's ragged rows.
constexpr int kMostKeptTests = 8;
/// As many repeated tests may be used again without being repeated.
constexpr int kMostRecentTests = 12;

/// Assembly with no instruction, which needs `value` in a vector register at this very place.
Val pass_through_assembly(Val value, bool has_result) {
  llvm::Function& code = *value.function;
  LLVMTypeRef operand = LLVMTypeOf(value.handle);
  LLVMTypeRef type = LLVMFunctionType(has_result ? operand : LLVMVoidTypeInContext(code.context()),
                                      &operand, 1, 0);
  const std::string_view constraints = has_result ? "=v,0" : "v";
  LLVMValueRef assembly = LLVMGetInlineAsm(type, "", 0, constraints.data(), constraints.size(),
                                           /*HasSideEffects=*/1, 0, LLVMInlineAsmDialectATT, 0);
  return {&code, LLVMBuildCall2(code.builder(), type, assembly, &value.handle, 1, "")};
}

}  // namespace

Registers::Registers(const gpu::Kernel& kernel) : kernel_(kernel), states_(kernel.dtypes.size()) {
  gpu::for_each_instruction(kernel.body, [&](const Instruction& instruction) {
    for (const Register result : instruction.results) ++states_[result.id].writes;
    for (const Register operand : instruction.operands) ++states_[operand.id].reads_left;
    if (instruction.code == Code::Constant) states_[instruction.results[0].id].is_constant = true;
    if (const Register number = compared_number(instruction)) ++states_[number.id].comparisons;
  });
  gpu::for_each_instruction(kernel.body, [&](const Instruction& instruction) {
    if (should_repeat(instruction)) states_[instruction.results[0].id].repeated = &instruction;
  });
}

Register Registers::compared_number(const Instruction& instruction) const {
  if (instruction.code != Code::Compute || !ir::is_comparison(instruction.operation)) return {};
  const Register a = instruction.operands[0];
  const Register b = instruction.operands[1];
  if (kernel_.dtype_of(a) != DType::I32 || states_[a.id].is_constant == states_[b.id].is_constant)
    return {};
  return states_[a.id].is_constant ? b : a;
}

bool Registers::should_repeat(const Instruction& instruction) const {
  const auto is_fixed = [&](Register each) { return states_[each.id].writes == 1; };
  if (instruction.code != Code::Compute || !is_fixed(instruction.results[0]) ||
      !std::ranges::all_of(instruction.operands, is_fixed)) {
    return false;
  }
  if (const Register number = compared_number(instruction)) {
    return states_[number.id].comparisons > kMostKeptTests;
  }
  const auto is_repeated = [&](Register each) { return states_[each.id].repeated != nullptr; };
  return (instruction.operation == OpKind::And || instruction.operation == OpKind::Not) &&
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

Val Registers::repeat(const Instruction& test) {
  const Register number = compared_number(test);
  if (number && ++tests_in_stretch_ > kMostRecentTests) forget_tests();
  std::vector<Val> operands;
  for (const Register operand : test.operands) {
    const auto copy = [&] { return pass_through_assembly(read(operand), true); };
    operands.push_back(operand == number ? recent(number, copy) : read(operand));
  }
  return llvm::apply(test.operation, kernel_.dtype_of(test.operands[0]), DType::Bool, operands, {});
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
  if (state.writes == 1) {
    state.value = value;
    const bool is_arithmetic = writer.code == Code::Compute && writer.operation < OpKind::Cast;
    if (is_arithmetic && is_float(value.element())) unpinned_.push_back(target);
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

void Registers::forget_tests() {
  ++stretch_;
  tests_in_stretch_ = 0;
}

void Registers::pin_results() {
  for (const Register result : std::exchange(unpinned_, {})) {
    const State& state = states_[result.id];
    if (state.reads_left > 0) pass_through_assembly(state.value, false);
  }
}

}  // namespace tilebound::hip
