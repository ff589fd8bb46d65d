#include "runtime/host/cache.h"

#include <thread>

#include "runtime/host/files.h"
#include "tests/host/fixtures.h"

namespace tilebound::host {
namespace {

namespace fs = std::filesystem;

class DiskCache : public testing::Test {
 protected:
  /// Each stands for a new process, with nothing in memory.
  Cache open(uint64_t max_bytes = 1 << 20) const { return {folder.path(), max_bytes, log}; }
  fs::path only_file() const { return fs::directory_iterator(folder.path())->path(); }

  ScratchFolder folder;
  Heard heard;
  Log log{heard.sink()};
  const Digest key = digest_of({"a"});
  const Code code = {std::string("co\0de", 5), "report"};
};

Digest nth_key(int n) { return digest_of({std::to_string(n)}); }

TEST(Digest, DependsOnWhereThePartsEnd) {
  EXPECT_NE(digest_of({"ab", "c"}), digest_of({"a", "bc"}));
}

TEST_F(DiskCache, OutlivesItsProcess) {
  EXPECT_EQ(open().find(key), std::nullopt);
  open().store(key, code);
  EXPECT_EQ(open().find(key), code);
  EXPECT_EQ(open().find(digest_of({"b"})), std::nullopt);
}

TEST_F(DiskCache, AnyDamageIsAMissAndIsMended) {
  open().store(key, code);
  const std::string name = only_file().filename();
  const std::string whole = read_file(only_file());
  for (size_t k = 0; k < whole.size(); ++k) {
    std::string flipped = whole;
    flipped[k] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, k), whole + "x"}) {
      folder.write(name, damaged);
      EXPECT_EQ(open().find(key), std::nullopt) << k;
    }
  }
  EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("damaged")));
  open().store(key, code);
  EXPECT_EQ(open().find(key), code);
}

TEST_F(DiskCache, AnEntryUnderAnotherNameIsAMiss) {
  open().store(key, code);
  const std::string first = read_file(only_file());
  fs::remove(only_file());
  open().store(nth_key(1), {"other", ""});
  folder.write(only_file().filename(), first);
  EXPECT_EQ(open().find(nth_key(1)), std::nullopt);
}

TEST_F(DiskCache, AFolderThatCannotBeWrittenCostsOneWarning) {
  const Cache cache(fs::path(folder.write("file", "")) / "below", 1 << 20, log);
  cache.store(key, code);
  cache.store(nth_key(1), code);
  EXPECT_EQ(cache.find(key), code);
  EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("not being kept on disk")));
}

TEST_F(DiskCache, StaysWithinItsLimit) {
  constexpr uint64_t kLimit = 100'000;
  for (int n = 0; n < 600; ++n) {
    open(kLimit).store(nth_key(n), {std::string(300, 'x'), ""});
    ASSERT_LE(open().disk_usage().bytes, kLimit);
  }
  EXPECT_GT(open().disk_usage().bytes, kLimit / 2);
}

TEST_F(DiskCache, TrimmingKeepsWhatWasUsedLastAndOtherPeoplesFiles) {
  for (int n = 0; n < 4; ++n) open().store(nth_key(n), code);
  const uint64_t entry_bytes = open().disk_usage().bytes / 4;
  const std::string abandoned = folder.write(only_file().filename().string() + ".1.partial", "x");
  const std::string notes = folder.write("notes.tbc", "mine");
  for (const auto& file : fs::directory_iterator(folder.path())) {
    fs::last_write_time(file, file.last_write_time() - std::chrono::hours(2));
  }
  open().find(nth_key(0));

  EXPECT_TRUE(open().trim(entry_bytes));
  EXPECT_EQ(open().disk_usage().entries, 1U);
  EXPECT_EQ(open().find(nth_key(0)), code);
  EXPECT_FALSE(fs::exists(abandoned));
  EXPECT_TRUE(fs::exists(notes));
}

TEST_F(DiskCache, WritersOfOneEntryNeverShowAPartOfIt) {
  const Code large = {std::string(200'000, 'x'), ""};
  open().store(key, large);
  std::vector<std::jthread> threads;
  for (int k = 0; k < 4; ++k) {
    threads.emplace_back([&] {
      for (int round = 0; round < 20; ++round) {
        open().store(key, large);
        EXPECT_TRUE(open().find(key) == large);
      }
    });
  }
}

}  // namespace
}  // namespace tilebound::host
