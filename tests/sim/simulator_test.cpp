// Thread IR with planted faults, each of which the simulator must report.
#include "backends/sim/simulator.h"

#include <gmock/gmock.h>



namespace tilebound::sim {
namespace {

using gpu::Code;
using gpu::Instruction;
using gpu::Register;
using gpu::Space;
using ir::DType;
using ir::OpKind;
using testing::AllOf;
using testing::HasSubstr;

class Device final : public sdk::HostDevice {
  std::unique_ptr<sdk::Executable> load(std::string_view, uint64_t) override { return {}; }
};

/// Two waves, over `y: InOut[i32, 1]` with an element and a shared word for each thread.
class Simulator : public testing::TestWithParam<int> {
 protected:
  Register add(Instruction instruction, DType dtype = DType::I32) {
    instruction.results = {Register{static_cast<uint32_t>(kernel.dtypes.size())}};
    kernel.dtypes.push_back(dtype);
    kernel.body.push_back(instruction);
    return instruction.results[0];
  }
  Register constant(int64_t value, DType dtype = DType::I32) {
    return add({.code = Code::Constant, .immediate = value}, dtype);
  }
  Register compute(OpKind kind, std::vector<Register> operands, DType dtype = DType::I32) {
    return add({.code = Code::Compute, .operands = std::move(operands), .operation = kind}, dtype);
  }
  Register below(Register value, int limit) {
    return compute(OpKind::Less, {value, constant(limit)}, DType::Bool);
  }
  Register flipped(int bits) { return compute(OpKind::Xor, {thread, constant(bits)}); }
  Register address(Space space, Register element) {
    const Register bytes = compute(OpKind::Mul, {element, constant(4)});
    if (space == Space::Shared) return bytes;
    const Register base = add({.code = Code::Parameter}, DType::I64);
    return compute(OpKind::Add, {base, compute(OpKind::Cast, {bytes}, DType::I64)}, DType::I64);
  }
  Register load(Space space, Register element) {
    return add({.code = Code::Load, .operands = {address(space, element)}, .space = space});
  }
  void store(Space space, Register element, std::vector<Register> values) {
    values.insert(values.begin(), address(space, element));
    kernel.body.push_back({.code = Code::Store, .operands = values, .space = space});
  }
  void barrier(gpu::Scope scope = gpu::Scope::Block) {
    kernel.body.push_back({.code = Code::Barrier, .scope = scope});
  }
  /// Moves the instructions from `first` on into a new one.
  void enclose(size_t first, Instruction outer) {
    outer.body.assign(kernel.body.begin() + first, kernel.body.end());
    kernel.body.resize(first);
    kernel.body.push_back(outer);
  }
  void enclose_last(Register condition) {
    enclose(kernel.body.size() - 1, {.code = Code::If, .operands = {condition}});
  }

  /// The error's message, or nothing.
  std::string run(int64_t length = 0, int64_t stride = 1) {
    const std::vector<sdk::TensorMemory> tensors = {
        {declared, reinterpret_cast<uintptr_t>(y.data()), {length ? length : threads}, {stride}}};
    try {
      simulate(kernel, recipe, wave, {{}, tensors, device, 9});
    } catch (const Error& error) {
      return error.render("", "");
    }
    return "";
  }

  int wave = GetParam();
  int threads = 2 * wave;
  gpu::Kernel kernel;
  gpu::Recipe recipe{.threads = threads,
                     .shared_bytes = 4 * threads,
                     .slots = {{gpu::Slot::Kind::Address, 0}},
                     .max_grid = {3, 1, 1}};
  Register thread = add({.code = Code::ThreadId});
  ir::Tensor declared{"y", DType::I32, ir::Tensor::Kind::InOut};
  alignas(16) std::array<int32_t, 256> y = {};
  Device device;
};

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
  EXPECT_THAT(run(), AllOf(HasSubstr("deadlock"), HasSubstr("wave 0 waits at a barrier"), HasSubstr("wave 1 has ended")));
}

}  // namespace
}  // namespace tilebound::sim
