// Runs the kernels of tests/plan/safety/*.tb. Each line of a kernel's docstring is a claim:
//
//   in place x y          compile with `x` and `y` as one view
//   proved                nothing but the stated facts is left to the launch
//   barriers 2            this many are placed
//   injective y: A; B     the facts A and B prove that `y` does not overlap itself
//   compile -> CODE WORDS the kernel is refused, with those words in the report
//   y=4x8 n=5 -> ok       a launch passes; or `-> CODE WORDS`
//
// A tensor is `4x8`, or with strides and an address `4x8/16,1@3`. One that is not given is like
// the first of its rank that is.

#include "runtime/plan/safety/safety.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>

#include "runtime/language/lower.h"
#include "runtime/plan/plan.h"

namespace tilebound::plan {
namespace {

using Words = std::vector<std::string>;

Words split(const std::string& text, char separator) {
  Words words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream >> std::ws, word, separator);) words.push_back(word);
  return words;
}

/// The address, lengths and strides.
std::vector<ir::Bits> tensor_inputs(const std::string& text) {
  const Words placed = split(text, '@');
  const Words parts = split(placed[0], '/');
  std::vector<ir::Bits> inputs = {placed.size() > 1 ? std::stoull(placed[1]) : 4096};
  for (const std::string& length : split(parts[0], 'x')) inputs.push_back(std::stoull(length));
  const size_t rank = inputs.size() - 1;
  inputs.resize(1 + 2 * rank, 1);
  for (size_t k = rank; k > 1; --k) inputs[rank + k - 1] = inputs[rank + k] * inputs[k];
  for (size_t k = 0; parts.size() > 1 && k < rank; ++k) {
    inputs[1 + rank + k] = std::stoll(split(parts[1], ',').at(k));
  }
  return inputs;
}

std::vector<ir::Bits> launch_inputs(const language::Kernel& kernel, const std::string& arguments) {
  std::map<std::string, std::string> given;
  for (const std::string& argument : split(arguments, ' ')) {
    given[split(argument, '=').at(0)] = split(argument, '=').at(1);
  }
  std::map<int, std::string> by_rank;
  for (const language::Parameter& parameter : kernel.parameters) {
    if (!parameter.is_tensor() || !given.contains(parameter.name)) continue;
    by_rank.emplace(parameter.rank, given[parameter.name]);
  }
  std::vector<ir::Bits> inputs;
  for (const language::Parameter& parameter : kernel.parameters) {
    if (parameter.is_tensor()) {
      given.emplace(parameter.name, by_rank.at(parameter.rank));
      std::ranges::copy(tensor_inputs(given[parameter.name]), std::back_inserter(inputs));
    } else if (parameter.kind != language::Parameter::Kind::Const) {
      inputs.push_back(std::stoll(given.at(parameter.name)));
    }
  }
  return inputs;
}

int tensor_named(const ir::Program& program, const std::string& name) {
  return std::ranges::find(program.tensors, name, &ir::Tensor::name) - program.tensors.begin();
}

class Case : public testing::Test {
 public:
  Case(language::Module module, size_t kernel)
      : module_(std::move(module)), kernel_(module_.kernels[kernel]) {}

  void TestBody() override {
    ir::Program lowered = language::lower_kernel(module_, kernel_);
    const Words claims = split(kernel_.docstring, '\n');
    ASSERT_FALSE(claims.empty());
    for (const std::string& claim : claims) {
      SCOPED_TRACE(claim);
      const Words words = split(claim, ' ');
      if (claim.starts_with("in place")) {
        lowered.tensors.at(tensor_named(lowered, words.at(3))).storage =
            tensor_named(lowered, words.at(2));
      } else if (words[0] == "compile") {
        expect_outcome(claim, [&] { check_program(lowered); });
      } else {
        if (!checked_.launch_checks) checked_ = check_program(lowered);
        expect_of_checked(claim, words);
      }
    }
  }

 private:
  void expect_of_checked(const std::string& claim, const Words& words) {
    const LaunchChecks& checks = *checked_.launch_checks;
    if (claim == "proved") {
      Words stated;
      for (const ir::Op& op : checked_.program.body.ops) {
        if (op.kind == ir::OpKind::Require) stated.push_back(op.as<ir::Message>().text);
      }
      EXPECT_THAT(checks.descriptions(), testing::IsSubsetOf(stated));
    } else if (words[0] == "barriers") {
      int count = 0;
      ir::for_each_op(std::as_const(checked_.program.body),
                      [&](const ir::Op& op) { count += op.kind == ir::OpKind::Barrier ? 1 : 0; });
      EXPECT_EQ(count, std::stoi(words.at(1)));
    } else if (words[0] == "injective") {
      const int tensor = tensor_named(checked_.program, split(words.at(1), ':')[0]);
      EXPECT_THAT(checks.injectivity_proof(tensor).value_or(Words{"none"}),
                  testing::UnorderedElementsAreArray(split(split(claim, ':').at(1), ';')));
    } else {
      const auto inputs = launch_inputs(kernel_, claim.substr(0, claim.find(" ->")));
      // The second time may be answered from memory.
      for (int round = 0; round < 2; ++round) expect_outcome(claim, [&] { checks.run(inputs); });
    }
  }

  void expect_outcome(const std::string& claim, const std::function<void()>& attempt) {
    const std::string expected = claim.substr(claim.find("-> ") + 3);
    const std::string code = split(expected, ' ')[0];
    try {
      attempt();
      EXPECT_EQ("ok", expected);
    } catch (const Error& error) {
      const std::string report = error.render(module_.name, module_.source);
      ASSERT_EQ(name_of(error.code), code) << report;
      EXPECT_THAT(report, testing::HasSubstr(expected.substr(code.size() + 1)));
      EXPECT_TRUE(error.location) << report;
    }
  }

  language::Module module_;
  const language::Kernel& kernel_;
  Checked checked_;
};

std::shared_ptr<const LaunchChecks> checks_of_a_run_time_step() {
  const language::Module module = language::parse_module("step.tb", R"(
@kernel
def k(y: Out[f32, 1], step: Index):
    for i in grid(range(0, y.shape[0], step)):
        y[i:i+16] = 1.0
)");
  return check_program(language::lower_kernel(module, module.kernels[0])).launch_checks;
}

TEST(LaunchChecks, GiveTheWitnessAsJson) {
  try {
    checks_of_a_run_time_step()->run(std::vector<ir::Bits>{4096, 16, 1, 15});
    FAIL();
  } catch (const Error& error) {
    EXPECT_THAT(error.witness, testing::HasSubstr(R"("element":[15])"));
    EXPECT_THAT(error.witness, testing::HasSubstr(R"("block":{"i":15})"));
    EXPECT_THAT(error.witness, testing::HasSubstr(R"("origin":[15],"extent":[16])"));
  }
}

TEST(LaunchChecks, RememberOnlyWhatPassedWhileThreadsReplaceEntries) {
  const auto checks = checks_of_a_run_time_step();
  const auto passes = [&](ir::Bits length, ir::Bits step) {
    try {
      checks->run(std::vector<ir::Bits>{4096, length, 1, step});
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  std::vector<std::jthread> threads;
  for (ir::Bits first = 0; first < 8; ++first) {
    threads.emplace_back([&, first] {
      for (ir::Bits k = first; k < first + 1200; ++k) {
        const ir::Bits length = k % 53;
        const ir::Bits step = 1 + k % 20;
        EXPECT_EQ(passes(length, step), step >= 16 || length <= step) << length << " " << step;
      }
    });
  }
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const auto& file : std::filesystem::directory_iterator(TILEBOUND_SAFETY_CASES)) {
    std::ostringstream source;
    source << std::ifstream(file.path()).rdbuf();
    const language::Module module = language::parse_module(file.path().filename(), source.str());
    for (size_t k = 0; k < module.kernels.size(); ++k) {
      testing::RegisterTest(("Safety_" + file.path().stem().string()).c_str(),
                            module.kernels[k].name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [=]() -> Case* { return new Case(module, k); });
    }
  }
  return true;
}();

}  // namespace
}  // namespace tilebound::plan
