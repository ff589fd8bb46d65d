#include "backends/llvm/module.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <mutex>

#include "runtime/support/error.h"

namespace tilebound::llvm {
namespace {

[[noreturn]] void fail(std::string_view reason) {
  fail_internally(fmt::format("LLVM failed: {}", reason));
}

// Without a handler, LLVM exits the process at an error.
void keep_diagnostic(LLVMDiagnosticInfoRef info, void* diagnostics) {
  if (LLVMGetDiagInfoSeverity(info) != LLVMDSError) return;
  *static_cast<std::string*>(diagnostics) += take(LLVMGetDiagInfoDescription(info));
}

LLVMTargetMachineRef create_machine(const Machine& machine, LLVMCodeGenOptLevel level) {
  catch_fatal_errors();
  machine.register_generator();
  LLVMTargetRef target = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(machine.triple.c_str(), &target, &message) != 0) fail(take(message));
  return LLVMCreateTargetMachine(target, machine.triple.c_str(), machine.cpu.c_str(),
                                 machine.features.c_str(), level, LLVMRelocPIC, LLVMCodeModelSmall);
}

}  // namespace

std::string take(char* message) {
  std::string text = message != nullptr ? message : "";
  LLVMDisposeMessage(message);
  return text;
}

std::string version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("LLVM {}.{}.{}", major, minor, patch);
}

void catch_fatal_errors() {
  static std::once_flag once;
  std::call_once(once, LLVMInstallFatalErrorHandler, [](const char* reason) { fail(reason); });
}

void throw_if(LLVMErrorRef error) {
  if (error == nullptr) return;
  char* message = LLVMGetErrorMessage(error);
  const std::string reason = message;
  LLVMDisposeErrorMessage(message);
  fail(reason);
}

Module::Module(const Machine& machine)
    : description_(machine), machine_(create_machine(machine, LLVMCodeGenLevelDefault)) {
  context_ = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(context_, keep_diagnostic, &diagnostics_);
  module_ = LLVMModuleCreateWithNameInContext("tilebound", context_);
  LLVMSetTarget(module_, machine.triple.c_str());
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine_);
  LLVMSetModuleDataLayout(module_, layout);
  LLVMDisposeTargetData(layout);
}

Module::~Module() {
  // A fatal error unwinds through LLVM without running its destructors, and what it left half
  // changed is safer leaked than freed.
  if (is_inside_llvm_) return;
  LLVMDisposeModule(module_);
  LLVMContextDispose(context_);
  LLVMDisposeTargetMachine(machine_);
}

void Module::set_flag(const std::string& name, int value) {
  LLVMAddModuleFlag(module_, LLVMModuleFlagBehaviorError, name.data(), name.size(),
                    LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(context_), value, 0)));
}

void Module::optimize(const std::string& pipeline) {
  char* message = nullptr;
  const bool is_broken = LLVMVerifyModule(module_, LLVMReturnStatusAction, &message) != 0;
  const std::string reason = take(message);
  if (is_broken) fail(reason);

  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  is_inside_llvm_ = true;
  LLVMErrorRef error = LLVMRunPasses(module_, pipeline.c_str(), machine_, options);
  is_inside_llvm_ = false;
  LLVMDisposePassBuilderOptions(options);
  throw_if(error);
}

size_t Module::most_basic_blocks() const {
  size_t most = 0;
  for (LLVMValueRef function = LLVMGetFirstFunction(module_); function != nullptr;
       function = LLVMGetNextFunction(function)) {
    most = std::max<size_t>(most, LLVMCountBasicBlocks(function));
  }
  return most;
}

void Module::generate_quickly() {
  LLVMDisposeTargetMachine(
      std::exchange(machine_, create_machine(description_, LLVMCodeGenLevelNone)));
}

std::string Module::text() const { return take(LLVMPrintModuleToString(module_)); }

std::string Module::generate(LLVMCodeGenFileType type) {
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  is_inside_llvm_ = true;
  const bool failed =
      LLVMTargetMachineEmitToMemoryBuffer(machine_, module_, type, &message, &buffer) != 0;
  is_inside_llvm_ = false;
  if (failed) fail(take(message));
  std::string bytes(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMemoryBuffer(buffer);
  if (!diagnostics_.empty()) fail(diagnostics_);
  return bytes;
}

}  // namespace tilebound::llvm
