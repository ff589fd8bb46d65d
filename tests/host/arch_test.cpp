#include "runtime/host/arch.h"

#include "tests/host/fixtures.h"

namespace tilebound::host {
namespace {

class Arch : public testing::Test {
 protected:
  std::string resolve(const char* wanted, const std::vector<std::string>& supported,
                      const char* device = "") {
    return resolve_arch(wanted, {supported}, {device}, log);
  }

  Heard heard;
  Log log{heard.sink()};
};

TEST_F(Arch, TakesTheExactOneThenTheLowestAboveThenTheHighest) {
  const std::vector<std::string> supported = {"sm_100", "sm_75", "sm_86"};
  EXPECT_EQ(resolve("sm_86", supported), "sm_86");
  EXPECT_EQ(resolve("sm_76", supported), "sm_86");
  EXPECT_EQ(resolve("sm_87", supported), "sm_100");
  EXPECT_EQ(resolve("sm_110", supported), "sm_100");
}

TEST_F(Arch, DropsWhatTheDeviceCannotRun) {
  EXPECT_EQ(resolve("sm_87", {"sm_75", "sm_86", "sm_100"}, "sm_90"), "sm_86");
  EXPECT_EQ(resolve("sm_100", {"sm_80", "sm_90a"}, "sm_100"), "sm_80");
  const Error error = error_of([&] { resolve("sm_80", {"sm_80", "sm_90"}, "sm_70"); });
  EXPECT_EQ(error.code, ErrorCode::Target);
  EXPECT_THAT(error.message, AllOf(HasSubstr("sm_70"), HasSubstr("sm_90")));
}

TEST_F(Arch, ASuffixHoldsOnlyOnItsBase) {
  EXPECT_EQ(resolve("sm_100a", {"sm_90", "sm_100"}), "sm_100a");
  EXPECT_EQ(resolve("sm_100a", {"sm_90", "sm_100", "sm_120"}, "sm_120"), "sm_100");
  EXPECT_EQ(resolve("sm_100a", {"sm_90", "sm_120"}), "sm_120");
  EXPECT_EQ(resolve("sm_90f", {"sm_90"}), "sm_90");
}

TEST_F(Arch, ADevicePrefersItsSuffixedFormWithoutAWarning) {
  const CompilerArchs compiler{{"sm_80", "sm_90"}};
  EXPECT_EQ(resolve_own_arch(compiler, {"sm_90"}, log), "sm_90a");
  EXPECT_EQ(resolve_own_arch(compiler, {"sm_80"}, log), "sm_80");
  EXPECT_THAT(heard.warnings, IsEmpty());
  EXPECT_EQ(resolve_own_arch(compiler, {}, log), "sm_80");
  EXPECT_THAT(heard.warnings, IsEmpty());
}

TEST_F(Arch, ADeviceNewerThanTheCompilerGetsPtx) {
  EXPECT_EQ(resolve_own_arch({{"sm_80", "sm_90"}, 12040}, {"sm_120", {}, 13000}, log), "sm_90");
  EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("`sm_90` is used as PTX")));
}

TEST_F(Arch, ADriverOlderThanTheCompilerGetsOnlyMachineCode) {
  const CompilerArchs compiler{{"sm_75", "sm_80", "sm_86", "sm_90"}, 12090};
  EXPECT_EQ(resolve_arch("sm_80", compiler, {"sm_90", {}, 12090}, log), "sm_80");
  EXPECT_EQ(resolve_arch("sm_80", compiler, {"sm_89", {}, 12040}, log), "sm_80");
  EXPECT_THAT(heard.warnings, IsEmpty());
  EXPECT_EQ(resolve_arch("sm_80", compiler, {"sm_90", {}, 12040}, log), "sm_90");
  EXPECT_THAT(heard.warnings, ElementsAre(AllOf(HasSubstr("12.4"), HasSubstr("12.9"))));

  const Error error = error_of([&] { resolve_own_arch(compiler, {"sm_100", {}, 12080}, log); });
  EXPECT_THAT(error.render("", ""), AllOf(HasSubstr("[target]"), HasSubstr("12.8")));
}

TEST_F(Arch, ADeviceSaysWhichOtherLevelsItRuns) {
  const CompilerArchs compiler{{"sse4", "avx2", "avx512", "neon"}};
  const DeviceArch device{"avx2", {"sse4"}};
  EXPECT_EQ(resolve_arch("sse4", compiler, device, log), "sse4");
  EXPECT_THAT(heard.warnings, IsEmpty());
  EXPECT_EQ(resolve_arch("avx512", compiler, device, log), "avx2");
  EXPECT_EQ(resolve_own_arch({{"sse4"}}, device, log), "sse4");
}

TEST_F(Arch, CompiledCodeIsRankedForADevice) {
  const std::vector<std::string> all = {
      "sse4",  "avx2",   "avx512",         "neon",   "sm_75",         "sm_90a",        "sm_80",
      "sm_90", "sm_100", "gfx9-4-generic", "gfx942", "gfx942:xnack+", "gfx942:xnack-", "gfx90a"};
  EXPECT_THAT(rank_archs(all, {"sm_90"}), ElementsAre("sm_90a", "sm_90", "sm_80", "sm_75"));
  EXPECT_THAT(rank_archs(all, {"sm_120"}), ElementsAre("sm_100", "sm_90", "sm_80", "sm_75"));
  EXPECT_THAT(rank_archs(all, {"sm_70"}), IsEmpty());
  EXPECT_THAT(rank_archs(all, {"gfx942:sramecc+:xnack-"}),
              ElementsAre("gfx942:xnack-", "gfx942", "gfx9-4-generic"));
  EXPECT_THAT(rank_archs(all, {"avx512", {"avx2", "sse4"}}), ElementsAre("avx512", "avx2", "sse4"));
}

TEST_F(Arch, FlagsInAnotherOrderAreNoChange) {
  EXPECT_EQ(resolve("gfx942:xnack-:sramecc+", {"gfx942", "gfx942:sramecc+:xnack-"}),
            "gfx942:sramecc+:xnack-");
  EXPECT_THAT(heard.warnings, IsEmpty());
}

TEST_F(Arch, WarnsOnceOfAChange) {
  resolve("sm_88", {"sm_90"});
  resolve("sm_88", {"sm_90"});
  EXPECT_THAT(heard.warnings, ElementsAre(AllOf(HasSubstr("sm_88"), HasSubstr("sm_90"))));
}

TEST_F(Arch, OthersMatchByNameFlagsOrFamily) {
  EXPECT_EQ(resolve("gfx942:xnack-", {"gfx942:xnack+", "gfx942"}), "gfx942");
  EXPECT_EQ(resolve("gfx942:sramecc+:xnack-", {"gfx942", "gfx942:xnack-"}), "gfx942:xnack-");
  EXPECT_EQ(resolve("gfx1102", {"gfx1100", "gfx11-generic"}), "gfx11-generic");
  EXPECT_EQ(resolve("gfx1100", {"gfx11-generic", "gfx1100"}), "gfx1100");
  EXPECT_EQ(resolve("gfx90a", {"gfx90a", "gfx942"}, "gfx942"), "gfx942");
  EXPECT_EQ(error_of([&] { resolve("gfx90a", {"gfx942", "gfx9-generic"}); }).code,
            ErrorCode::Target);
}

TEST_F(Arch, NonsenseIsRefused) {
  for (const char* wanted : {"", "sm_", "sm_9x", "sm_-90", "sm_99999999999999999999", "hopper"}) {
    EXPECT_EQ(error_of([&] { resolve(wanted, {"sm_90"}); }).code, ErrorCode::Target) << wanted;
  }
}

}  // namespace
}  // namespace tilebound::host
