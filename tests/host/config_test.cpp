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
  expect_refusal("[backend]\nthreads = 4", 2, "`backend.cpu.threads`");
  expect_refusal("runtime.prefer = 'cpu'", 1, "a list of strings");
  expect_refusal("runtime.prefer = [1]", 1, "a list of strings");
  expect_refusal("[rule]\nwhen.host = 'a'", 2, "[[rule]]");
  expect_refusal("[[rule]]\nwhen = { hots = 'a' }", 2, "`when.host`");
  expect_refusal("threads = 4", 1, "`backend.cpu.threads`");
  expect_refusal("[cuda]\ntarget = 'sm_90'", 2, "`backend.NAME.target`");
  expect_refusal("[cache]\ndevice = 'cpu'", 2, "`runtime.device`");
  expect_refusal("max_sise = 4", 1, "`cache.max_size`");
  expect_refusal("[[rule]]\nhost = 'a'", 2, "when = { host");
  for (const std::string bare : {"/scratch/tb", "10GB", "fast  # it's a word"}) {
    expect_refusal("[cache]\ndir = " + bare, 2, "in quotes");
  }
  EXPECT_EQ(error_of([&] { read("a = 1\na = 2"); }).fix, "");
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

TEST_F(Configuration, HostsAreNamedAsSlurmOrAShellNamesThem) {
  const auto matched = [&](const std::string& pattern) {
    const std::string text = "[[rule]]\nwhen.host = '" + pattern + "'\ncache.max_size = 0";
    std::string names;
    for (const char* name : {"n0", "n1", "n2", "n01", "n09", "n12", "n17", "n120", "r10n07.site"}) {
      if (read(text, name).cache_max_bytes() == 0) names += fmt::format("{} ", name);
    }
    return names;
  };
  EXPECT_EQ(matched("n[01-16]"), "n01 n09 n12 ");
  EXPECT_EQ(matched("n[2-12,120]"), "n2 n12 n120 ");
  EXPECT_EQ(matched("[a-z][8-10]n[01-08].*"), "r10n07.site ");
  EXPECT_EQ(matched("n[12]"), "n1 n2 ");
  EXPECT_EQ(matched("n[0-1][0-27-9]"), "n01 n09 n12 n17 ");
}

TEST_F(Configuration, EachLayerOverridesTheOneBefore) {
  Environment environment = {
      .config_path = folder.write("a.toml",
                                  "backend.cpu.threads = 1\ncache.max_size = 1\ncache.dir = '/1'\n"
                                  "[[rule]]\nbackend.cpu.threads = 2\ncache.max_size = 2\n"),
      .variables = {{"TILEBOUND_BACKEND_CPU_THREADS", "3"},
                    {"TILEBOUND_RUNTIME_DEVICE", "cuda:1, cpu"},
                    {"TILEBOUND_CACHE_MAX_SIZE", ""},
                    {"TILEBOUND_CACHE_ROOT", "/site"},
                    {"TILEBOUND_BACKEND_NAME", "cpu"},
                    {"TILEBOUND_OF_SOMEONE_ELSE", "1"}}};
  EXPECT_EQ(threads_of(Config(environment)), 3);
  EXPECT_EQ(Config(environment).cache_max_bytes(), 2U);
  EXPECT_THAT(Config(environment).wanted_devices(), ElementsAre("cuda:1", "cpu"));

  environment.overrides = {setting_from_text("backend.cpu.threads", "4", "--set"),
                           setting_from_text("cache.max_size", "2 KiB", "--set"),
                           setting_from_text("runtime.prefer", R"(["a,b", 'c'])", "--set"),
                           setting_from_text("cache.dir", "2024", "--set")};
  const Config config(environment);
  EXPECT_EQ(threads_of(config), 4);
  EXPECT_EQ(config.settings().at("backend.cpu.threads").source, "--set");
  EXPECT_EQ(config.cache_max_bytes(), 2048U);
  EXPECT_THAT(config.preferred_backends(), ElementsAre("a,b", "c"));
  EXPECT_EQ(config.cache_dir(), std::filesystem::current_path() / "2024");
}

TEST_F(Configuration, AMistakeInAVariableNamesIt) {
  const auto refusal = [](const std::string& name, const std::string& value) {
    const Error error = error_of([&] { threads_of(Config({.variables = {{name, value}}})); });
    EXPECT_EQ(error.code, ErrorCode::Config);
    EXPECT_THAT(error.notes, ElementsAre(HasSubstr(name)));
    return error.message + error.fix;
  };
  EXPECT_THAT(refusal("TILEBOUND_CACHE_MAXSIZE", "1"), HasSubstr("`cache.max_size`"));
  EXPECT_THAT(refusal("TILEBOUND_BACKEND_CPU_THREADS", "many"), HasSubstr("but is `many`"));
  EXPECT_THAT(refusal("TILEBOUND_RUNTIME_LOCAL_RANK", "-1"), HasSubstr("negative"));
  EXPECT_THAT(refusal("TILEBOUND_RUNTIME_PREFER", "[cpu"), HasSubstr("a list of strings"));
  EXPECT_THAT(refusal("TILEBOUND_RUNTIME_PLUGIN_PATHS", "/a:."), HasSubstr("relative path `.`"));
}

TEST_F(Configuration, AnEmptyPluginPathIsNoFolder) {
  EXPECT_THAT(read("runtime.plugin_paths = ['']").plugin_paths(), IsEmpty());
  const Config config({.variables = {{"TILEBOUND_RUNTIME_PLUGIN_PATHS", ":/a b::/c:"}}});
  EXPECT_THAT(config.plugin_paths(), ElementsAre("/a b", "/c"));
}

TEST_F(Configuration, TheInnermostLauncherGivesTheLocalRank) {
  Environment environment;
  int64_t rank = 0;
  EXPECT_EQ(Config(environment).process().local_rank, 0);
  for (const char* name : {"SLURM_LOCALID", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK",
                           "LOCAL_RANK", "TILEBOUND_RUNTIME_LOCAL_RANK"}) {
    environment.variables[name] = std::to_string(++rank);
    EXPECT_EQ(Config(environment).process().local_rank, rank);
    EXPECT_EQ(Config(environment).settings().at("runtime.local_rank").source, name);
  }
  const Config unranked({.variables = {{"LOCAL_RANK", "-1"}, {"SLURM_LOCALID", "3"}}});
  EXPECT_EQ(unranked.process().local_rank, 3);
}

TEST_F(Configuration, RulesMatchRanksBackendsAndArchitectures) {
  const std::string path = folder.write(
      "a.toml",
      "backend.cpu.threads = 0\n"
      "[[rule]]\nwhen.local_rank = '1-2, 7-'\nbackend.cpu.threads = 1\n"
      "[[rule]]\nwhen = { backend = ['cuda', 'hip'], local_rank = 0 }\nbackend.cpu.threads = 2\n"
      "[[rule]]\nwhen.arch = ['sm_9*', 'gfx942']\nbackend.cpu.threads = 3\n");
  const auto threads = [&](int rank, const char* backend, const char* arch) {
    Config config({.config_path = path, .variables = {{"SLURM_LOCALID", std::to_string(rank)}}});
    config.settle_device(backend, arch);
    return threads_of(config);
  };
  EXPECT_EQ(threads(0, "", ""), 0);
  EXPECT_EQ(threads(2, "cuda", "sm_80"), 1);
  EXPECT_EQ(threads(3, "cuda", "sm_80"), 0);
  EXPECT_EQ(threads(70, "cpu", "avx2"), 1);
  EXPECT_EQ(threads(0, "cuda", "sm_80"), 2);
  EXPECT_EQ(threads(0, "cuda", "sm_90"), 3);
  EXPECT_EQ(threads(4, "hip", "gfx942:sramecc+:xnack-"), 3);
}

TEST_F(Configuration, ARuleThatMakesNoSenseIsRefused) {
  for (const std::string ranks : {"-1", "'3-1'", "'one'", "''", "[0]", "'0,x'"}) {
    expect_refusal("[[rule]]\nwhen.local_rank = " + ranks, 2, "\"0-3\"");
  }
  expect_refusal("[[rule]]\nwhen.rank = 0", 2, "the nearest is `when.");
  expect_refusal("[[rule]]\nwehn.arch = 'a'", 2, "`when.arch`");
  expect_refusal("[[rule]]\nwhen.arch = 90", 2, "but is an integer");
  expect_refusal("[[rule]]\nwhen.host = []", 2, "empty");
  expect_refusal("[[rule]]\nwhen.arch = 'sm_90'\nruntime.device = 'cpu'", 3, "chooses the device");
  expect_refusal("runtime.local_rank = 1", 1, "when.local_rank");
}

TEST_F(Configuration, AnotherEncodingIsNamed) {
  using namespace std::string_view_literals;
  for (const std::string_view text : {"\xFF\xFE#\0\n\0"sv, "\xFE\xFF\0#\0\n"sv, "#\0\n\0"sv}) {
    expect_refusal(text, 0, "UTF-16");
  }
  expect_refusal("\ncache.dir = '/gr\xF6\xDF'", 2, "utf-8");
}

TEST_F(Configuration, WhatCannotBeSeenIsNamed) {
  expect_refusal("[cache]\rmax_size = 1\r", 1, "CR alone");
  expect_refusal("[cache]\r\nmax_size\u00A0= 1\r\n", 2, "no-break space");
  expect_refusal("cache.dir = \u201C/a\u201D", 1, "curly quotes");
  expect_refusal(R"(cache.dir = "D:\cache")", 1, "single quotes");
  EXPECT_EQ(read("cache.max_size = '2\u00A0kB'").cache_max_bytes(), 2000U);
}

TEST_F(Configuration, AFileThatCannotBeReadIsAnIoError) {
  for (const std::string path : {folder.path() / "missing.toml", folder.path()}) {
    EXPECT_EQ(error_of([&] { Config({.config_path = path}); }).code, ErrorCode::Io);
  }
}

Config example(const std::string& name, const std::string& host_name, int local_rank = 0) {
  return Config({.config_path = "configs/" + name,
                 .home = "/h",
                 .host_name = host_name,
                 .variables = {{"SLURM_LOCALID", std::to_string(local_rank)}}});
}

TEST(Example, OfAClusterMeansWhatItSays) {
  const Config node = example("cluster.toml", "cpu-12");
  EXPECT_THAT(node.wanted_devices(), ElementsAre("cpu"));
  EXPECT_EQ(node.cache_max_bytes(), uint64_t{10} << 30);
  EXPECT_EQ(threads_of(node), 32);
  EXPECT_EQ(example("cluster.toml", "login2").cache_dir(), "/h/.cache/tilebound");

  Config card = example("cluster.toml", "gpu-3");
  EXPECT_THAT(card.wanted_devices(), ElementsAre("cuda", "hip"));
  card.settle_device("cuda", "sm_90");
  EXPECT_FALSE(card.settings().contains("backend.cuda.target"));
  card.settle_device("cuda", "sm_86");
  EXPECT_EQ(card.settings().at("backend.cuda.target").value, Setting::Value("sm_80"));
}

TEST(Example, OfAMixedNodeGivesItsFirstRankTheCard) {
  EXPECT_THAT(example("gpu_and_cpu.toml", "any").wanted_devices(), ElementsAre("cuda", "hip"));
  EXPECT_THAT(example("gpu_and_cpu.toml", "any", 3).wanted_devices(), ElementsAre("cpu"));
}

}  // namespace
}  // namespace tilebound::host
