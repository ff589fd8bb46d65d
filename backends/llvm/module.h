// An LLVM module on its way to an object file.
//
// This folder reaches LLVM through its C interface, whose headers take no time to compile.
#pragma once

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include <string>

namespace tilebound::llvm {

/// What to generate code for, in LLVM's words.
struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;  ///< Such as "+avx2,+fma".
};

/// This process's triple and processor, with every feature that both it and the system support.
const Machine& host_machine();

std::string version();

/// Registers the code generators, and turns LLVM's fatal errors into `internal` ones.
void initialize();

/// Throws `error`, if there is one, as an `internal` error.
void throw_if(LLVMErrorRef error);

/// Has its own context, so different modules may be used from different threads.
class Module {
 public:
  explicit Module(const Machine& machine);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  LLVMModuleRef handle() const { return module_; }

  /// Verifies the module and runs a pipeline, written as for `opt -passes`.
  void optimize(const std::string& pipeline);

  /// The basic blocks of its longest function.
  size_t most_basic_blocks() const;
  /// Makes slower code, in time that grows only as the code does.
  void generate_quickly();

  std::string text() const;
  std::string assembly() { return generate(LLVMAssemblyFile); }
  std::string object() { return generate(LLVMObjectFile); }

 private:
  std::string generate(LLVMCodeGenFileType type);

  Machine description_;
  LLVMTargetMachineRef machine_ = nullptr;
  LLVMContextRef context_ = nullptr;
  LLVMModuleRef module_ = nullptr;
  bool is_inside_llvm_ = false;
  std::string diagnostics_;
};

}  // namespace tilebound::llvm
