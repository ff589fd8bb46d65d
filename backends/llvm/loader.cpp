#include "backends/llvm/loader.h"

#include <llvm-c/Core.h>

#include <cmath>
#include <cstring>
#include <mutex>
#include <vector>

#include "backends/llvm/module.h"
#include "runtime/support/error.h"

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

/// Setting up ORC takes longer than linking a kernel, so all objects share one session, each in a
/// library of its own. The lock makes a lookup finish on the thread that asked.
struct Session {
  Session() {
    catch_fatal_errors();
    register_cpu_generators();
    throw_if(LLVMOrcCreateLLJIT(&jit, nullptr));
  }

  LLVMOrcJITDylibRef take_library() {
    const std::lock_guard lock(mutex);
    if (empty_libraries.empty()) {
      return LLVMOrcExecutionSessionCreateBareJITDylib(LLVMOrcLLJITGetExecutionSession(jit),
                                                       std::to_string(++library_count).c_str());
    }
    LLVMOrcJITDylibRef library = empty_libraries.back();
    empty_libraries.pop_back();
    return library;
  }

  std::mutex mutex;
  LLVMOrcLLJITRef jit = nullptr;
  /// The C interface can empty a library but not remove it, so these are used again.
  std::vector<LLVMOrcJITDylibRef> empty_libraries;
  size_t library_count = 0;
};

/// Never destroyed, since an object may be unloaded while the process exits.
Session& session() {
  static Session& shared = *new Session;
  return shared;
}

struct Found {
  LLVMErrorRef error = nullptr;
  LLVMOrcExecutorAddress address = 0;
};

void keep_found(LLVMErrorRef error, LLVMOrcCSymbolMapPairs pairs, size_t count, void* found) {
  *static_cast<Found*>(found) = {error, count != 0 ? pairs[0].Sym.Address : 0};
}

}  // namespace

void LoadedObject::Unloader::operator()(LLVMOrcJITDylibRef library) const {
  const std::lock_guard lock(session().mutex);
  if (LLVMErrorRef error = LLVMOrcJITDylibClear(library)) return LLVMConsumeError(error);
  session().empty_libraries.push_back(library);
}

LoadedObject::LoadedObject(std::string_view object, const std::vector<Symbol>& symbols)
    : library_(session().take_library()) {
  const std::lock_guard lock(session().mutex);
  LLVMOrcLLJITRef jit = session().jit;
  std::vector<Symbol> provided = library_symbols();
  provided.insert(provided.end(), symbols.begin(), symbols.end());
  std::vector<LLVMOrcCSymbolMapPair> pairs;
  for (const auto& [name, address] : provided) {
    pairs.push_back({LLVMOrcLLJITMangleAndIntern(jit, name),
                     {reinterpret_cast<LLVMOrcExecutorAddress>(address),
                      {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}}});
  }
  throw_if(
      LLVMOrcJITDylibDefine(library_.get(), LLVMOrcAbsoluteSymbols(pairs.data(), pairs.size())));
  throw_if(LLVMOrcLLJITAddObjectFile(
      jit, library_.get(),
      LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "")));
}

void* LoadedObject::find(const char* name) const {
  const std::lock_guard lock(session().mutex);
  LLVMOrcCJITDylibSearchOrderElement library{library_.get(),
                                             LLVMOrcJITDylibLookupFlagsMatchAllSymbols};
  LLVMOrcCLookupSetElement wanted{LLVMOrcLLJITMangleAndIntern(session().jit, name),
                                  LLVMOrcSymbolLookupFlagsRequiredSymbol};
  Found found;
  LLVMOrcExecutionSessionLookup(LLVMOrcLLJITGetExecutionSession(session().jit),
                                LLVMOrcLookupKindStatic, &library, 1, &wanted, 1, keep_found,
                                &found);
  throw_if(found.error);
  ensure(found.address != 0, "a lookup did not finish");
  return reinterpret_cast<void*>(found.address);
}

}  // namespace tilebound::llvm
