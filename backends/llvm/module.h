// An LLVM module on its way to an object file.
//
// This folder reaches LLVM through its C interface, whose headers take no time to compile.
#pragma once

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include <string>

namespace tilebound::llvm {

/// Registers the code generators for x86-64 and AArch64. Only a plugin that names this links them.
void register_cpu_generators();

/// What to generate code for, in LLVM's words.
struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;                                    ///< Such as "+avx2,+fma".
  void (*register_generator)() = register_cpu_generators;  ///< Called for each module.
};

/// This process's triple and processor, with every feature that both it and the system support.
const Machine& host_machine();

std::string version();

/// From here on, LLVM's fatal errors are `internal` ones.
void catch_fatal_errors();

/// Frees a string that LLVM allocated, and gives its text.
std::string take(char* message);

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

  /// Sets a flag that the code generator reads.
  void set_flag(const std::string& name, int value);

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
