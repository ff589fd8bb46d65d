#include "tests/api/fixtures.h"

namespace tilebound {
namespace {

using Launch = ApiTest;

constexpr const char* kFill = R"(@kernel
def k(y: InOut[f32, 1], n: Index):
    require(n <= y.shape[0])
    for i in grid(n):
        y[i] += 1.0
)";

constexpr const char* kPick = R"(@kernel
def k(x: In[f32, 1], ids: In[i32, 1], y: Out[f32, 1]):
    for i in grid(ids.shape[0]):
        y[i] = x[ids[i]]
)";

TEST_F(Launch, ABatchedFormIsMadeOnceAndHasItsOwnDigest) {
  const tb::Kernel kernel = compile(kPick);
  EXPECT_EQ(kernel.batched({0}).get(), kernel.batched({0}).get());
  EXPECT_EQ(kernel.batched({0}).param(0).rank, 1);
  EXPECT_EQ(kernel.batched({0}).param(1).rank, 2);
  EXPECT_EQ(kernel.digest(), compile(kPick).digest());
  EXPECT_NE(kernel.digest(), kernel.batched().digest());
  EXPECT_NE(kernel.batched().digest(), kernel.batched({0}).digest());

  const bool is_shared[4] = {};
  const tb_kernel* form = nullptr;
  EXPECT_THAT(refusal_of(tb_kernel_batch(kernel.get(), is_shared, 4, &form)), is_error("type"));
  EXPECT_THAT(refusal_of(tb_kernel_batch(kernel.get(), nullptr, 1, &form)), is_error("type"));
  EXPECT_EQ(form, nullptr);
}

TEST_F(Launch, SaysWhetherItCanFault) {
  float value = 0;
  const int32_t id = 0;
  const float source = 1;
  const tb::Tensor y(&value, {1});
  EXPECT_FALSE(compile(kFill).record(tb::args(y, 1)).can_fault());
  EXPECT_TRUE(compile(kPick)
                  .record(tb::args(tb::Tensor(&source, {1}), tb::Tensor(&id, {1}), y))
                  .can_fault());
}

TEST_F(Launch, InPlaceAndInColumnSlices) {
  const tb::Kernel kernel = compile(kDouble);
  std::vector<float> data = counting(8);
  const tb::Tensor left(data.data(), {2, 2}, {4, 1});
  kernel(left, tb::Tensor(&data[2], {2, 2}, {4, 1}));
  EXPECT_THAT(data, ElementsAre(0, 1, 0, 2, 4, 5, 8, 10));
  kernel(left, left);
  EXPECT_THAT(data, ElementsAre(0, 2, 0, 2, 8, 10, 8, 10));
}

TEST_F(Launch, AKernelSeesTheStrideOfAnAxisWithOnePosition) {
  std::vector<int64_t> out(2);
  compile(R"(@kernel
def k(y: Out[i64, 2]):
    for _ in grid(1):
        y[0, 1] = y.strides[0]
)")(tb::Tensor(out.data(), {1, 2}, {77, 1}));
  EXPECT_THAT(out, ElementsAre(0, 77));
}

TEST_F(Launch, ABrokenFactComesBeforeWhatItWouldDoToAConst) {
  const tb::Kernel kernel = compile(R"(@kernel
def k(y: Out[f32, 1], n: Index):
    require(n <= 4096)
    W = const(n)
    for _ in grid(1):
        y[0:W] = 1.0
)");
  float out = 0;
  EXPECT_THAT(refusal_of([&] { kernel(tb::Tensor(&out, {1}), 1'000'000'000); }),
              AllOf(is_error("contract", "n <= 4096"), HasSubstr("1000000000")));
}

TEST_F(Launch, ATensorWithAFactAboutItsContentsIsNeverWritten) {
  const tb::Kernel kernel = compile(R"(@kernel
def k(ids: In[i32, 1], y: Out[i32, 1]):
    require(ascending(ids))
    for i in grid(y.shape[0]):
        y[i] = ids[i]
)");
  std::vector<int32_t> ids = {1, 2};
  const tb::Tensor both(ids.data(), {2});
  EXPECT_THAT(refusal_of([&] { kernel(both, both); }), is_error("overlap", "ascending(ids)"));
}

TEST_F(Launch, ARecordedOneKeepsItsArgumentsThroughARefusal) {
  std::vector<float> out(3);
  tb::Launch launch = compile(kFill).record(tb::args(tb::Tensor(out.data(), {3}), 1));
  EXPECT_THAT(out, Each(0));
  const tb::Tensor y(out.data(), {3});
  EXPECT_THAT(refusal_of([&] { launch.set(tb::args(y, 4)); }), is_error("contract", "test.tb:3"));
  launch();
  launch.set(tb::args(y, 2));
  launch();
  EXPECT_THAT(out, ElementsAre(2, 1, 0));
}

TEST_F(Launch, ScratchStartsAsZerosEachTime) {
  const tb::Kernel kernel = compile(R"(@kernel
def k(y: Out[i32, 1], n: Index):
    first = scratch((3,), i32)
    second = scratch((n, n), i32)
    for i in grid(5):
        first.at[0].atomic_add(1)
        second.at[0, 0].atomic_add(10)
    for _ in grid(1):
        y[0] = first[0] + second[0, 0]
)");
  int32_t out = 0;
  const tb::Tensor y(&out, {1});
  const tb::Launch launch = kernel.record(tb::args(y, 2));
  for (int round = 0; round < 3; ++round) {
    launch();
    EXPECT_EQ(out, 55);
  }
  kernel(y, 0);
  EXPECT_EQ(out, 5);
  EXPECT_THAT(kernel.prepare(tb::args(y, 8)), HasSubstr(R"("workspace_bytes":512)"));
  EXPECT_THAT(refusal_of([&] { kernel(y, 1 << 23); }), is_error("limit"));
  EXPECT_THAT(refusal_of([&] { kernel(y, 1 << 30); }), is_error("limit"));
}

TEST_F(Launch, ABackendGetsItsStreamAndWorkspace) {
  const tb::Runtime traced = start("backend.stub = { trace = true, workspace = 96 }");
  const tb::Kernel kernel = traced.compile("a", kFill).kernel("k").on(traced.device("stub"));
  float out = 0;
  kernel.launch(tb::args(tb::Tensor(&out, {1}), 1), reinterpret_cast<tb_stream>(0x50));
  EXPECT_EQ(log.back(), "launch on 0x50 with 96 bytes");
}

TEST_F(Launch, AFaultWaitsForAPollEvenIfItsModuleHasGone) {
  std::vector<float> data(4);
  std::vector<int32_t> ids = {0, 41};
  compile(kPick)(tb::Tensor(data.data(), {2}), tb::Tensor(ids.data(), {2}),
                 tb::Tensor(&data[2], {2}));
  EXPECT_THAT(refusal_of([&] { debug.poll_fault(); }),
              AllOf(is_error("fault", "test.tb:4"), HasSubstr("y[i] = x[ids[i]]"),
                    HasSubstr("block i=1"), HasSubstr("41")));
  EXPECT_EQ(refusal_of([&] { runtime.synchronize(); }), "accepted");
}

TEST_F(Launch, TheNextOneRaisesAFaultInsteadOfRunning) {
  std::vector<float> data(3);
  int32_t id = -1;
  const tb::Tensor y(&data[2], {1});
  const tb::Kernel fill = runtime.compile("other.tb", kFill).kernel("k").on(debug);
  compile(kPick)(tb::Tensor(data.data(), {2}), tb::Tensor(&id, {1}), y);
  EXPECT_THAT(refusal_of([&] { fill(y, 1); }), is_error("fault", "test.tb:4"));
  EXPECT_EQ(data[2], 0);
  fill(y, 1);
  EXPECT_EQ(data[2], 1);
}

TEST_F(Launch, FirstSupportedGivesEachReason) {
  std::vector<float> out(3);
  const tb::Tensor y(out.data(), {3});
  const tb::Kernel fill = compile(kFill);
  const tb::Kernel twice = compile(kDouble);
  const auto too_many = tb::args(y, 9);
  const auto fitting = tb::args(y, 3);
  EXPECT_EQ(tb::first_supported({twice.candidate(fitting), fill.candidate(fitting)}), 1U);
  EXPECT_THAT(refusal_of([&] {
                tb::first_supported({twice.candidate(fitting), fill.candidate(too_many)});
              }),
              AllOf(is_error("contract", "rank 1"), HasSubstr("n <= y.shape[0]"), HasSubstr("9")));
  EXPECT_THAT(out, Each(0));
}

TEST_F(Launch, PreparingCompilesAndTimingRunsOnCopies) {
  std::vector<float> out(3);
  const tb::Tensor y(static_cast<void*>(&out[2]), TB_F32, {3}, {-1});
  const tb::Kernel kernel = compile(kFill);
  kernel.prepare(tb::args(y, 3));
  EXPECT_EQ(compilations(), 1);
  bool has_finished = false;
  const auto progress = [&](size_t done, size_t total) { has_finished = done == total; };
  EXPECT_THAT(kernel.measure(tb::args(y, 3), nullptr, {0.01, progress}), HasSubstr("median"));
  EXPECT_TRUE(has_finished);
  EXPECT_THAT(out, Each(0));
  kernel(y, 3);
  EXPECT_EQ(compilations(), 1);
}

TEST_F(Launch, AnotherRuntimeFindsTheCodeOnDisk) {
  float out = 0;
  compile(kFill)(tb::Tensor(&out, {1}), 1);
  const tb::Runtime other = start();
  const auto launch_again = [&](const tb::Runtime& in) {
    in.compile("b", kFill).kernel("k").on(in.device("debug"))(tb::Tensor(&out, {1}), 1);
  };
  launch_again(other);
  EXPECT_EQ(compilations(), 1);
  other.trim_cache(0);
  launch_again(start());
  EXPECT_EQ(compilations(), 2);
  EXPECT_EQ(out, 3);
}

}  // namespace
}  // namespace tilebound
