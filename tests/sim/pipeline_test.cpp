// Pipelines that are right, and the same with one step left out.
#include <numeric>

#include "tests/sim/fixture.h"

namespace tilebound::sim {
namespace {

/// Shared memory has 1024 bytes of data, then the signal.
class Pipeline : public Simulator {
 protected:
  void emit(Code code, std::vector<Register> operands = {}, Register when = {}) {
    kernel.body.push_back({.code = code, .operands = std::move(operands), .when = when});
  }
  void init_signal(int arrivals) {
    recipe.shared_bytes = 1024 + 8;
    std::iota(y.begin(), y.end(), 100);
    emit(Code::InitSignal, {signal, constant(arrivals)}, leader);
    barrier();
  }
  void await() { emit(Code::Await, {signal, zero}); }
  /// Each thread copies one chunk of `y`, of which only `bytes` are read.
  void copy_chunks(int bytes = 16) {
    const Register first = compute(OpKind::Mul, {thread, constant(4)});
    emit(Code::CopyChunk,
         {address(Space::Shared, first), address(Space::Global, first), constant(bytes)});
  }
  /// Eight rows of eight elements, from row 1 and column 4 of `y` seen as 6 x 8.
  void copy_box(int expected_bytes) {
    recipe.tensor_maps = {
        {0, 4, {{{.value = 8}, {.value = 1}, 8}, {{.value = 6}, {.value = 8}, 8}}}};
    emit(Code::Arrive, {signal, constant(expected_bytes)}, leader);
    emit(Code::CopyBox, {zero, signal, constant(4), constant(1)}, leader);
  }
  /// Fills shared memory with f16 ones, and starts a product of 16 rows of them with 8.
  std::vector<Register> start_product(bool fences) {
    init_signal(1);
    const Register ones = constant(0x3C003C00);
    store(Space::Shared, compute(OpKind::Mul, {thread, constant(4)}), {ones, ones, ones, ones});
    if (fences) emit(Code::FenceShared);
    barrier();
    std::vector<Register> sums;
    for (int k = 0; k < 4; ++k) sums.push_back(constant(0, DType::F32));
    kernel.body.push_back({.code = Code::GroupProduct,
                           .results = sums,
                           .operands = {zero, zero},
                           .element = DType::F16,
                           .form = {{.row_bytes = 32}, {.row_bytes = 32}, false}});
    emit(Code::CommitProducts);
    return sums;
  }

  std::vector<int32_t> elements(int first, int count) { return {&y[first], &y[first + count]}; }

  Register zero = constant(0);
  Register signal = constant(1024);
  Register leader = below(thread, 1);
};

INSTANTIATE_TEST_SUITE_P(Waves, Pipeline, testing::Values(32));

TEST_P(Pipeline, ChunksArriveWithZerosPastTheirBytes) {
  init_signal(threads);
  copy_chunks(12);
  emit(Code::HoldForChunks, {signal});
  emit(Code::Arrive, {signal});
  await();
  store(Space::Global, thread, {load(Space::Shared, flipped(threads - 1))});
  EXPECT_EQ(run(256), "");
  EXPECT_THAT(elements(0, 3), testing::ElementsAre(0, 162, 161));
}

TEST_P(Pipeline, ABarrierDoesNotWaitForChunks) {
  init_signal(threads);
  copy_chunks();
  emit(Code::HoldForChunks, {signal});
  barrier();
  load(Space::Shared, thread);
  EXPECT_THAT(run(256), HasSubstr("not ordered with a copy that it has not awaited"));
}

TEST_P(Pipeline, FindsAChunkPastTheTensor) {
  init_signal(threads);
  copy_chunks();
  EXPECT_THAT(run(6), HasSubstr("thread 1's load reaches offset 6"));
}

TEST_P(Pipeline, AnArrivalSpeaksOnlyForWhatItsThreadKnows) {
  init_signal(1);
  store(Space::Shared, thread, {thread});
  emit(Code::Arrive, {signal}, leader);
  await();
  load(Space::Shared, zero);
  EXPECT_EQ(run(), "");
  load(Space::Shared, constant(1));
  EXPECT_THAT(run(), HasSubstr("not ordered with thread 1's store"));
}

TEST_P(Pipeline, ABoxIsClippedAndSwizzled) {
  init_signal(1);
  copy_box(256);
  await();
  barrier();
  store(Space::Global, thread, {load(Space::Shared, thread)});
  EXPECT_EQ(run(), "");
  EXPECT_THAT(elements(0, 8), testing::ElementsAre(112, 113, 114, 115, 0, 0, 0, 0));
  EXPECT_THAT(elements(32, 10), testing::ElementsAre(0, 0, 0, 0, 144, 145, 146, 147, 0, 0));
}

TEST_P(Pipeline, ABoxReplacesFencedLoads) {
  init_signal(1);
  store(Space::Shared, thread, {thread});
  load(Space::Shared, thread);
  emit(Code::FenceShared);
  barrier();
  copy_box(256);
  await();
  EXPECT_EQ(run(), "");
}

TEST_P(Pipeline, FindsABoxThatCouldOvertakeLoads) {
  init_signal(1);
  store(Space::Shared, thread, {thread});
  load(Space::Shared, thread);
  barrier();
  copy_box(256);
  EXPECT_THAT(run(), HasSubstr("missing fence: a box"));
}

TEST_P(Pipeline, FindsBytesThatNeverCome) {
  init_signal(1);
  copy_box(512);
  await();
  EXPECT_THAT(run(), AllOf(HasSubstr("deadlock"), HasSubstr("lacks 0 arrivals and 256 bytes")));
}

TEST_P(Pipeline, FindsABoxThatOutlivesItsBlock) {
  init_signal(1);
  copy_box(256);
  EXPECT_THAT(run(), HasSubstr("unawaited copy"));
}

TEST_P(Pipeline, AnAwaitedProductMayBeRead) {
  const std::vector<Register> sums = start_product(true);
  emit(Code::AwaitProducts, sums);
  store(Space::Global, thread, {compute(OpKind::Cast, {sums[3]})});
  barrier();
  store(Space::Shared, thread, {thread});
  EXPECT_EQ(run(), "");
  EXPECT_THAT(elements(0, threads), testing::Each(16));
}

TEST_P(Pipeline, FindsAMissingFence) {
  start_product(false);
  EXPECT_THAT(run(), HasSubstr("missing fence"));
}

TEST_P(Pipeline, FindsAResultReadTooSoon) {
  compute(OpKind::Cast, {start_product(true)[0]});
  EXPECT_THAT(run(), HasSubstr("unawaited product"));
}

TEST_P(Pipeline, FindsAnOperandOverwrittenTooSoon) {
  start_product(true);
  barrier();
  store(Space::Shared, thread, {thread});
  EXPECT_THAT(run(), HasSubstr("not ordered with a product of wave"));
}

}  // namespace
}  // namespace tilebound::sim
