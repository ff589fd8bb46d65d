#include <gtest/gtest.h>

#include "runtime/launch/module.h"
#include "tests/host/scratch_folder.h"

namespace tilebound::launch {
namespace {

constexpr const char* kSource = R"(@kernel
def k(y: Out[f32, 1], A: Const = tune(8, 24, 40), B: Const = 1):
    for i in grid(range(0, y.shape[0], A)):
        y[i:i+A] = B
)";

TEST(Tunings, InTheFirstFormatOpenWholeAndThenOutliveThePluginsBuild) {
  const ScratchFolder folder;
  const auto start = [&](const std::string& more) {
    const std::string toml = folder.write("a.toml", "cache.dir = 'cache'\n" + more);
    return host::Host(host::Config({.config_path = toml}), TEST_PLUGIN_FOLDER);
  };
  const auto expect_both_rows = [](const host::Host& host) {
    const Module module(host, "k.tb", kSource);
    const TuningTable* table = module.find_kernel("k").tunings.on(host.find_device("stub:7"));
    ASSERT_TRUE(table->find(7) != nullptr && table->find(UINT64_MAX) != nullptr);
    EXPECT_TRUE(*table->find(7) == (Choice{{2, 0}, {96, 5, 0, 0}}));
    EXPECT_TRUE(*table->find(UINT64_MAX) == (Choice{{1, 0}, {0, 0, 8, 2}}));
  };

  const host::Host first = start("");
  first.cache().store_on_disk(
      host::digest_of({"tilebound tuning 1", first.backend("stub").fingerprint(), "sm_80",
                       "claims to be a card", kSource, "k"}),
      {"tilebound tuning 1\n7 96 5 0 0 2 0\n18446744073709551615 0 0 8 2 1 0\n", ""});
  expect_both_rows(first);

  const host::Host later = start("backend.stub.fast = 'other'");
  ASSERT_NE(later.backend("stub").fingerprint(), first.backend("stub").fingerprint());
  expect_both_rows(later);
}

}  // namespace
}  // namespace tilebound::launch
