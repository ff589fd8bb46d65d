#include "runtime/host/config.h"

#include "tests/host/fixtures.h"

namespace tilebound::host {
namespace {

constexpr KnownKey kCpuKeys[] = {{"threads", Setting::Type::Integer}};

class Configuration : public testing::Test {
 protected:
  Config read(std::string_view text, const std::string& host_name = "node-1") {
    return Config(
        {.config_path = folder.write("a.toml", text), .home = "/home/u", .host_name = host_name});
  }

  void expect_refusal(std::string_view text, uint32_t line, const std::string& words) {
    const Error error = error_of([&] { read(text).backend_settings("cpu", kCpuKeys); });
    EXPECT_EQ(error.code, ErrorCode::Config) << text;
    EXPECT_EQ(error.location.line, line) << text;
    EXPECT_THAT(error.message + error.fix, HasSubstr(words));
  }

  ScratchFolder folder;
};

int64_t threads_of(const Config& config) {
  return std::get<int64_t>(config.backend_settings("cpu", kCpuKeys).at(0).value);
}

TEST_F(Configuration, WorksWithNoFile) {
  EXPECT_EQ(Config({.home = "/home/u"}).cache_dir(), "/home/u/.cache/tilebound");
  EXPECT_EQ(Config({.user_cache_dir = "/c", .home = "/home/u"}).cache_dir(), "/c/tilebound");
  EXPECT_EQ(Config().cache_dir(), "");
  EXPECT_THAT(Config().preferred_backends(), ElementsAre("cuda", "hip", "cpu"));
}

TEST_F(Configuration, TheEnvironmentOverridesTheFile) {
  const Config config(
      {.config_path = folder.write("a.toml", "cache.dir = '/file'"), .cache_dir = "/variable"});
  EXPECT_EQ(config.cache_dir(), "/variable");
  EXPECT_EQ(config.settings().at("cache.dir").source, "TILEBOUND_CACHE_DIR");
}

TEST_F(Configuration, ReadsFilesAsEditorsSaveThem) {
  const Config config = read("\xEF\xBB\xBF[cache]\r\ndir = \"/tmp/größe und mehr\"\r\n");
  EXPECT_EQ(config.cache_dir(), "/tmp/größe und mehr");
  EXPECT_THAT(config.settings().at("cache.dir").source, testing::EndsWith("a.toml:2"));
}

TEST_F(Configuration, PathsStartFromTheFile) {
  EXPECT_THAT(read("runtime.plugin_paths = ['mine', '~/p', '/abs']").plugin_paths(),
              ElementsAre((folder.path() / "mine").string(), "/home/u/p", "/abs"));
}

TEST_F(Configuration, ReadsSizes) {
  EXPECT_EQ(read("cache.max_size = '1.5 KiB'").cache_max_bytes(), 1536U);
  EXPECT_EQ(read("cache.max_size = '2GB'").cache_max_bytes(), 2'000'000'000U);
  EXPECT_EQ(read("cache.max_size = 77").cache_max_bytes(), 77U);
  for (const std::string size : {"'ten'", "'-1 B'", "-1", "'1 parsec'", "'1e30'", "'nan'", "1.5"}) {
    expect_refusal("cache.max_size = " + size, 1, "10 GiB");
  }
}

TEST_F(Configuration, AMistakeGivesItsLineAndTheNearestKey) {
  expect_refusal("[cache]\n\nmax_sise = 5", 3, "`cache.max_size`");
  expect_refusal("[runtme]\nprefer = []", 2, "`runtime.prefer`");
  expect_refusal("[backends.cpu]\nthreads = 1", 2, "`backend.cpu.threads`");
  expect_refusal("[backend.cpu]\nthread = 1", 2, "`backend.cpu.threads`");
  expect_refusal("[backend.cpu]\nthreads = '4'", 2, "must be an integer, but is a string");
  expect_refusal("runtime.prefer = 'cpu'", 1, "a list of strings");
  expect_refusal("runtime.prefer = [1]", 1, "a list of strings");
  expect_refusal("[rule]\nwhen.host = 'a'", 2, "[[rule]]");
  expect_refusal("[[rule]]\nwhen = { hots = 'a' }", 2, "`when.host`");
  expect_refusal("\n[cache\n", 2, "expected");
  expect_refusal("\n" + std::string(100'000, 'a') + " = 1", 2, "longer than");
}

TEST_F(Configuration, AMistakeInAnotherHostsRuleIsFoundToo) {
  expect_refusal("[[rule]]\nwhen.host = 'other'\ncache.dri = 'x'", 3, "`cache.dir`");
  expect_refusal("[[rule]]\nwhen.host = 'other'\nbackend.cpu.thread = 1", 3, "threads");
}

TEST_F(Configuration, LaterRulesOverrideEarlierOnes) {
  const char* text =
      "backend.cpu.threads = 1\n"
      "[[rule]]\nwhen.host = 'cpu-*'\nbackend.cpu.threads = 2\n"
      "[[rule]]\nwhen.host = '*-big'\nbackend.cpu.threads = 3\n";
  EXPECT_EQ(threads_of(read(text, "gpu-1")), 1);
  EXPECT_EQ(threads_of(read(text, "cpu-1")), 2);
  EXPECT_EQ(threads_of(read(text, "cpu-big")), 3);
}

TEST_F(Configuration, AFileThatCannotBeReadIsAnIoError) {
  for (const std::string path : {folder.path() / "missing.toml", folder.path()}) {
    EXPECT_EQ(error_of([&] { Config({.config_path = path}); }).code, ErrorCode::Io);
  }
}

TEST_F(Configuration, TheShippedExampleMeansWhatItSays) {
  const Config node({.config_path = "configs/cluster.toml", .host_name = "cpu-12"});
  EXPECT_THAT(node.preferred_backends(), ElementsAre("cpu"));
  EXPECT_EQ(node.cache_max_bytes(), uint64_t{10} << 30);
  EXPECT_EQ(threads_of(node), 32);
  const Config login({.config_path = "configs/cluster.toml", .home = "/h", .host_name = "login2"});
  EXPECT_EQ(login.cache_dir(), "/h/.cache/tilebound");
}

}  // namespace
}  // namespace tilebound::host
