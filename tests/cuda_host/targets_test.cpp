// Which code a launch gets, through the C interface, the real plugin and the real NVRTC.
#include <gmock/gmock.h>

#include <tilebound.hpp>

#include "tests/cuda_host/stand_in_driver.h"
#include "tests/host/scratch_folder.h"

namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kSource = R"(
@kernel
def fill(y: Out[f32, 1]):
    for i in grid(y.shape[0]):
        y[i] = 1.0
)";
constexpr int kNewerThanNvrtc = 99000;
constexpr int kOlderThanNvrtc = 11080;

class Targets : public testing::Test {
 protected:
  void SetUp() override {
    start({90}, kNewerThanNvrtc);
    if (runtime_->report_devices().find("NVRTC was not found") != std::string::npos) {
      GTEST_SKIP() << "NVRTC was not found";
    }
  }

  void start(const std::vector<int>& archs, int driver_version, const std::string& target = "") {
    runtime_.reset();
    state = {.archs = archs, .version = driver_version};
    setenv("TILEBOUND_CACHE_DIR", (folder_.path() / std::to_string(++starts_)).c_str(), 1);
    const std::string toml =
        "[backend.cuda]\ndriver = '" STAND_IN_DRIVER "'\ntarget = '" + target + "'";
    runtime_.emplace(folder_.write("a.toml", toml),
                     [this](tb_log_level level, const std::string& text) {
                       if (level == TB_LOG_WARNING) warnings.push_back(text);
                       if (text.starts_with("compiling for "))
                         compiled.push_back(text.substr(text.find(':') + 1));
                     });
  }

  /// Makes ready a launch on a tensor of that device.
  void record_on(int32_t ordinal) {
    const tb::Tensor y(reinterpret_cast<void*>(0x1000), TB_F32, {8}, {}, {TB_MEMORY_CUDA, ordinal});
    runtime_->compile("k.tb", kSource).kernel("fill").record(tb::args(y));
  }

  StandIn& state = stand_in();
  std::vector<std::string> warnings;
  std::vector<std::string> compiled;

 private:
  tilebound::ScratchFolder folder_;
  std::optional<tb::Runtime> runtime_;
  int starts_ = 0;
};

TEST_F(Targets, EachDeviceGetsMachineCodeOfItsOwn) {
  start({90, 86}, kOlderThanNvrtc);
  record_on(1);
  record_on(0);
  EXPECT_THAT(compiled, ElementsAre("sm_86", "sm_90a"));
  EXPECT_THAT(state.images, ElementsAre(StartsWith("\177ELF"), StartsWith("\177ELF")));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Targets, AConfiguredTargetIsResolvedForEachDevice) {
  start({90, 75}, kNewerThanNvrtc, "sm_80");
  record_on(0);
  record_on(1);
  EXPECT_THAT(compiled, ElementsAre("sm_80", "sm_75"));
  EXPECT_THAT(state.images, ElementsAre(HasSubstr(".target sm_80"), StartsWith("\177ELF")));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("on a `sm_75` device")));
}

TEST_F(Targets, AnOldDriverIsNotGivenPtx) {
  start({90}, kOlderThanNvrtc, "sm_80");
  record_on(0);
  EXPECT_THAT(compiled, ElementsAre("sm_90"));
  EXPECT_THAT(state.images, ElementsAre(StartsWith("\177ELF")));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("the driver, of version 11.8")));
}

TEST_F(Targets, ADeviceThatNvrtcDoesNotKnowGetsPtxIfItsDriverCanTakeIt) {
  start({900}, kNewerThanNvrtc);
  record_on(0);
  EXPECT_THAT(state.images, ElementsAre(HasSubstr(".target " + compiled.at(0) + "\n")));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("as PTX")));

  start({900}, kOlderThanNvrtc);
  EXPECT_THAT([&] { record_on(0); },
              testing::ThrowsMessage<tb::Error>(
                  AllOf(HasSubstr("error[target]"), HasSubstr("sm_900"), HasSubstr("11.8"))));
}

}  // namespace
