#include "tests/hip_ir/retarget.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>

#include <bit>
#include <cmath>
#include <utility>

#include "backends/llvm/function.h"
#include "backends/llvm/module.h"
#include "runtime/support/error.h"
#include "tests/hip_ir/workgroup.h"

namespace tilebound::amdgpu {
namespace {

using llvm::Element;
using llvm::Function;
using llvm::Val;

constexpr std::string_view kPrefix = "llvm.amdgcn.";
constexpr unsigned kLdsSpace = 3;

void read_into(llvm::Module& module, const std::string& source) {
  LLVMMemoryBufferRef text =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(source.data(), source.size(), "");
  LLVMModuleRef parsed = nullptr;
  char* message = nullptr;
  const bool failed =
      LLVMParseIRInContext2(LLVMGetModuleContext(module.handle()), text, &parsed, &message) != 0;
  LLVMDisposeMemoryBuffer(text);
  if (failed) fail_internally(llvm::take(message));
  LLVMSetTarget(parsed, LLVMGetTarget(module.handle()));
  LLVMSetDataLayout(parsed, LLVMGetDataLayoutStr(module.handle()));
  ensure(LLVMLinkModules2(module.handle(), parsed) == 0, "the IR does not link");
}

void replace_lds(LLVMModuleRef module) {
  LLVMValueRef lds = LLVMAddGlobalInAddressSpace(
      module, LLVMInt8TypeInContext(LLVMGetModuleContext(module)), "lds", kLdsSpace);
  for (LLVMValueRef global = LLVMGetFirstGlobal(module); global != lds;
       global = LLVMGetNextGlobal(global)) {
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(global)) == kLdsSpace)
      LLVMReplaceAllUsesWith(global, lds);
  }
}

/// The emitter's only assembly is empty and gives its operand, but names registers that the host
/// lacks.
void remove_assembly(LLVMValueRef function) {
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != nullptr;
       block = LLVMGetNextBasicBlock(block)) {
    for (LLVMValueRef next = LLVMGetFirstInstruction(block); next != nullptr;) {
      LLVMValueRef call = LLVMIsACallInst(std::exchange(next, LLVMGetNextInstruction(next)));
      if (call == nullptr || LLVMIsAInlineAsm(LLVMGetCalledValue(call)) == nullptr) continue;
      size_t length = 0;
      LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &length);
      ensure(length == 0, "assembly cannot run on the host");
      if (LLVMGetFirstUse(call) != nullptr) LLVMReplaceAllUsesWith(call, LLVMGetOperand(call, 0));
      LLVMInstructionEraseFromParent(call);
    }
  }
}

/// Its stand-in puts the arguments in a `Call`, and hands that to `call_intrinsic`.
void replace_intrinsic(LLVMValueRef declaration, const Intrinsic& intrinsic) {
  LLVMTypeRef type = LLVMGlobalGetValueType(declaration);
  Function code(LLVMAddFunction(LLVMGetGlobalParent(declaration), "stand_in", type));
  LLVMReplaceAllUsesWith(declaration, code.handle());
  const Val call = code.stack(Element::I8, sizeof(Call));
  for (int k = 0; k < static_cast<int>(LLVMCountParams(declaration)); ++k) {
    const auto offset = static_cast<int64_t>(offsetof(Call, arguments) + k * sizeof(Call::Value));
    code.store(code.advance(call, Element::I8, code.integer(offset)), code.parameter(k));
  }
  code.call_host("call_intrinsic", {code.integer(reinterpret_cast<int64_t>(&intrinsic)), call});
  if (LLVMGetTypeKind(LLVMGetReturnType(type)) == LLVMVoidTypeKind) return;
  LLVMValueRef result = LLVMBuildLoad2(code.builder(), LLVMGetReturnType(type), call.handle, "");
  LLVMSetAlignment(result, 1);
  code.leave({&code, result});
}

/// Adds the function `runner`, which calls the kernel with the words of an array.
void add_runner(llvm::Module& module, const std::string& runner, LLVMValueRef kernel) {
  LLVMSetFunctionCallConv(kernel, LLVMCCallConv);
  Function code(module, runner, {Element::Pointer}, Function::Linkage::Exported);
  std::vector<Val> arguments;
  for (unsigned k = 0; k < LLVMCountParams(kernel); ++k) {
    arguments.push_back(
        code.load(code.advance(code.parameter(0), Element::I64, code.integer(k)), Element::I64));
  }
  code.call_host(LLVMGetValueName(kernel), arguments);
}

/// The host's code generator passes a bfloat through a float, and calls this to get its bits back.
float narrow_to_bfloat(float x) { return std::bit_cast<float>(std::bit_cast<uint32_t>(x) >> 16); }

std::string runner_name(size_t number) { return fmt::format("run_{}", number); }

}  // namespace

HostCode::HostCode(const std::string& source, void* lds) {
  llvm::Module module(llvm::host_machine());
  read_into(module, source);
  replace_lds(module.handle());
  for (LLVMValueRef function = LLVMGetFirstFunction(module.handle()); function != nullptr;
       function = LLVMGetNextFunction(function)) {
    const std::string name = LLVMGetValueName(function);
    remove_assembly(function);
    if (name.starts_with(kPrefix)) {
      replace_intrinsic(function,
                        intrinsics_.emplace_back(intrinsic_named(name.substr(kPrefix.size()))));
    } else if (LLVMGetFunctionCallConv(function) == LLVMAMDGPUKERNELCallConv) {
      add_runner(module, runner_name(kernels_.size()), function);
      kernels_.push_back({.argument_count = LLVMCountParams(function)});
    }
  }
  module.optimize("globaldce");
  module.generate_quickly();
  object_.emplace(module.object(), std::vector<llvm::Symbol>{
                                       {"lds", lds},
                                       {"call_intrinsic", reinterpret_cast<void*>(call_intrinsic)},
                                       {"__truncsfbf2", reinterpret_cast<void*>(narrow_to_bfloat)},
                                       {"exp2f", reinterpret_cast<void*>(exp2f)}});
  for (size_t k = 0; k < kernels_.size(); ++k) {
    kernels_[k].run =
        reinterpret_cast<decltype(Kernel::run)>(object_->find(runner_name(k).c_str()));
  }
}

}  // namespace tilebound::amdgpu
