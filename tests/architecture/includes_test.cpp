// Each folder includes only what lies beneath it.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr const char* kCInterface = "frontend_api/include";

/// What a folder may include directly, besides itself. It may include whatever those may, too.
const std::map<std::string, Names> kUses = {
    {"runtime/support", {}},
    {"runtime/ir", {"runtime/support"}},
    {"runtime/prover", {"runtime/support"}},
    {"runtime/language", {"runtime/ir"}},
    {"runtime/plan", {"runtime/ir", "runtime/prover"}},
    {"runtime/host", {"runtime/support", "plugins/abi"}},
    {"runtime/compile", {"runtime/language", "runtime/plan", "runtime/host"}},
    {"runtime/launch", {"runtime/compile", kCInterface}},
    {"runtime/api", {"runtime/launch"}},
    {"plugins/abi", {}},
    {"plugins/sdk", {"plugins/abi", "runtime/ir", "runtime/prover"}},
    {"plugins/conformance", {"plugins/abi", kCInterface}},
    {"plugins/example", {"plugins/sdk"}},
    {"backends/gpu", {"plugins/sdk"}},
    {"backends/llvm", {"plugins/sdk"}},
    {"backends/cpu", {"backends/llvm"}},
    {"backends/cuda", {"backends/gpu"}},
    {"backends/hip", {"backends/gpu", "backends/llvm"}},
    {"backends/debug", {"plugins/sdk"}},
    {"backends/sim", {"backends/gpu"}},
    {kCInterface, {}},
    {"frontend_api/cli", {kCInterface, "plugins/conformance"}},
    {"frontend_api/python", {kCInterface}},
    {"frontend_api/examples", {kCInterface}},
};

bool may_use(const std::string& folder, const std::string& other) {
  return folder == other || std::ranges::any_of(kUses.at(folder), [&](const std::string& used) {
           return may_use(used, other);
         });
}

/// The first two parts of a path.
std::string folder_of(const std::string& path) {
  return path.substr(0, path.find('/', path.find('/') + 1));
}

/// The project's folder that a line includes from, if any.
std::string included_folder(const std::string& line, const fs::path& file) {
  if (!line.starts_with("#include")) return {};
  const size_t start = line.find_first_of("<\"") + 1;
  const std::string name = line.substr(start, line.find_first_of(">\"", start) - start);
  for (const fs::path& root : {fs::path(), file.parent_path(), fs::path(kCInterface)}) {
    if (fs::is_regular_file(root / name)) return folder_of((root / name).lexically_normal());
  }
  return {};
}

TEST(Architecture, FoldersIncludeOnlyWhatTheyMay) {
  int includes = 0;
  for (const char* root : {"runtime", "plugins", "backends", "frontend_api"}) {
    for (const fs::path& file : fs::recursive_directory_iterator(root)) {
      if (std::ranges::count(Names{".h", ".hpp", ".c", ".cpp"}, file.extension().string()) == 0)
        continue;
      const std::string folder = folder_of(file);
      ASSERT_TRUE(kUses.contains(folder)) << folder << " has no place in the table";
      std::ifstream text(file);
      for (std::string line; std::getline(text, line);) {
        const std::string other = included_folder(line, file);
        if (other.empty()) continue;
        ++includes;
        EXPECT_TRUE(may_use(folder, other)) << file << ": " << line;
      }
    }
  }
  EXPECT_GT(includes, 100);
}

}  // namespace
