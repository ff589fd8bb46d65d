#include "runtime/host/host.h"

#include "runtime/host/files.h"
#include "tests/host/fixtures.h"

namespace tilebound::host {
namespace {

class Plugins : public testing::Test {
 protected:
  const Host& start(const std::string& toml = "",
                    const std::map<std::string, std::string>& variables = {}) {
    const Config config({.config_path = folder.write("a.toml", toml),
                         .cache_dir = folder.path() / "cache",
                         .variables = variables});
    return host.emplace(config, TEST_PLUGIN_FOLDER, heard.sink());
  }

  void expect_broken(const char* name, const char* reason) {
    const Error error = error_of([&] { host->find_device(name); });
    EXPECT_EQ(error.code, ErrorCode::Plugin) << name;
    EXPECT_THAT(error.message, HasSubstr(reason));
  }

  auto compilations() const { return std::ranges::count(heard.others, "compiling for stub:sm_80"); }

  ScratchFolder folder;
  Heard heard;
  std::optional<Host> host;
};

TEST_F(Plugins, AreLoadedOnFirstUse) {
  start().synchronize();
  EXPECT_THAT(heard.others, IsEmpty());
  host->backend("stub");
  EXPECT_THAT(heard.others, ElementsAre("stub: create"));
  EXPECT_EQ(&host->find_device("stub:7"), &host->find_device("stub:7"));
  EXPECT_THAT(heard.others, ElementsAre("stub: create", "stub: devices"));
}

TEST_F(Plugins, ABrokenOneGivesItsReasonAndTheRestWork) {
  const std::string whole = read_file(TEST_PLUGIN_FOLDER "/libtilebound_stub.so");
  folder.write("libtilebound_text.so", "not a library");
  folder.write("libtilebound_cut.so", whole.substr(0, whole.size() / 4));
  folder.write("libtilebound_stump.so", whole.substr(0, 10));
  start("runtime.plugin_paths = ['.', 'libtilebound_gone.so']");

  expect_broken("text", "not a shared library");
  expect_broken("cut", "truncated");
  expect_broken("stump", "cannot load");
  expect_broken("gone", "libtilebound_gone.so`: No such file or directory");
  expect_broken("nameless", "tb_plugin_entry");
  expect_broken("future", "version 99");
  expect_broken("short", "incomplete");
  EXPECT_EQ(host->devices().size(), 2U);
  EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("libtilebound_gone.so")));
}

TEST_F(Plugins, AFileWithAnotherNameIsNotPassedOverInSilence) {
  folder.write("vendor.so", "");
  start("runtime.plugin_paths = ['.', 'vendor.so']");
  EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("vendor.so` is not loaded")));
}

TEST_F(Plugins, AnExceptionInOneBecomesItsReason) {
  start("backend.stub.fail = 'create'");
  expect_broken("stub", "asked to fail at create");
  EXPECT_THAT(host->devices(), IsEmpty());
}

TEST_F(Plugins, CompileWithNoDevice) {
  start("backend.stub.fail = 'devices'");
  const Error error = error_of([&] { host->find_device("stub"); });
  EXPECT_EQ(error.code, ErrorCode::Target);
  EXPECT_THAT(error.message, HasSubstr("asked to fail at devices"));
  EXPECT_EQ(host->find_target("stub").arch, "sm_80");
  EXPECT_EQ(host->backend("stub").compile("ir", "sm_80"), (Code{"ir", "made for sm_80\n"}));
}

TEST_F(Plugins, AreNotTakenFromTheWorkingDirectory) {
  folder.write("libtilebound_here.so", "");
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  start();
  std::filesystem::current_path(before);
  EXPECT_EQ(error_of([&] { host->backend("here"); }).code, ErrorCode::Target);
}

TEST_F(Plugins, AnErrorCrossesWhole) {
  const Error error = error_of([&] { start().backend("stub").compile("refuse", "sm_80"); });
  EXPECT_EQ(error.render("f", ""), "error[limit]: too big\n  --> f:3:4\n  a note\n  fix: shrink");
}

TEST_F(Plugins, MisspeltKeysAndBackendsAreRefused) {
  const Error key = error_of([&] { start("\nbackend.stub.trase = true").devices(); });
  EXPECT_EQ(key.location.line, 2U);
  EXPECT_THAT(key.fix, HasSubstr("backend.stub.trace"));
  EXPECT_THAT(error_of([&] { start("backend.stbu.trace = true"); }).fix, HasSubstr("`stub`"));
  start("backend.elsewhere.depth = 3");
  EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("`elsewhere`, which is not installed")));
}

TEST_F(Plugins, TargetsAreConfiguredOrTheDevicesOwn) {
  start();
  EXPECT_EQ(host->find_target("stub").arch, "sm_90a");
  EXPECT_EQ(host->find_target("stub:7").arch, "sm_80");
  EXPECT_EQ(host->find_target("stub:sm_88").arch, "sm_90");
  EXPECT_EQ(start("backend.stub.target = 'sm_80'").find_target("stub").arch, "sm_80");
  EXPECT_EQ(start("backend.stub.target = 'sm_90'").find_target("stub:7").arch, "sm_80");
}

TEST_F(Plugins, BuiltCodeIsChosenForTheDeviceAndTheConfiguration) {
  const auto choose = [&](const char* device, const std::vector<std::string>& built) {
    return host->backend("stub").choose_built(built, host->find_device(device)).value_or("none");
  };
  start();
  EXPECT_EQ(choose("stub", {"sm_80", "sm_90a"}), "sm_90a");
  EXPECT_EQ(choose("stub:7", {"sm_80", "sm_90a"}), "sm_80");
  EXPECT_EQ(choose("stub:7", {"sm_90a"}), "none");
  start("backend.stub.target = 'sm_86'");
  EXPECT_EQ(choose("stub", {"sm_80", "sm_90a"}), "sm_80");
  EXPECT_EQ(choose("stub", {"sm_90a"}), "sm_90a");
}

TEST_F(Plugins, ADiagnosticDeviceIsNeverTheDefault) {
  EXPECT_EQ(start().best_device().name, "stub:7");
  EXPECT_EQ(host->device_for({Memory::CudaManaged, 7}).name, "stub:7");
  EXPECT_EQ(error_of([&] { host->device_for({Memory::Cuda, 6}); }).code, ErrorCode::Target);
  EXPECT_EQ(error_of([&] { host->device_for({}); }).code, ErrorCode::Target);
}

TEST_F(Plugins, ARankTakesItsOwnCardAmongTheVisibleOnes) {
  const auto taken = [&](int cards, const char* rank, const std::string& more = "") {
    start(fmt::format("backend.stub.cards = {}\n{}", cards, more), {{"SLURM_LOCALID", rank}});
    return host->best_device().name;
  };
  EXPECT_EQ(taken(4, "2"), "stub:2");
  EXPECT_EQ(host->find_device("stub").name, "stub:2");
  EXPECT_EQ(taken(4, "5", "runtime.device = 'stub'"), "stub:1");
  EXPECT_EQ(taken(4, "5", "runtime.device = 'stub:3'"), "stub:3");
  EXPECT_EQ(taken(1, "3"), "stub:0");
}

TEST_F(Plugins, OnlyTheDevicesThatAreAskedForAreTaken) {
  start("\nruntime.device = ['cuda', 'stub:3']", {{"CUDA_VISIBLE_DEVICES", "5"}});
  const Error error = error_of([&] { host->best_device(); });
  EXPECT_EQ(error.code, ErrorCode::Target);
  EXPECT_EQ(error.location.line, 2U);
  EXPECT_THAT(error.notes, ElementsAre(HasSubstr("`cuda`"), HasSubstr("`stub:7`"),
                                       HasSubstr("CUDA_VISIBLE_DEVICES")));
  EXPECT_EQ(start("runtime.device = ['cuda', 'stub:7']").best_device().name, "stub:7");
  EXPECT_THAT(heard.warnings, IsEmpty());
  EXPECT_THAT(error_of([&] { start("runtime.device = ['stbu', 'cpu']"); }).fix,
              HasSubstr("`stub`"));
}

TEST_F(Plugins, ARuleMatchesTheProcesssOwnDevice) {
  const std::string rules =
      "[[rule]]\nwhen = { backend = 'stub', arch = 'sm_86' }\nbackend.stub.target = 'sm_80'\n"
      "[[rule]]\nwhen.backend = 'cuda'\nbackend.stub.fail = 'create'\n";
  EXPECT_EQ(start(rules).find_target("stub").arch, "sm_80");
  EXPECT_EQ(start("runtime.device = 'stub'\n" + rules).find_target("stub").arch, "sm_90a");
  EXPECT_EQ(start("runtime.device = 'cuda'\n" + rules).find_target("stub").arch, "sm_90a");
  EXPECT_EQ(error_of([&] { start("[[rule]]\nwhen.backend = 'stbu'"); }).location.line, 2U);
}

TEST_F(Plugins, CodeIsCachedByProgramArchitectureAndSettings) {
  start().backend("stub").compile("a", "sm_80");
  start().backend("stub").compile("a", "sm_80");
  EXPECT_EQ(compilations(), 1);
  EXPECT_EQ(host->backend("stub").compile("a", "sm_90").report, "made for sm_90\n");
  EXPECT_EQ(host->backend("stub").compile("b", "sm_80").artifact, "b");
  start("backend.stub.workspace = 8").backend("stub").compile("a", "sm_80");
  EXPECT_EQ(compilations(), 3);
}

}  // namespace
}  // namespace tilebound::host
