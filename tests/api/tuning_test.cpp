// The stub's clock makes a program faster for each chosen word in its text, so nothing is timed.
#include "tests/api/fixtures.h"

namespace tilebound {
namespace {

using testing::Not;

constexpr const char* kTuned = R"(@kernel
def k(y: InOut[f32, 1], A: Const = tune(8, 24, 40), B: Const = tune(1001, 1002)):
    require(y.shape[0] % A == 0)
    for i in grid(range(0, y.shape[0], A)):
        y[i:i+A] += f32(sum(arange(B)))
)";

class Tuning : public ApiTest {
 protected:
  /// In a new runtime, with the same cache.
  tb::Kernel on_card(const char* source, const std::string& fast = "f32[24]|[1002]|threads=96") {
    const tb::Runtime fresh = start("backend.stub.fast = '" + fast + "'");
    return fresh.compile("a.tb", source).kernel("k").on(fresh.device("stub:7"));
  }
  tb::Tensor vector(int64_t length) {
    return {static_cast<void*>(memory.data()), TB_F32, {length}, {}, {TB_MEMORY_CUDA, 7}};
  }
  std::string prepare(const tb::Kernel& kernel, tb::Args args, tb_stream stream = nullptr) {
    trials = 0;
    return kernel.prepare(args, stream, {1e-6, [&](size_t, size_t) { ++trials; }});
  }

  std::vector<float> memory = std::vector<float>(4096);
  int trials = 0;
  tb_stream captured = reinterpret_cast<tb_stream>(0xCA);
  const std::string untuned = R"("constants":{"A":8,"B":1001},"hints":{})";
  const std::string best = R"("constants":{"A":24,"B":1002},"hints":{"threads":96})";
};

TEST_F(Tuning, FindsTheFastestConstantsAndHints) {
  const tb::Kernel kernel = on_card(kTuned);
  EXPECT_THAT(prepare(kernel, tb::args(vector(240))), HasSubstr(best));
  EXPECT_EQ(trials, 6 + 3);
  const auto before = compilations();
  kernel(vector(240));
  EXPECT_EQ(compilations(), before);
  EXPECT_THAT(kernel.explain(tb::args(vector(240))).emit("ir"), HasSubstr("f32[24]"));
}

TEST_F(Tuning, KeepsTheFirstValuesWhereNothingIsFaster) {
  EXPECT_THAT(prepare(on_card(kTuned, ""), tb::args(vector(240))), HasSubstr(untuned));
}

TEST_F(Tuning, LeavesWhatTheCallerOrTheAuthorGave) {
  EXPECT_THAT(prepare(on_card(kTuned), tb::args(vector(240), 40)),
              HasSubstr(R"({"A":40,"B":1002})"));
  const tb::Kernel fixed = on_card(
      "@kernel\ndef k(y: Out[f32, 1]):\n    for i in grid(4, threads=32):\n        y[i] = 1.0\n");
  const auto before = compilations();
  EXPECT_THAT(prepare(fixed, tb::args(vector(4))), HasSubstr(R"("hints":{})"));
  EXPECT_EQ(compilations(), before + 1);
}

TEST_F(Tuning, ResultsLastOnDiskByTheirSizeClass) {
  prepare(on_card(kTuned), tb::args(vector(240)));
  const tb::Kernel later = on_card(kTuned);
  EXPECT_THAT(later.explain(tb::args(vector(192))).emit("ir"), HasSubstr("f32[24]"));
  EXPECT_THAT(prepare(later, tb::args(vector(192))), HasSubstr(best));
  EXPECT_EQ(trials, 0);
  prepare(later, tb::args(vector(480)));
  EXPECT_GT(trials, 0);
  EXPECT_THAT(prepare(on_card(kTuned), tb::args(vector(240)), captured), HasSubstr(best));
}

TEST_F(Tuning, NeverMakesALaunchFail) {
  const tb::Kernel kernel = on_card(kTuned);
  prepare(kernel, tb::args(vector(240)));
  kernel(vector(256));
  EXPECT_THAT(prepare(kernel, tb::args(vector(256))), HasSubstr(R"({"A":8,"B":1002})"));
  EXPECT_THAT(prepare(kernel, tb::args(vector(240))), HasSubstr(best));
  EXPECT_THAT(prepare(kernel, tb::args(vector(1000))), HasSubstr(R"({"A":8,"B":1002})"));
  EXPECT_THAT(refusal_of([&] { kernel.prepare(tb::args(vector(7))); }), is_error("contract"));
}

TEST_F(Tuning, FindsValuesWhereTheFirstAndTheStoredOnesAreRefused) {
  const char* source = R"(@kernel
def k(y: Out[f32, 1], A: Const = tune(2, 3, 4, 5, 6, 7, 8, 9, 10), B: Const = tune(1, 2, 3, 4, 5, 6, 7, 8)):
    require(y.shape[0] == A * 10 + B)
    for i in grid(1):
        y[i] = 1.0
)";
  const tb::Kernel kernel = on_card(source);
  EXPECT_THAT(prepare(kernel, tb::args(vector(43))), HasSubstr(R"({"A":4,"B":3})"));
  EXPECT_THAT(prepare(kernel, tb::args(vector(52))), HasSubstr(R"({"A":5,"B":2})"));
  const tb::Kernel later = on_card(source);
  EXPECT_NO_THROW(later(vector(52)));
  EXPECT_NO_THROW(later(vector(43)));
}

TEST_F(Tuning, RetilesOnlyTheFirstValuesAndOnlyWhereItMay) {
  memory.resize(size_t{3} << 18U);
  const auto matrix = [&](size_t place, tb_dtype dtype) {
    return tb::Tensor(static_cast<void*>(&memory[place << 18U]), dtype, {512, 512}, {},
                      {TB_MEMORY_CUDA, 7});
  };
  const tb::Tensor a = matrix(0, TB_BF16);
  const tb::Tensor b = matrix(1, TB_BF16);
  const tb::Tensor c = matrix(2, TB_F32);
  const auto kernel_with = [&](const std::string& toml) {
    const tb::Runtime fresh = start(toml);
    return fresh.compile("a.tb", kSmallTiles).kernel("small").on(fresh.device("stub:7"));
  };
  const auto plan = [&](const tb::Kernel& kernel) {
    return kernel.explain(tb::args(a, b, c)).text();
  };
  EXPECT_THAT(plan(kernel_with("runtime.retile = 'never'")),
              HasSubstr(R"(`runtime.retile` is "never")"));
  EXPECT_THAT(refusal_of([&] { start("runtime.retile = 'no'"); }), is_error("config", "\"never\""));

  const tb::Kernel refused = kernel_with("cache.max_size = 0\nbackend.stub.refuse = 'f32[64,64]'");
  EXPECT_NO_THROW(refused(a, b, c));
  EXPECT_THAT(plan(refused), HasSubstr("stay as written, because with others too big"));

  const tb::Kernel kernel = kernel_with("backend.stub.fast = 'f32[24,24]'");
  EXPECT_THAT(plan(kernel), HasSubstr("is retiled as 64 x 64 x 32"));
  EXPECT_THAT(prepare(kernel, tb::args(a, b, c)), HasSubstr(R"({"B":24})"));
  EXPECT_THAT(plan(kernel), HasSubstr("stay as written, because the tuner chose them"));
  EXPECT_THAT(kernel.explain(tb::args(a, b, c, 24)).text(), HasSubstr("is retiled as"));
}

TEST_F(Tuning, TheConfigurationCanKeepAKernelRagged) {
  const auto plan = [&](const char* names) {
    const tb::Runtime fresh = start(std::string("runtime.ragged = ") + names);
    const tb::Tensor half(nullptr, TB_F16, {32, 32}, {}, {}, TB_TENSOR_PLACEHOLDER);
    const tb::Tensor sums(nullptr, TB_F32, {32, 32}, {}, {}, TB_TENSOR_PLACEHOLDER);
    return fresh.compile("a.tb", kProduct)
        .kernel("k")
        .explain(tb::args(half, half, sums))
        .emit("ir");
  };
  EXPECT_THAT(plan("['k']"), AllOf(HasSubstr("mask="), HasSubstr("align=16")));
  EXPECT_THAT(plan("['other']"), Not(HasSubstr("mask=")));
}

TEST_F(Tuning, NothingIsTunedUnderCapture) {
  EXPECT_THAT(prepare(on_card(kTuned), tb::args(vector(240)), captured), HasSubstr(untuned));
  EXPECT_EQ(compilations(), 1);
}

TEST_F(Tuning, AGridMustBeMadeOfWholeClustersOnEveryPath) {
  const tb::Kernel kernel = compile(R"(@kernel
def k(y: Out[f32, 2]):
    for i, j in grid(y.shape[0], y.shape[1], cluster=4):
        y[i, j] = 1.0
)");
  tb::Launch recorded = kernel.record(tb::args(tb::Tensor(memory.data(), {2, 6})));
  const tb::Tensor y(memory.data(), {2, 3});
  const auto refused = is_error("contract", "2 x 3 blocks cannot be split into clusters of 4");
  EXPECT_THAT(refusal_of([&] { kernel(y); }), refused);
  EXPECT_THAT(refusal_of([&] { kernel.prepare(tb::args(y)); }), refused);
  EXPECT_THAT(refusal_of([&] { kernel.record(tb::args(y)); }), refused);
  EXPECT_THAT(refusal_of([&] { recorded.set(tb::args(y)); }), refused);
  EXPECT_THAT(refusal_of([&] { tb::first_supported({kernel.candidate(tb::args(y))}); }), refused);
}

TEST_F(Tuning, AnOperandWithOddRowsIsRepackedWhereABackendAsks) {
  const tb::Kernel kernel = compile(kProduct).on({});
  const auto plan = [&](int64_t k, const char* target) {
    const auto matrix = [](tb_dtype dtype, int64_t rows, int64_t columns) {
      return tb::Tensor(nullptr, dtype, {rows, columns}, {}, {}, TB_TENSOR_PLACEHOLDER);
    };
    const tb::Tensor a = matrix(TB_F16, 512, k);
    const tb::Tensor b = matrix(TB_F16, k, 512);
    const tb::Tensor c = matrix(TB_F32, 512, 512);
    return kernel.explain(tb::args(a, b, c), target).text();
  };
  EXPECT_THAT(plan(511, "stub:sm_90"),
              AllOf(HasSubstr("`a` is copied into aligned rows"), Not(HasSubstr("`b` is copied")),
                    HasSubstr("524288 bytes of workspace")));
  EXPECT_THAT(plan(512, "stub:sm_90"), Not(HasSubstr("is copied")));
  EXPECT_THAT(plan(511, "debug"), Not(HasSubstr("is copied")));
}

}  // namespace
}  // namespace tilebound
