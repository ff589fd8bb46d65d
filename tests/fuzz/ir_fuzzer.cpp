// Any text is either refused, or is a program whose printed form reads back as itself.
#include "runtime/ir/text.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tilebound;
  ir::Program program;
  try {
    program = ir::parse_program({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  const std::string text = ir::print_program(program);
  ensure(ir::print_program(ir::parse_program(text)) == text, "printed IR reads back as itself");
  return 0;
}
