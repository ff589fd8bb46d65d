// Any text is either refused with an error of the user's, or lowers to valid IR.
#include <algorithm>
#include <random>

#include "runtime/ir/verifier.h"
#include "runtime/language/builtins/builtin.h"
#include "runtime/language/lower.h"

namespace {

bool is_word_byte(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// The word at `at` or the next one, and sometimes the call or the subscripts that follow it.
std::string_view phrase_at(std::string_view text, size_t at, bool takes_brackets) {
  while (at < text.size() && !is_word_byte(text[at])) ++at;
  while (at > 0 && is_word_byte(text[at - 1])) --at;
  size_t end = at;
  for (int depth = 0; end < text.size(); ++end) {
    if (takes_brackets && (text[end] == '(' || text[end] == '[')) ++depth;
    if (depth == 0 && !is_word_byte(text[end])) break;
    if (text[end] == ')' || text[end] == ']') --depth;
  }
  return text.substr(at, end - at);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

/// Few changes of bytes get past the parser, so most mutations replace one phrase by another.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all = tilebound::language::global_names();
    for (const char* literal : {"0", "1", "3", "(-1)", "0.5", "9223372036854775807", "(1 << 63)",
                                "None", "True", "()", "(2, 2)"}) {
      all.insert(all.end(), 8, literal);
    }
    return all;
  }();
  std::minstd_rand random(seed);
  if (size == 0 || random() % 4 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const std::string text(data, data + size);
  const auto phrase = [&] {
    const size_t at = random() % size;
    return phrase_at(text, at, random() % 2 == 0);
  };
  const std::string_view old = phrase();
  std::string mutant = text;
  mutant.replace(old.data() - text.data(), old.size(),
                 random() % 2 == 0 ? phrase() : names[random() % names.size()]);
  mutant.resize(std::min(mutant.size(), capacity));
  std::ranges::copy(mutant, data);
  return mutant.size();
}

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
