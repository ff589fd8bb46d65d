// Runs the text cases. A file holds modules between `# ---` lines. Each must lower to valid IR,
// unless one of its lines ends in `# expect-error[code]: words`. A line `# expect-op: N name` says
// how many such ops the IR holds.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <regex>

#include "runtime/ir/verifier.h"
#include "runtime/language/lower.h"

namespace tilebound::language {
namespace {

struct Case {
  std::string source;
  uint32_t first_line = 1;
  uint32_t error_line = 0;
  std::string error_code;
  std::string error_words;
  std::map<std::string, int> op_counts;
};

std::vector<Case> read_cases(const std::string& path) {
  static const std::regex error(R"(# expect-error\[(\w+)\]: (.+))");
  static const std::regex ops(R"(# expect-op: (\d+) (\w+))");
  std::vector<Case> cases(1);
  std::ifstream file(path);
  uint32_t number = 1;
  for (std::string line; std::getline(file, line); ++number) {
    if (line.starts_with("# ---")) cases.push_back({.first_line = number});
    Case& current = cases.back();
    current.source += line + "\n";
    if (std::smatch match; std::regex_search(line, match, error)) {
      current.error_line = number;
      current.error_code = match[1];
      current.error_words = match[2];
    } else if (std::regex_search(line, match, ops)) {
      current.op_counts[match[2]] = std::stoi(match[1]);
    }
  }
  return cases;
}

void run_case(const std::string& path, const Case& test) {
  SCOPED_TRACE(fmt::format("{}:{}", path, test.first_line));
  try {
    const Module module = parse_module(path, test.source, test.first_line);
    ASSERT_FALSE(module.kernels.empty());
    std::map<std::string, int> counts;
    for (const Kernel& kernel : module.kernels) {
      const ir::Program program = lower_kernel(module, kernel);
      ir::verify(program);
      ir::for_each_op(program.body, [&](const ir::Op& op) { ++counts[name_of(op.kind)]; });
    }
    EXPECT_EQ(test.error_line, 0) << "it was accepted";
    for (const auto& [name, count] : test.op_counts) {
      EXPECT_TRUE(ir::op_kind_named(name)) << name;
      EXPECT_EQ(counts[name], count) << name;
    }
  } catch (const Error& error) {
    SCOPED_TRACE(error.render(path, test.source, test.first_line));
    EXPECT_EQ(name_of(error.code), test.error_code);
    EXPECT_EQ(error.location.line, test.error_line);
    EXPECT_THAT(error.render(path, ""), testing::HasSubstr(test.error_words));
  }
}

std::vector<std::string> case_files() {
  std::vector<std::string> paths;
  for (const char* folder : {"tests/language/cases", "frontend_api/kernels"}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (entry.path().extension() == ".tb") paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

class TextCases : public testing::TestWithParam<std::string> {};

TEST_P(TextCases, Lower) {
  for (const Case& test : read_cases(GetParam())) run_case(GetParam(), test);
}

INSTANTIATE_TEST_SUITE_P(Language, TextCases, testing::ValuesIn(case_files()),
                         [](const auto& info) {
                           const std::filesystem::path path = info.param;
                           return path.parent_path().filename().string() + "_" +
                                  path.stem().string();
                         });

}  // namespace
}  // namespace tilebound::language
