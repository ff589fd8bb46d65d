#include "backends/cpu/device.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "backends/cpu/linkage.h"
#include "backends/llvm/loader.h"
#include "plugins/sdk/host_device.h"
#include "plugins/sdk/print.h"

namespace tilebound::cpu {
namespace {

/// Less work than this is done before another thread could have woken.
constexpr double kShareableNanoseconds = 8000;

/// An artifact is this, its architecture, a line end and an ELF object.
std::string heading_of_artifacts() { return fmt::format("tilebound-cpu {} ", kLinkageVersion); }

class Device final : public sdk::HostDevice {
 public:
  explicit Device(int64_t threads)
      : threads(threads > 0 && threads < tbb::info::default_concurrency()
                    ? static_cast<int>(threads)
                    : tbb::task_arena::automatic) {}

  std::unique_ptr<sdk::Executable> load(std::string_view artifact, uint64_t program_id) override;

  tbb::task_arena threads;
};

}  // namespace

struct Run {
  Device& device;
  uint64_t program_id;
  const uint64_t* slots;
  std::atomic<bool> has_faulted = false;
  /// Thrown once the generated code, which cannot be unwound, has returned.
  std::exception_ptr failure;
};

namespace {

/// Grows to the largest that this thread has needed, so a repeated launch allocates nothing.
std::byte* thread_arena(int64_t bytes) {
  struct alignas(kArenaAlignment) Line {
    std::byte bytes[kArenaAlignment];
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) * kArenaAlignment < bytes)
    lines = std::vector<Line>(bytes / kArenaAlignment + 1);
  return reinterpret_cast<std::byte*>(lines.data());
}

int64_t count_blocks(std::span<const int64_t> counts) {
  if (std::ranges::count(counts, 0) != 0) return 0;
  int64_t total = 1;
  for (const int64_t count : counts) {
    if (__builtin_mul_overflow(total, count, &total) || total < 0) {
      throw Error(ErrorCode::Limit, "the grid has 2^63 blocks or more");
    }
  }
  return total;
}

void share_blocks(Run& run, Blocks* blocks, int64_t count, double nanoseconds,
                  int64_t arena_bytes) {
  const auto run_range = [&](const tbb::blocked_range<int64_t>& range) {
    if (run.has_faulted.load(std::memory_order_relaxed)) return;
    blocks(&run, run.slots, thread_arena(arena_bytes), range.begin(), range.end());
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Nothing weaker orders streaming stores.
  };
  // A range is split only while it is longer than its grain.
  const auto grain = static_cast<size_t>(std::max(2 * kShareableNanoseconds / nanoseconds, 1.0));
  const tbb::blocked_range<int64_t> all(0, count, grain);
  if (!all.is_divisible() || run.device.threads.max_concurrency() == 1) return run_range(all);
  run.device.threads.execute([&] { tbb::parallel_for(all, run_range); });
}

void run_blocks(Run* run, Blocks* blocks, const int64_t* counts, int64_t rank, double nanoseconds,
                int64_t arena_bytes) noexcept {
  if (run->failure) return;
  try {
    const int64_t count = count_blocks({counts, counts + rank});
    if (count != 0) share_blocks(*run, blocks, count, nanoseconds, arena_bytes);
  } catch (...) {
    run->failure = std::current_exception();
  }
}

void report_fault(Run* run, sdk::Fault* fault) noexcept {
  if (run->has_faulted.exchange(true)) return;
  fault->program_id = run->program_id;
  run->device.report_fault(*fault);
}

void print(const char* words, const ir::Bits* values, int64_t count) noexcept {
  ir::Message message;
  std::vector<ir::DType> dtypes;
  for (int64_t k = 0; k <= count; ++k) {
    WordHeader header{};
    std::memcpy(&header, words, sizeof header);
    words += sizeof header;
    (k < count ? message.labels.emplace_back() : message.text).assign(words, header.size);
    dtypes.push_back(static_cast<ir::DType>(header.dtype));
    words += header.size;
  }
  sdk::print_line(message, std::span(dtypes).first(count), {values, values + count});
}

class Executable final : public sdk::Executable {
 public:
  Executable(Device& device, std::string_view object, uint64_t program_id)
      : device_(device),
        program_id_(program_id),
        object_(object, {{kRunBlocks, reinterpret_cast<void*>(run_blocks)},
                         {kFault, reinterpret_cast<void*>(report_fault)},
                         {kPrint, reinterpret_cast<void*>(print)}}),
        entry_(reinterpret_cast<Entry*>(object_.find(kEntry))) {}

  void launch(const sdk::Launch& launch) const override {
    Run run{device_, program_id_, launch.slots};
    entry_(&run, launch.slots);
    if (run.failure) std::rethrow_exception(run.failure);
  }

 private:
  Device& device_;
  uint64_t program_id_;
  llvm::LoadedObject object_;
  Entry* entry_;
};

std::unique_ptr<sdk::Executable> Device::load(std::string_view artifact, uint64_t program_id) {
  const std::string heading = heading_of_artifacts();
  const size_t line_end = artifact.find('\n');
  if (!artifact.starts_with(heading) || line_end == std::string_view::npos) {
    throw Error(ErrorCode::Plugin, "the compiled kernel is from a newer release, or is damaged")
        .with_fix("use the release that built it, or build it again");
  }
  const Isa& isa = isa_named(artifact.substr(heading.size(), line_end - heading.size()));
  if (!runs_on_host(isa)) {
    throw Error(ErrorCode::Target, "this processor cannot run code for `{}`", isa.name)
        .with_fix(fmt::format("compile for `{}`", host_isa().name));
  }
  return std::make_unique<Executable>(*this, artifact.substr(line_end + 1), program_id);
}

}  // namespace

std::unique_ptr<sdk::Device> make_device(int64_t threads) {
  return std::make_unique<Device>(threads);
}

std::string make_artifact(const Isa& isa, const std::string& object) {
  return heading_of_artifacts() + isa.name + '\n' + object;
}

}  // namespace tilebound::cpu
