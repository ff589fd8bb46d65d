// Processes that share one cache, some of which die halfway through writing an entry.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "tests/api/fixtures.h"

namespace {

bool dies_mid_write = false;

}  // namespace

/// Takes the place of the C library's, in the runtime too.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] size_t fwrite(const void* data, size_t size, size_t count,
                                                        FILE* file) {
  if (!dies_mid_write) return (fwrite_unlocked)(data, size, count, file);
  (fwrite_unlocked)(data, size, count / 2, file);
  std::fflush(file);
  return std::raise(SIGKILL);
}

namespace tilebound {
namespace {

namespace fs = std::filesystem;

constexpr int kKernels = 12;

class SharedCache : public ApiTest {
 protected:
  /// Runs `kKernels` kernels that differ only in a constant, and says whether each was right.
  bool runs_all_right(int first) {
    const tb::Runtime own = start_with_config();
    const tb::Kernel fill = own.compile("k.tb", R"(@kernel
def k(y: Out[f32, 1], C: Const):
    for i in grid(y.shape[0]):
        y[i] = C
)")
                                .kernel("k")
                                .on(own.device("debug"));
    for (int k = 0; k < kKernels; ++k) {
      const int value = (first + k) % kKernels;
      std::vector<float> y(3, -1);
      fill(tb::Tensor(y.data(), {3}), value);
      if (y != std::vector(3, static_cast<float>(value))) return false;
    }
    return true;
  }

  /// The child exits with 0 if it ran right and heard that many warnings.
  pid_t start_process(int first, const std::function<void()>& set_up, int wanted_warnings = 0) {
    const pid_t child = fork();
    if (child != 0) return child;
    set_up();
    bool is_right = false;
    const bool was_accepted = refusal_of([&] { is_right = runs_all_right(first); }) == "accepted";
    _exit(was_accepted && is_right && warnings == wanted_warnings ? 0 : 1);
  }

  static int status_of(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  std::vector<fs::path> files_ending(const std::string& extension) const {
    std::vector<fs::path> files;
    for (const fs::path& file : fs::directory_iterator(folder.path() / "cache")) {
      if (file.extension() == extension) files.push_back(file);
    }
    return files;
  }

  int warnings = 0;
  int compiled = 0;

 private:
  tb::Runtime start_with_config() {
    return tb::Runtime(folder.path() / "a.toml", [this](tb_log_level level, const char* text) {
      warnings += level == TB_LOG_WARNING ? 1 : 0;
      compiled += std::string_view(text).starts_with("compiling") ? 1 : 0;
    });
  }
};

TEST_F(SharedCache, IsFilledByThirtyTwoProcessesWhileSomeAreKilledMidWrite) {
  // All wait until the gate is closed.
  int gate[2];
  ASSERT_EQ(pipe(gate), 0);
  std::vector<pid_t> children;
  for (int k = 0; k < 32; ++k) {
    children.push_back(start_process(k, [&] {
      close(gate[1]);
      // The first does not wait, so it is sure to find an entry to write.
      if (char none = 0; k > 0 && read(gate[0], &none, 1) != 0) _exit(2);
      dies_mid_write = k % 4 == 0;
    }));
    if (k == 0) {
      ASSERT_TRUE(WIFSIGNALED(status_of(children[0])));
    }
  }
  close(gate[1]);
  close(gate[0]);
  size_t killed = 1;
  for (size_t k = 1; k < children.size(); ++k) {
    const int status = status_of(children[k]);
    const bool was_killed = k % 4 == 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    EXPECT_TRUE(was_killed || status == 0) << k;
    killed += was_killed ? 1 : 0;
  }
  EXPECT_EQ(files_ending(".partial").size(), killed);
  EXPECT_TRUE(runs_all_right(0));
  EXPECT_EQ(compiled, 0);
  EXPECT_EQ(warnings, 0);

  for (const fs::path& file : files_ending(".partial")) {
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(2));
  }
  fs::remove(files_ending(".tbc").at(0));
  EXPECT_TRUE(runs_all_right(0));
  EXPECT_EQ(files_ending(".partial").size(), 0U);
  EXPECT_EQ(files_ending(".tbc").size(), size_t{kKernels});
}

TEST_F(SharedCache, WithNoRoomCostsOneWarning) {
  const auto leave_no_room = [] {
    const rlimit little = {16, 16};
    setrlimit(RLIMIT_FSIZE, &little);
  };
  EXPECT_EQ(status_of(start_process(0, leave_no_room, 1)), 0);
  EXPECT_TRUE(fs::is_empty(folder.path() / "cache"));
}

TEST_F(SharedCache, GivesEntriesTheFoldersPermissionsWhateverTheUmask) {
  const fs::path cache = folder.path() / "cache";
  for (const auto& [of_folder, of_entry] : {std::pair{0770, 0660}, {01777, 0644}, {0700, 0600}}) {
    fs::remove_all(cache);
    fs::create_directory(cache);
    fs::permissions(cache, static_cast<fs::perms>(of_folder));
    ASSERT_EQ(status_of(start_process(0, [] { umask(077); })), 0);
    EXPECT_EQ(fs::status(files_ending(".tbc").at(0)).permissions(),
              static_cast<fs::perms>(of_entry));
  }
}

}  // namespace
}  // namespace tilebound
