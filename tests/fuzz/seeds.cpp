// fuzz_seeds FOLDER FILE...: writes each module of the files to FOLDER/source, and the IR of each
// kernel that lowers to FOLDER/ir.
#include <filesystem>
#include <fstream>

#include "runtime/ir/text.h"
#include "runtime/language/lower.h"

namespace {

using namespace tilebound;

void write_seeds(const std::filesystem::path& folder, const std::string& source) {
  const auto write = [&](const char* kind, const std::string& text) {
    std::filesystem::create_directories(folder / kind);
    std::ofstream(folder / kind / std::to_string(std::hash<std::string>{}(text))) << text;
  };
  write("source", source);
  try {
    const language::Module module = language::parse_module("seed.tb", source);
    for (const language::Kernel& kernel : module.kernels) {
      write("ir", ir::print_program(language::lower_kernel(module, kernel)));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refused case has no IR.
  }
}

}  // namespace

int main(int count, char** arguments) {
  for (int k = 2; k < count; ++k) {
    std::ifstream file(arguments[k]);
    std::string source;
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("# ---")) {
        write_seeds(arguments[1], source);
        source.clear();
      } else {
        source += line.substr(0, line.find("# expect-")) + "\n";
      }
    }
    write_seeds(arguments[1], source);
  }
}
