// The `hip` plugin as a user reaches it, with real code objects and a stand-in runtime.
#include <gmock/gmock.h>

#include <cstring>
#include <optional>
#include <tilebound.hpp>

#include "plugins/abi/tilebound_plugin.h"
#include "tests/hip_host/stand_in_hip.h"
#include "tests/host/scratch_folder.h"

namespace tilebound {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;

constexpr const char* kSource = R"(
@kernel
def fill(y: Out[f32, 1], value: f32):
    for i in grid(range(0, y.shape[0], 1024), threads=1024):
        y[i:i+1024] = value

@kernel
def checked(y: InOut[f32, 1]):
    for i in grid(y.shape[0]):
        check(y[i] > 0)
        y[i] = 1

@kernel
def shown(y: In[f32, 1]):
    for i in grid(y.shape[0]):
        print("seen", y[i])

@kernel
def reversed(y: InOut[f32, 1]):
    n = y.shape[0]
    copy = scratch((n,), f32)
    for i in grid(n):
        copy[i] = y[i]
    for i in grid(n):
        y[i] = copy[n - 1 - i]

@kernel
def product(y: InOut[f16, 2]):
    for i in grid(range(0, y.shape[0], 64)):
        t = pad(y[i:i+64, 0:64], 0)
        y[i:i+64, 0:64] = t @ t
)";

std::string refusal_of(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const tb::Error& error) {
    return error.what();
  }
  return "accepted";
}

class HipHost : public testing::Test {
 protected:
  void SetUp() override { start(STAND_IN_HIP); }

  /// Whatever a test did, closing gives everything back and leaves the thread as it was.
  void TearDown() override {
    EXPECT_FALSE(std::exchange(state.is_capturing, false) && state.has_spoiled_capture);
    runtime.reset();
    EXPECT_THAT(state.resources, IsEmpty());
    EXPECT_EQ(state.current_device, callers_device);
    EXPECT_EQ(state.last_error, 0);
    EXPECT_FALSE(state.is_relaxed);
  }

  void start(const std::string& library) {
    unsetenv("TILEBOUND_CACHE_DIR");
    const std::string toml = "cache.dir = 'cache'\nbackend.hip.runtime = '" + library + "'\n";
    runtime.emplace(folder.write("a.toml", toml),
                    [this](tb_log_level, const char* text) { log.emplace_back(text); });
  }
  tb::Kernel kernel(const std::string& name) const {
    return runtime->compile("test.tb", kSource).kernel(name);
  }
  tb::Tensor on_device(int device, int64_t length) {
    return {address, TB_F32, {length}, {}, {TB_MEMORY_HIP, device}};
  }
  /// The argument that lies so far before the last one of the last launch.
  template <typename T>
  T* argument_from_end(size_t back) const {
    return reinterpret_cast<T*>(state.launches.back().arguments.rbegin()[back]);
  }

  StandIn& state = stand_in() = {};
  int callers_device = 0;
  int stream = 0;
  void* address = reinterpret_cast<void*>(0x7000'0000'0000);
  ScratchFolder folder;
  std::vector<std::string> log;
  std::optional<tb::Runtime> runtime;
};

TEST_F(HipHost, ListsDevicesWithTheirFeatures) {
  EXPECT_STREQ(runtime->device("hip:0").info().arch, "gfx942:sramecc+:xnack-");
  EXPECT_STREQ(runtime->device("hip:1").info().arch, "gfx1100");
  EXPECT_THAT(runtime->report_devices(), HasSubstr("Stand-in"));
  EXPECT_THAT(state.resources, IsEmpty());
}

TEST_F(HipHost, WithNoDeviceOrNoRuntimeItSaysWhyAndStillCompiles) {
  state.targets.clear();
  EXPECT_THAT(runtime->report_devices(), HasSubstr("hipErrorNoDevice"));
  start(folder.write("text.so", "no library"));
  EXPECT_THAT(runtime->report_devices(), HasSubstr("the HIP runtime did not load: "));
  start("./no-hip.so");
  EXPECT_THAT(runtime->report_devices(), HasSubstr("the HIP runtime was not found"));
  const tb::Plan plan = kernel("fill").explain(tb::args(on_device(0, 5), 1.5), "hip:gfx90a");
  EXPECT_THAT(plan.emit("asm"), HasSubstr("s_endpgm"));
}

TEST_F(HipHost, ARepeatedLaunchIsOneQueryAndOneLaunch) {
  const tb::Launch launch = kernel("fill").record(tb::args(on_device(0, 5000), 1.5));
  launch(&stream);
  state.calls.clear();
  launch(&stream);
  EXPECT_THAT(state.calls, ElementsAre("hipGetDevice", "hipModuleLaunchKernel"));
  const StandIn::Launch& seen = state.launches.back();
  EXPECT_THAT(seen.grid, ElementsAre(5, 1, 1));
  EXPECT_EQ(seen.threads, 1024);
  EXPECT_EQ(seen.stream, &stream);
  const uint64_t value_bits = 0x3FC00000;
  EXPECT_THAT(seen.arguments,
              ElementsAre(reinterpret_cast<uint64_t>(address), 5000, value_bits, 0, 0, 0));
}

TEST_F(HipHost, EachDeviceGetsItsOwnCodeAndTheCallersStaysCurrent) {
  callers_device = state.current_device = 1;
  for (const int device : {0, 1}) {
    kernel("product")(tb::Tensor(address, TB_F16, {100, 64}, {}, {TB_MEMORY_HIP, device}));
    EXPECT_EQ(state.launches.back().device, device);
    EXPECT_EQ(state.current_device, 1);
  }
  EXPECT_THAT(state.loaded_targets, ElementsAre("gfx942:sramecc+:xnack-", "gfx1100"));
}

TEST_F(HipHost, SplitsAGridOfMoreThan32BitsOfThreads) {
  kernel("fill")(on_device(0, 0), 1.5);
  EXPECT_THAT(state.launches, IsEmpty());
  kernel("fill")(on_device(0, int64_t{1} << 32), 1.5);
  ASSERT_EQ(state.launches.size(), 2);
  EXPECT_THAT(state.launches[0].grid, ElementsAre((1 << 22) - 1, 1, 1));
  EXPECT_THAT(state.launches[1].grid, ElementsAre(1, 1, 1));
  EXPECT_EQ(state.launches[1].arguments.rbegin()[2], (1 << 22) - 1);
}

TEST_F(HipHost, SaysWhenTheRuntimeRefusesTheCode) {
  runtime->devices();
  state.targets[0] = "gfx942:sramecc+:xnack+";
  EXPECT_THAT(refusal_of([&] { kernel("fill")(on_device(0, 5), 1.5); }),
              AllOf(HasSubstr("[target]: the runtime, of HIP 6.3, did not load code for gfx942"),
                    HasSubstr("hipErrorNoBinaryForGpu")));
}

TEST_F(HipHost, AFaultIsReportedOnceAndBlocksThenRunAgain) {
  const tb::Kernel checked = kernel("checked");
  checked(on_device(0, 9));
  uint32_t& claim = *argument_from_end<uint32_t>(1);
  EXPECT_EQ(std::exchange(claim, 1), 0);
  *argument_from_end<tb_plugin_fault>(2) = {state.launches.back().arguments.back(), 1, {7}};
  EXPECT_THAT(refusal_of([&] { runtime->synchronize(); }),
              AllOf(HasSubstr("[fault]"), HasSubstr("block i=7")));
  EXPECT_EQ(claim, 0);
  EXPECT_EQ(refusal_of([&] { checked(on_device(0, 9)); }), "accepted");
}

/// Puts a line with no values in the print buffer: its length, 0, and the text with its own.
void print_on_device(const StandIn::Launch& launch, uint64_t claimed = 4) {
  std::array<uint64_t, 6> words = {claimed, 4, 0, 5};
  std::memcpy(&words[4], "hello", 5);
  std::memcpy(reinterpret_cast<void*>(launch.arguments.back()), words.data(), sizeof words);
}

TEST_F(HipHost, PrintsEachLineOnceAndWarnsOfLostOnes) {
  const tb::Kernel shown = kernel("shown");
  testing::internal::CaptureStdout();
  state.on_launch = [](const StandIn::Launch& launch) { print_on_device(launch); };
  shown(on_device(0, 1));
  state.on_launch = {};
  shown(on_device(0, 1));
  runtime->synchronize();
  EXPECT_THAT(log, Not(Contains(HasSubstr("lost"))));
  state.on_launch = [](const StandIn::Launch& launch) { print_on_device(launch, 1ULL << 40); };
  shown(on_device(0, 1));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "hello\nhello\n");
  EXPECT_THAT(log, Contains(HasSubstr("`print` lost lines")));
}

TEST_F(HipHost, ACapturedLaunchPrintsAtTheNextWait) {
  state.is_capturing = true;
  kernel("shown").launch(tb::args(on_device(0, 1)), &stream);
  EXPECT_FALSE(state.has_spoiled_capture);
  state.is_capturing = false;
  print_on_device(state.launches.back());
  testing::internal::CaptureStdout();
  runtime->synchronize();
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "hello\n");
}

TEST_F(HipHost, ScratchIsOrderedOnTheStreamEvenUnderCapture) {
  state.is_capturing = true;
  kernel("reversed").launch(tb::args(on_device(1, 1000)), &stream);
  EXPECT_EQ(state.launches.size(), 2);
  EXPECT_THAT(state.calls, IsSupersetOf({"hipMallocFromPoolAsync", "hipFreeAsync"}));
}

TEST_F(HipHost, RunningOutOfMemoryIsALimit) {
  EXPECT_THAT(refusal_of([&] { runtime->device("hip:1").allocate(1 << 27); }),
              HasSubstr("[limit]: the device has no room for 134217728 more bytes"));
  EXPECT_THAT(refusal_of([&] { kernel("reversed")(on_device(0, 1 << 27)); }), HasSubstr("[limit]"));
}

TEST_F(HipHost, CopiesAndTimes) {
  const tb::Buffer buffer = runtime->device("hip:1").allocate(4);
  EXPECT_EQ(state.resources.at(buffer.data()), 1);
  std::string back = "----";
  buffer.write("abcd", 4);
  buffer.read(back.data(), 4);
  EXPECT_EQ(back, "abcd");
  address = buffer.data();
  EXPECT_THAT(kernel("fill").measure(tb::args(on_device(1, 1), 1.5)), HasSubstr("0.25"));
}

}  // namespace
}  // namespace tilebound
