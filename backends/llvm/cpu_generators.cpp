// Apart from module.cpp, so that a plugin for another kind of machine links neither generator.
#include <llvm-c/Target.h>

#include <mutex>

#include "backends/llvm/module.h"

namespace tilebound::llvm {

void register_cpu_generators() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
}

const Machine& host_machine() {
  static const Machine host{take(LLVMGetDefaultTargetTriple()), take(LLVMGetHostCPUName()),
                            take(LLVMGetHostCPUFeatures())};
  return host;
}

}  // namespace tilebound::llvm
