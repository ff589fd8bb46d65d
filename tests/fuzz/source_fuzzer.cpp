// Any text is either refused with an error of the user's, or lowers to valid IR.
#include "runtime/ir/verifier.h"
#include "runtime/language/lower.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tilebound;
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  try {
    const language::Module module = language::parse_module("fuzz.tb", source);
    for (const language::Kernel& kernel : module.kernels) {
      ir::verify(language::lower_kernel(module, kernel, {.check_assumptions = true}));
    }
  } catch (const Error& error) {
    if (error.code == ErrorCode::Internal || !error.location) throw;
    error.render("fuzz.tb", language::normalize_source(source));
  }
  return 0;
}
