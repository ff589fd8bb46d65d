// The stub stands for a card: its artifact is the proved program, and it can lose its compiler.
#include <fstream>

#include "tests/api/fixtures.h"

namespace tilebound {
namespace {

constexpr const char* kOthers = R"(@kernel
def twice(x: In[Float, 2], y: Out[Float, 2], B: Const = tune(8, 24)):
    require(y.shape == x.shape)
    for i, j in grid(x.shape[0], range(0, x.shape[1], B)):
        y[i, j:j+B] = 2.0 * x[i, j:j+B]

@kernel
def rows(x: InOut[f32, 2]):
    W = const(next_pow2(x.shape[1]))
    for i in grid(x.shape[0]):
        x[i, 0:W] /= sum(x[i, 0:W])

)";

/// It is never read or written.
tb::Tensor on_card(int place, tb_dtype dtype, tb::Tensor::Extents shape,
                   tb::Tensor::Extents strides = {}) {
  return {reinterpret_cast<void*>(uintptr_t(place) << 40U),
          dtype,
          std::move(shape),
          std::move(strides),
          {TB_MEMORY_CUDA, 7}};
}

class Bundles : public ApiTest {
 protected:
  void build(const std::string& kernel, std::vector<tb_arg> args = {},
             std::vector<std::string> targets = {"stub:sm_80"}) {
    module.build(path, {std::move(targets), {{module.kernel(kernel), std::move(args)}}});
  }
  /// On a node with no cache, and unless it says otherwise no compiler.
  tb::Kernel load(const std::string& kernel,
                  const std::string& toml = "backend.stub.fail = 'compiler'") {
    const tb::Runtime node = start(toml);
    node.trim_cache(0);
    log.clear();
    return node.load(path).kernel(kernel).on(node.device("stub:7"));
  }
  std::string bytes() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::string source = std::string(kOthers) + kProduct + kSmallTiles;
  tb::Module module = runtime.compile("k.tb", source);
  std::string path = folder.path() / "k.tbb";
};

TEST_F(Bundles, ServeEveryLaunchOfAnInstanceWithNoCompiler) {
  build("twice", {tb_arg_dtype(TB_F16)});
  const tb::Kernel twice = load("twice");
  const tb::Tensor x = on_card(1, TB_F16, {5, 64});
  twice(x, on_card(2, TB_F16, {5, 64}));
  twice(x, on_card(2, TB_F16, {5, 64}, {1, 5}));
  twice(x, on_card(2, TB_F16, {5, 64}, {int64_t{1} << 33, 3}));
  twice(x, x);
  twice(on_card(1, TB_F16, {0, 7}), on_card(2, TB_F16, {0, 7}));
  twice.prepare(tb::args(x, x));
  twice.record(tb::args(x, x))();
  EXPECT_THAT(refusal_of([&] { twice(x, on_card(2, TB_F16, {5, 63})); }),
              AllOf(is_error("contract", "k.tb:3:"), HasSubstr("require(y.shape == x.shape)")));
}

TEST_F(Bundles, HoldTheVariantThatADenseLaunchWouldCompile) {
  build("twice", {tb_arg_dtype(TB_F16)});
  const tb::Kernel held = load("twice", "");
  const tb::Kernel compiled = module.kernel("twice").on(runtime.device("stub:7"));
  for (const int64_t columns : {64, 68, 70, 71}) {
    const tb::Tensor x = on_card(1, TB_F16, {5, columns});
    const tb::Tensor y = on_card(2, TB_F16, {5, columns});
    EXPECT_EQ(held.explain(tb::args(x, y)).emit("ir"), compiled.explain(tb::args(x, y)).emit("ir"))
        << columns;
  }
}

TEST_F(Bundles, RepackAsTheCompilerWould) {
  build("k");
  const tb::Kernel held = load("k");
  const tb::Kernel compiled = module.kernel("k").on(runtime.device("stub:7"));
  for (const auto& [k, n] : {std::pair{511, 512}, {512, 1001}, {1001, 1003}, {512, 512}}) {
    const tb::Tensor a = on_card(1, TB_F16, {512, k});
    const tb::Tensor b = on_card(2, TB_F16, {k, n});
    const tb::Tensor c = on_card(3, TB_F32, {512, n});
    const auto report = [&](const tb::Kernel& kernel) {
      return kernel.prepare(tb::args(a, b, c), reinterpret_cast<tb_stream>(0xCA));
    };
    EXPECT_EQ(report(held).ends_with(R"("workspace_bytes":0})"), k == n);
    EXPECT_EQ(report(held), report(compiled));
  }
}

TEST_F(Bundles, RetileLargeLaunchesAsTheCompilerWouldAndRunAllOthers) {
  build("small");
  const tb::Kernel held = load("small");
  const tb::Kernel compiled = module.kernel("small").on(runtime.device("stub:7"));
  for (const auto& [size, sums] :
       {std::pair{2048, "f32[64,64]"}, {2047, "f32[64,64]"}, {100, "f32[16,16]"}}) {
    const tb::Tensor a = on_card(1, TB_BF16, {size, size});
    const tb::Tensor b = on_card(2, TB_BF16, {size, size});
    const tb::Tensor c = on_card(3, TB_F32, {size, size});
    const auto report = [&](const tb::Kernel& kernel) {
      return kernel.prepare(tb::args(a, b, c), reinterpret_cast<tb_stream>(0xCA));
    };
    EXPECT_EQ(report(held), report(compiled));
    EXPECT_THAT(held.explain(tb::args(a, b, c)).emit("ir"), HasSubstr(sums));
  }
}

TEST_F(Bundles, HoldTheTileOfAnInstanceWithShapes) {
  const tb::Tensor a = on_card(1, TB_BF16, {256, 4096});
  const tb::Tensor b = on_card(2, TB_BF16, {4096, 256});
  const tb::Tensor c = on_card(3, TB_F32, {256, 256});
  const auto args = tb::args(a, b, c);
  build("small", {args.begin(), args.end()});
  EXPECT_THAT(load("small").explain(args).text(), HasSubstr("is retiled as 32 x 32 x 32"));
}

TEST_F(Bundles, ExplainALaunchWithNoCompiler) {
  build("k");
  const tb::Tensor a = on_card(1, TB_F16, {512, 511});
  const tb::Tensor b = on_card(2, TB_F16, {511, 512});
  const tb::Tensor c = on_card(3, TB_F32, {512, 512});
  EXPECT_THAT(load("k").explain(tb::args(a, b, c)).text(),
              AllOf(HasSubstr("load b"), HasSubstr("`a` is copied into aligned rows"),
                    HasSubstr("only a compiler can tell")));
}

TEST_F(Bundles, OtherInstancesCompileOnDemandOrAreRefused) {
  build("twice");
  const tb::Tensor x = on_card(1, TB_BF16, {5, 64});
  load("twice", "")(x, x);
  EXPECT_EQ(compilations(), 1);
  EXPECT_THAT(refusal_of([&] { load("twice")(x, x); }),
              AllOf(is_error("target", "no compiler"), HasSubstr("holds `twice x=f32 y=f32 B=8`"),
                    HasSubstr("--instance 'twice x=bf16 y=bf16 B=8'")));
}

TEST_F(Bundles, CoverEverySizeThatConstRoundsOrElseTheOneGiven) {
  build("rows");
  const tb::Kernel all = load("rows");
  for (const int64_t columns : {1, 3, 100, 1000, 16384}) all(on_card(1, TB_F32, {4, columns}));

  const tb::Tensor example = on_card(1, TB_F32, {4, 1000});
  build("rows", {tb::arg(example)});
  const tb::Kernel one = load("rows");
  one(on_card(1, TB_F32, {9, 513}));
  EXPECT_THAT(refusal_of([&] { one(on_card(1, TB_F32, {9, 512})); }),
              AllOf(is_error("target", "is 512"), HasSubstr("is 1024")));
}

TEST_F(Bundles, HoldTheVariantForARowThatFillsItsPinnedTile) {
  build("rows");
  const tb::Kernel held = load("rows", "");
  for (const int64_t columns : {64, 16384}) {
    const tb::Tensor x = on_card(1, TB_F32, {4, columns});
    EXPECT_THAT(held.explain(tb::args(x)).json(), testing::Not(HasSubstr("masked"))) << columns;
  }
}

TEST_F(Bundles, CarryTuningResultsAndTheirCode) {
  const tb::Runtime tuner = start("backend.stub.fast = 'f32[24]|threads=96'");
  const tb::Tensor x = on_card(1, TB_F32, {5, 64});
  const tb::Buffer memory = tuner.device("stub:7").allocate(size_t{5} * 64 * 4);
  const tb::Tensor real(memory.data(), TB_F32, {5, 64}, {}, {TB_MEMORY_CUDA, 7});
  const std::string best = R"("constants":{"B":24},"hints":{"threads":96})";
  ASSERT_THAT(
      tuner.compile("k.tb", source).kernel("twice").prepare(tb::args(real, real), {}, {1e-6}),
      HasSubstr(best));

  build("twice");
  const tb::Kernel twice = load("twice");
  EXPECT_THAT(twice.prepare(tb::args(x, on_card(2, TB_F32, {5, 64}))), HasSubstr(best));
  const tb::Tensor wide = on_card(1, TB_F32, {5, 640});
  EXPECT_THAT(twice.prepare(tb::args(wide, wide)), HasSubstr(R"({"B":8},"hints":{})"));
  EXPECT_THAT(tb::report_bundle(path), HasSubstr(R"("model":"claims to be a card")"));
}

TEST_F(Bundles, ServeSharesWhereTheyWereAskedTo) {
  const tb::Tensor x = on_card(1, TB_F32, {6, 64});
  const tb::Tensor y = on_card(2, TB_F32, {6, 64});
  const auto run_share = [&] { load("twice")(x, y, tb_arg_default(), tb::Share(1, {1, 2})); };
  build("twice");
  EXPECT_THAT(refusal_of(run_share), is_error("target", "--shares"));
  module.build(path, {{"stub:sm_80"}, {{module.kernel("twice"), {}}}, true});
  EXPECT_EQ(refusal_of(run_share), "accepted");
}

TEST_F(Bundles, WithNoCodeForADeviceSayWhatTheyHoldAndWhatItNeeds) {
  build("twice", {}, {"stub:sm_90"});
  const tb::Tensor x = on_card(1, TB_F32, {5, 64});
  EXPECT_THAT(refusal_of([&] { load("twice", "")(x, x); }),
              AllOf(is_error("target", "holds `stub:sm_90`"), HasSubstr("needs `stub:sm_86`")));
  EXPECT_EQ(compilations(), 0);

  std::vector<float> values = counting(4);
  const tb::Tensor y(values.data(), {1, 4});
  runtime.load(path).kernel("twice").on(debug)(y, y);
  EXPECT_THAT(values, ElementsAre(0, 2, 4, 6));
}

TEST_F(Bundles, AnyChangeToTheFileIsRefused) {
  runtime.compile("k.tb", "@kernel\ndef k(n: Index):\n    require(n > 0)\n")
      .build(path, {{"stub:sm_80"}});
  const std::string whole = bytes();
  const auto refusal_for = [&](const std::string& contents) {
    folder.write("k.tbb", contents);
    return refusal_of([&] { runtime.load(path); });
  };
  for (size_t k = 0; k < whole.size(); ++k) {
    std::string flipped = whole;
    flipped[k] = static_cast<char>(flipped[k] ^ 1 << k % 8);
    ASSERT_THAT(refusal_for(flipped), is_error("io", "damaged")) << k;
    ASSERT_THAT(refusal_for(whole.substr(0, k)), is_error("io", "truncated")) << k;
  }
  EXPECT_THAT(refusal_for(whole + '\n'), is_error("io", "damaged"));
  EXPECT_EQ(refusal_for(whole), "accepted");
}

TEST_F(Bundles, OneThatIsOverwrittenWhileOpenIsRefusedAndOneThatIsReplacedLivesOn) {
  build("twice");
  const std::string first = bytes();
  const tb::Module replaced = runtime.load(path);
  build("twice", {tb_arg_dtype(TB_F64)});
  const tb::Module overwritten = runtime.load(path);
  folder.write("k.tbb", first);

  const tb::Tensor x = on_card(1, TB_F32, {5, 64});
  replaced.kernel("twice")(x, x);
  EXPECT_THAT(refusal_of([&] { overwritten.kernel("twice"); }), is_error("io", "damaged"));
  EXPECT_EQ(tb_module_kernel_at(overwritten.get(), 0), nullptr);
}

TEST_F(Bundles, ARefusedBuildLeavesTheOldFile) {
  build("twice");
  const std::string before = bytes();
  EXPECT_THAT(refusal_of([&] { build("twice", {tb_arg_dtype(TB_I32)}); }), is_error("type"));
  EXPECT_THAT(refusal_of([&] { build("twice", {}, {}); }), is_error("target"));
  EXPECT_THAT(refusal_of([&] { build("twice", {}, {"debug"}); }), is_error("target"));
  EXPECT_THAT(refusal_of([&] { module.build(path, {{"stub"}, {{compile(kDouble), {}}}}); }),
              is_error("type", "not one of the module's"));
  EXPECT_THAT(refusal_of([&] { module.build(folder.path(), {{"stub"}}); }), is_error("io"));
  EXPECT_EQ(bytes(), before);
}

}  // namespace
}  // namespace tilebound
