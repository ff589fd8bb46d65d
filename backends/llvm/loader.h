// Links an object file into this process, with ORC.
#pragma once

#include <llvm-c/LLJIT.h>

#include <memory>
#include <string_view>
#include <vector>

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
  struct Unloader {
    void operator()(LLVMOrcJITDylibRef library) const;
  };

  std::unique_ptr<LLVMOrcOpaqueJITDylib, Unloader> library_;
};

}  // namespace tilebound::llvm
