#include "backends/llvm/loader.h"

#include <llvm-c/Core.h>

#include <cmath>
#include <cstring>
#include <vector>

#include "backends/llvm/module.h"

namespace tilebound::llvm {
namespace {

template <typename Signature>
Symbol symbol(const char* name, Signature* function) {
  return {name, reinterpret_cast<void*>(function)};
}

/// A plugin's own libraries are not in the process's global scope, where ORC would look.
std::vector<Symbol> library_symbols() {
  using Unary = double(double);
  return {symbol<Unary>("log", log),
          symbol<Unary>("log2", log2),
          symbol<Unary>("log1p", log1p),
          symbol<Unary>("sin", sin),
          symbol<Unary>("cos", cos),
          symbol<Unary>("tanh", tanh),
          symbol<Unary>("erf", erf),
          symbol<double(double, double)>("pow", pow),
          symbol<double(double, double, double)>("fma", fma),
          symbol("sinf", sinf),
          symbol("cosf", cosf),
          symbol("powf", powf),
          symbol("fmaf", fmaf),
          symbol("memset", memset),
          symbol("memcpy", memcpy),
          symbol("memmove", memmove)};
}

}  // namespace

void LoadedObject::Disposer::operator()(LLVMOrcLLJITRef jit) const {
  if (LLVMErrorRef error = LLVMOrcDisposeLLJIT(jit)) LLVMConsumeError(error);
}

LoadedObject::LoadedObject(std::string_view object, const std::vector<Symbol>& symbols) {
  initialize();
  LLVMOrcLLJITRef jit = nullptr;
  throw_if(LLVMOrcCreateLLJIT(&jit, nullptr));
  jit_.reset(jit);

  std::vector<Symbol> provided = library_symbols();
  provided.insert(provided.end(), symbols.begin(), symbols.end());
  std::vector<LLVMOrcCSymbolMapPair> pairs;
  for (const auto& [name, address] : provided) {
    pairs.push_back({LLVMOrcLLJITMangleAndIntern(jit, name),
                     {reinterpret_cast<LLVMOrcExecutorAddress>(address),
                      {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}}});
  }
  LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit);
  throw_if(LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(pairs.data(), pairs.size())));
  throw_if(LLVMOrcLLJITAddObjectFile(
      jit, library, LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "")));
}

void* LoadedObject::find(const char* name) const {
  LLVMOrcExecutorAddress address = 0;
  throw_if(LLVMOrcLLJITLookup(jit_.get(), &address, name));
  return reinterpret_cast<void*>(address);
}

}  // namespace tilebound::llvm
