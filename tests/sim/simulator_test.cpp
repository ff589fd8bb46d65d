// Thread IR with planted faults, each of which the simulator must report.
#include "tests/sim/fixture.h"

namespace tilebound::sim {
namespace {

INSTANTIATE_TEST_SUITE_P(Waves, Simulator, testing::Values(32, 64));

TEST_P(Simulator, ReversesThroughSharedMemory) {
  store(Space::Shared, thread, {thread});
  barrier();
  store(Space::Global, thread, {load(Space::Shared, flipped(threads - 1))});
  EXPECT_EQ(run(), "");
  for (int k = 0; k < threads; ++k) EXPECT_EQ(y[k], threads - 1 - k);
}

TEST_P(Simulator, ThreadsLeaveALoopApartAndMeetAfterIt) {
  const Register trips = add({.code = Code::Copy, .operands = {constant(0)}});
  const size_t first = kernel.body.size();
  const Register done = compute(OpKind::Equal, {trips, thread}, DType::Bool);
  kernel.body.push_back({.code = Code::Break});
  enclose_last(done);
  const Register next = compute(OpKind::Add, {trips, constant(1)});
  kernel.body.push_back({.code = Code::Copy, .results = {trips}, .operands = {next}});
  enclose(first, {.code = Code::Loop});
  store(Space::Global, thread,
        {add({.code = Code::ShuffleXor, .operands = {trips}, .immediate = 1})});
  EXPECT_EQ(run(), "");
  for (int k = 0; k < threads; ++k) EXPECT_EQ(y[k], k ^ 1);
}

TEST_P(Simulator, CoversAGridInParts) {
  recipe.counts[0] = {{gpu::Slot::Kind::Constant, 8}};
  const Register block = compute(OpKind::Cast, {add({.code = Code::BlockId}, DType::I64)});
  add({.code = Code::Atomic, .operands = {address(Space::Global, block), constant(1)}});
  EXPECT_EQ(run(), "");
  for (int k = 0; k < 9; ++k) EXPECT_EQ(y[k], k < 8 ? threads : 0);
}

TEST_P(Simulator, RecordsTheFirstFault) {
  kernel.messages = {{.site = 5}};
  const Register wide = compute(OpKind::Cast, {thread}, DType::I64);
  const Register late = compute(OpKind::Not, {below(thread, 7)}, DType::Bool);
  const Register coordinate = constant(-2, DType::I64);
  kernel.body.push_back(
      {.code = Code::Fault, .operands = {coordinate, wide}, .when = late, .immediate = 1});
  EXPECT_EQ(run(), "");
  const sdk::Fault fault = device.collect_fault();
  EXPECT_EQ(std::tuple(fault.program_id, fault.site, fault.coordinates[0], fault.values[0]),
            std::tuple(9U, 5U, -2, 7));
}

TEST_P(Simulator, FindsAStorePastTheEnd) {
  store(Space::Global, thread, {thread});
  EXPECT_THAT(run(20), HasSubstr("stray access: thread 20's store reaches offset 20 of `y`"));
  EXPECT_EQ(y[20], 0);
}

TEST_P(Simulator, FindsALoadBetweenElements) {
  load(Space::Global, thread);
  EXPECT_THAT(run(threads, 2), HasSubstr("stray access: thread 1's load"));
}

TEST_P(Simulator, FindsAStoreToAnInput) {
  declared.kind = ir::Tensor::Kind::In;
  store(Space::Global, thread, {thread});
  EXPECT_THAT(run(), HasSubstr("writes the input `y`"));
}

TEST_P(Simulator, FindsAStorePastSharedMemory) {
  store(Space::Shared, compute(OpKind::Add, {thread, constant(1)}), {thread});
  EXPECT_THAT(run(), HasSubstr(fmt::format("reaches shared byte {0} of {0}", 4 * threads)));
}

TEST_P(Simulator, FindsFalseAlignment) {
  store(Space::Global, thread, {thread, thread});
  EXPECT_THAT(run(), HasSubstr("false alignment: thread 1's store of 8 bytes"));
}

TEST_P(Simulator, FindsAnUninitialisedRead) {
  load(Space::Shared, thread);
  EXPECT_THAT(run(), HasSubstr("uninitialised read"));
}

TEST_P(Simulator, FindsAMissingBarrierWithinAWave) {
  store(Space::Shared, thread, {thread});
  load(Space::Shared, flipped(1));
  EXPECT_THAT(run(), HasSubstr("thread 0's load of shared byte 4 is not ordered with thread 1's"));
}

TEST_P(Simulator, AWaveBarrierOrdersItsOwnWave) {
  store(Space::Shared, thread, {thread});
  barrier(gpu::Scope::Wave);
  load(Space::Shared, flipped(1));
  EXPECT_EQ(run(), "");
}

TEST_P(Simulator, AWaveBarrierOrdersNoOtherWave) {
  store(Space::Global, thread, {thread});
  barrier(gpu::Scope::Wave);
  load(Space::Global, flipped(wave));
  EXPECT_THAT(run(), HasSubstr("missing barrier"));
}

TEST_P(Simulator, FindsABufferReusedTooSoon) {
  store(Space::Shared, thread, {thread});
  barrier();
  store(Space::Shared, thread, {load(Space::Shared, flipped(wave))});
  EXPECT_THAT(run(), HasSubstr("missing barrier"));
}

TEST_P(Simulator, FindsADivergentBarrier) {
  const Register few = below(thread, 4);
  barrier();
  enclose_last(few);
  EXPECT_THAT(run(), HasSubstr("only the threads 0xf of wave 0 reach a barrier"));
}

TEST_P(Simulator, FindsADivergentShuffle) {
  const Register few = below(thread, 4);
  add({.code = Code::ShuffleXor, .operands = {thread}, .immediate = 1});
  enclose_last(few);
  EXPECT_THAT(run(), HasSubstr("reach a shuffle"));
}

TEST_P(Simulator, FindsAShuffleFromOutsideTheWave) {
  add({.code = Code::Shuffle, .operands = {thread, thread}});
  EXPECT_THAT(run(), HasSubstr("stray shuffle"));
}

TEST_P(Simulator, FindsDeadlock) {
  const Register first_wave = below(thread, wave);
  barrier();
  enclose_last(first_wave);
  EXPECT_THAT(run(), AllOf(HasSubstr("deadlock"), HasSubstr("wave 0 waits at a barrier"),
                           HasSubstr("wave 1 has ended")));
}

}  // namespace
}  // namespace tilebound::sim
