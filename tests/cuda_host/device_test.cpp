#include "backends/cuda/device.h"

#include <gmock/gmock.h>

#include "tests/cuda_host/stand_in_driver.h"

namespace tilebound::cuda {
namespace {

using gpu::Slot;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

template <typename Action>
std::string refusal_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.render("", "");
  }
  return "";
}

class CudaDevice : public testing::Test {
 protected:
  /// Whatever a test did, closing gives everything back and leaves the caller's context current.
  void TearDown() override {
    state.is_capturing = false;
    device.reset();
    EXPECT_THAT(state.resources, IsEmpty());
    EXPECT_EQ(state.retained, 0);
    EXPECT_EQ(state.contexts, callers_contexts);
    EXPECT_FALSE(state.is_relaxed);
  }

  void make_current(void* context) { callers_contexts = state.contexts = {context}; }
  std::unique_ptr<sdk::Executable> load() { return device->load(write_artifact(artifact), 77); }
  void launch(const sdk::Executable& executable, uint64_t blocks) {
    const std::array<uint64_t, 2> slots = {0x1000, blocks};
    executable.launch({.stream = &stream, .slots = slots.data(), .slot_count = slots.size()});
  }
  /// As the last launch's kernel would. Returns the claim.
  uint32_t& fault_on_device() {
    const std::vector<uint64_t>& parameters = state.launches.back().parameters;
    *reinterpret_cast<sdk::Fault*>(parameters.at(5)) = {parameters.at(7), 3};
    return *reinterpret_cast<uint32_t*>(parameters.at(6)) = 1;
  }

  StandIn& state = stand_in() = {};
  std::vector<void*> callers_contexts;
  int stream = 0;
  Driver driver{STAND_IN_DRIVER};
  std::optional<Device> device{std::in_place, driver, 0};
  Artifact artifact{90,
                    {"cubin", "ptx"},
                    {1,
                     1,
                     {{"k",
                       {.threads = 128,
                        .slots = {{Slot::Kind::Argument, 0}, {Slot::Kind::Address, 0}},
                        .counts = {{{{Slot::Kind::Argument, 0}}}},
                        .max_grid = {100, 1, 1}}}}}};
  gpu::Recipe& recipe = artifact.plan.entries[0].recipe;
};

TEST_F(CudaDevice, ARepeatedLaunchIsOneQueryAndOneLaunch) {
  make_current(&state);
  const auto executable = load();
  state.calls.clear();
  launch(*executable, 5);
  EXPECT_THAT(state.calls, ElementsAre("cuCtxGetCurrent", "cuLaunchKernel"));
  const StandIn::Launch& seen = state.launches.at(0);
  EXPECT_THAT(seen.grid, ElementsAre(5, 1, 1));
  EXPECT_EQ(seen.threads, 128);
  EXPECT_EQ(seen.stream, &stream);
  EXPECT_THAT(seen.parameters, ElementsAre(5, 0x1000, 0, 0, 0));
}

TEST_F(CudaDevice, LaunchesFromAnotherContext) {
  make_current(&stream);
  launch(*load(), 5);
  EXPECT_EQ(state.launches.size(), 1);
}

TEST_F(CudaDevice, SplitsALargeGridAndSkipsAnEmptyOne) {
  launch(*load(), 0);
  launch(*load(), 130);
  ASSERT_EQ(state.launches.size(), 2);
  EXPECT_THAT(state.launches[1].grid, ElementsAre(30, 1, 1));
  EXPECT_THAT(state.launches[1].parameters, ElementsAre(130, 0x1000, 100, 0, 0));
}

TEST_F(CudaDevice, FillsTheDeviceWithAPersistentKernel) {
  recipe.is_persistent = true;
  launch(*load(), 1000);
  launch(*load(), 3);
  EXPECT_THAT(state.launches.at(0).grid, ElementsAre(14, 1, 1));
  EXPECT_THAT(state.launches.at(1).grid, ElementsAre(3, 1, 1));
}

TEST_F(CudaDevice, RoundsTheBlocksUpToWholeClusters) {
  recipe.is_persistent = true;
  recipe.cluster = 4;
  for (const uint64_t blocks : {1000, 8, 5}) launch(*load(), blocks);
  std::vector<std::array<unsigned, 2>> seen;
  for (const StandIn::Launch& each : state.launches) seen.push_back({each.grid[0], each.cluster});
  EXPECT_THAT(seen, ElementsAre(ElementsAre(12, 4), ElementsAre(8, 4), ElementsAre(8, 4)));
}

TEST_F(CudaDevice, RefusesAClusterThatTheDeviceCannotRun) {
  recipe.is_persistent = true;
  recipe.cluster = 8;
  EXPECT_THAT(refusal_of([&] { load(); }),
              HasSubstr("[limit]: the device cannot run a cluster of 8"));
}

TEST_F(CudaDevice, OnlyAKernelThatFollowsOneOfItsOwnLaunchStartsEarly) {
  artifact.plan.entries.resize(3, gpu::LaunchPlan::Entry(artifact.plan.entries[0]));
  artifact.plan.entries[0].recipe.counts[1] = {{.value = 0}};
  launch(*load(), 5);
  artifact.arch = 80;
  launch(*load(), 5);
  std::vector<bool> seen;
  for (const StandIn::Launch& each : state.launches) seen.push_back(each.starts_early);
  EXPECT_THAT(seen, ElementsAre(false, true, false, false));
}

TEST_F(CudaDevice, AnOlderKernelWithClustersDoesNotStartEarly) {
  recipe.threads = 384;
  recipe.is_persistent = true;
  recipe.cluster = 2;
  std::string bytes = write_artifact(artifact);
  for (const char version : {4, 3}) {
    bytes[7] = version;
    launch(*device->load(bytes, 77), 5);
    EXPECT_EQ(state.launches.back().starts_early, version == 4);
  }
}

TEST_F(CudaDevice, EncodesTheTensorMapsThatTheEngineCanFollow) {
  const auto with_stride = [](int64_t stride) {
    const Slot rows{Slot::Kind::Argument, 0};
    return gpu::TensorMap{
        0, 2, {{{.value = 70}, {.value = 1}, 64}, {rows, {.value = stride}, 8, 2}}};
  };
  recipe.tensor_maps = {with_stride(71), with_stride(72)};
  state.parameter_words = {1, 4, 1, 1, 1, 1, 1, 1};
  launch(*load(), 5);
  const std::vector<uint64_t> expected = {0, 0x1000, 5, 144, 2016, 5, 0x1000, 0, 0, 0, 0b10};
  EXPECT_EQ(state.launches.at(0).parameters, expected);
}

TEST_F(CudaDevice, AnOlderTensorMapHasNoSteps) {
  constexpr uint8_t kWithoutSteps = 3;
  recipe.tensor_maps = {{0, 2, {{{.value = 70}, {.value = 1}, 64}, {{}, {.value = 72}, 8}}}};
  gpu::Archive old("TBCUDA", kWithoutSteps);
  old.number(artifact.arch);
  old.text(artifact.code.cubin);
  old.text(artifact.code.ptx);
  old.plan(artifact.plan);
  const std::string bytes = old.finish();
  EXPECT_LT(bytes.size(), write_artifact(artifact).size());
  EXPECT_EQ(read_artifact(bytes).plan.entries.at(0).recipe, recipe);
}

TEST_F(CudaDevice, LoadsEachCodeOnceAndKeepsItForGraphs) {
  load();
  load();
  EXPECT_THAT(state.images, ElementsAre("cubin"));
  EXPECT_THAT(state.calls, Not(Contains("cuModuleUnload")));
}

TEST_F(CudaDevice, LoadsPtxOfAnEarlierGeneration) {
  artifact.arch = 86;
  load();
  EXPECT_THAT(state.images, ElementsAre("ptx"));
}

TEST_F(CudaDevice, SaysWhenTheDriverIsTooOld) {
  artifact.code.cubin = "too new";
  EXPECT_THAT(refusal_of([&] { load(); }),
              HasSubstr("[target]: the driver, of CUDA 12.4, did not"));
}

TEST_F(CudaDevice, AsksForLargeSharedMemory) {
  recipe.shared_bytes = 200'000;
  launch(*load(), 1);
  EXPECT_EQ(state.launches.at(0).shared_bytes, 200'000);
  ++recipe.shared_bytes;
  EXPECT_THAT(refusal_of([&] { load(); }), HasSubstr("[limit]: a block needs 200001 bytes"));
}

TEST_F(CudaDevice, RefusesTooManyParameters) {
  recipe.slots.resize(507, recipe.slots[0]);
  EXPECT_THAT(refusal_of([&] { load(); }), HasSubstr("[limit]: a block loop reads 507 values"));
}

TEST_F(CudaDevice, RefusesADamagedArtifact) {
  const std::string bytes = write_artifact(artifact);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT(refusal_of([&] { device->load(bytes.substr(0, size), 1); }), HasSubstr("damaged"));
  }
}

TEST_F(CudaDevice, PollingWithNoFaultCallsNothing) {
  state.calls.clear();
  EXPECT_EQ(*device->fault_flag(), 0);
  EXPECT_EQ(device->collect_fault().site, 0);
  EXPECT_THAT(state.calls, IsEmpty());
}

TEST_F(CudaDevice, CollectingAFaultLetsBlocksRunAgain) {
  recipe.uses_faults = true;
  state.parameter_words.resize(8, 1);
  launch(*load(), 1);
  const uint32_t& claim = fault_on_device();
  EXPECT_NE(*device->fault_flag(), 0);
  EXPECT_EQ(device->collect_fault().program_id, 77);
  EXPECT_EQ(*device->fault_flag(), 0);
  EXPECT_EQ(claim, 0);
}

TEST_F(CudaDevice, AFaultStaysWhileItsLaunchCannotBeAwaited) {
  recipe.uses_faults = true;
  state.parameter_words.resize(8, 1);
  launch(*load(), 1);
  const uint32_t& claim = fault_on_device();
  state.is_capturing = true;
  EXPECT_EQ(device->collect_fault().site, 3);
  EXPECT_EQ(claim, 1);
  EXPECT_NE(*device->fault_flag(), 0);
}

TEST_F(CudaDevice, OpensLoadsAndLaunchesUnderCapture) {
  device.reset();
  state.is_capturing = true;
  device.emplace(driver, 0);
  EXPECT_TRUE(device->is_capturing(&stream));
  auto* scratch = static_cast<char*>(device->acquire_temporary(&stream, 8));
  device->zero(&stream, scratch, 8);
  EXPECT_EQ(scratch[7], 0);
  launch(*load(), 1);
  device->release_temporary(&stream, scratch);
  EXPECT_EQ(state.launches.size(), 1);
}

TEST_F(CudaDevice, OpeningStartsThePoolBeforeItIsToldToKeepMemory) {
  const auto first = std::ranges::find(state.calls, "cuMemAllocFromPoolAsync");
  EXPECT_THAT(std::vector(first, std::ranges::find(first, state.calls.end(), "cuCtxPopCurrent_v2")),
              ElementsAre("cuMemAllocFromPoolAsync", "cuMemFreeAsync", "cuStreamSynchronize",
                          "cuMemPoolSetAttribute", "cuThreadExchangeStreamCaptureMode"));
}

TEST_F(CudaDevice, RunningOutOfMemoryIsALimit) {
  EXPECT_THAT(refusal_of([&] { device->allocate(1 << 21); }),
              HasSubstr("[limit]: the device has no room for 2097152 more bytes"));
  EXPECT_THAT(refusal_of([&] { device->acquire_temporary(&stream, 1 << 21); }),
              HasSubstr("[limit]"));
  device.reset();
  state.memory_left = 1;
  EXPECT_THAT(refusal_of([&] { device.emplace(driver, 0); }), HasSubstr("[limit]"));
}

TEST_F(CudaDevice, CopiesAndTimes) {
  void* memory = device->allocate(3);
  std::string back = "---";
  device->copy(&stream, memory, "abc", 3);
  EXPECT_EQ(device->time(&stream, [&] { device->copy(&stream, back.data(), memory, 3); }), 0.25);
  EXPECT_EQ(back, "abc");
  device->free(memory);
}

TEST_F(CudaDevice, ClosesAfterTheDriverHasShutDown) {
  state.has_shut_down = true;
  device.reset();
  EXPECT_THAT(state.calls, Contains("cuDevicePrimaryCtxRelease_v2"));
  for (void* resource : state.resources) std::free(resource);
  state = {};
}

TEST(CudaLibraries, AMissingOneGivesItsReason) {
  EXPECT_THAT(refusal_of([] { Driver("./no-driver.so"); }),
              AllOf(HasSubstr("[target]: the CUDA driver was not found"), HasSubstr("no-driver")));
  EXPECT_THAT(refusal_of([] { Nvrtc(STAND_IN_DRIVER); }), HasSubstr("has no `nvrtcVersion`"));
}

TEST(CudaLibraries, NvrtcGivesBothFormsOfCodeOrItsLog) {
  std::optional<Nvrtc> nvrtc;
  if (const std::string reason = refusal_of([&] { nvrtc.emplace(""); }); !nvrtc) {
    GTEST_SKIP() << reason;
  }
  EXPECT_THAT(nvrtc->archs(), Contains("sm_90"));
  const Code code = nvrtc->compile(R"(extern "C" __global__ void k() { printf("1"); })", "sm_90a");
  EXPECT_TRUE(code.cubin.starts_with("\177ELF"));
  EXPECT_THAT(code.ptx, HasSubstr(".target sm_90a"));
  EXPECT_THAT(refusal_of([&] { nvrtc->compile("no_such_type x;", "sm_80"); }),
              HasSubstr("no_such_type"));
}

}  // namespace
}  // namespace tilebound::cuda
