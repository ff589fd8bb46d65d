// Links an object file into this process, with ORC.
#pragma once

#include <llvm-c/LLJIT.h>

#include <memory>
#include <vector>
#include <string_view>

namespace tilebound::llvm {

struct Symbol {
  const char* name;
  void* address;
};

/// The code stays in memory for as long as this lives.
class LoadedObject {
 public:
  /// The object may use `symbols` and the C library's functions that this folder's code calls.
  LoadedObject(std::string_view object, const std::vector<Symbol>& symbols);

  void* find(const char* name) const;

 private:
  struct Disposer {
    void operator()(LLVMOrcLLJITRef jit) const;
  };

  std::unique_ptr<LLVMOrcOpaqueLLJIT, Disposer> jit_;
};

}  // namespace tilebound::llvm
