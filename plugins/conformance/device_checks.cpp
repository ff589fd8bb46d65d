#include <cmath>
#include <future>
#include <numeric>

#include "plugins/conformance/checks.h"

namespace tilebound::conformance {
namespace {

constexpr std::string_view kSource = R"(
@kernel
def count_up(x: InOut[i32, 1], by: i32, B: Const = 64):
    for i in grid(range(0, x.shape[0], B)):
        x[i:i+B] = x[i:i+B] + by

@kernel
def copy_row(x: InOut[i32, 2], source: Index, destination: Index):
    for _ in grid(1):
        x[destination, 0:16] = x[source, 0:16] + 1
)";

using Numbers = std::vector<int32_t>;

Numbers counting_from(int32_t first, size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

void write_numbers(const tb::Buffer& buffer, const Numbers& numbers, size_t first = 0) {
  buffer.write(numbers.data(), numbers.size() * sizeof(int32_t), first * sizeof(int32_t));
}

void expect_numbers(const tb::Buffer& buffer, const Numbers& expected, size_t first = 0) {
  Numbers actual(expected.size());
  buffer.read(actual.data(), actual.size() * sizeof(int32_t), first * sizeof(int32_t));
  for (size_t k = 0; k < actual.size(); ++k) {
    expect(actual[k] == expected[k], "element {} is {} instead of {}", first + k, actual[k],
           expected[k]);
  }
}

/// A tensor that holds 0, 1, 2, ..., and the kernel that adds to it.
struct Counters {
  static constexpr int64_t kCount = 1000;

  Counters(const tb::Runtime& runtime, const std::string& name)
      : device(runtime.device(name)),
        kernel(runtime.compile("devices.tb", kSource).kernel("count_up").on(device)),
        buffer(device.allocate(kCount * sizeof(int32_t))),
        tensor(buffer.data(), TB_I32, {kCount}, {}, device.info().memory) {
    write_numbers(buffer, counting_from(0, kCount));
  }

  void expect_added(int32_t total) const { expect_numbers(buffer, counting_from(total, kCount)); }

  tb::Device device;
  tb::Kernel kernel;
  tb::Buffer buffer;
  tb::Tensor tensor;
};

void launches_in_order(const tb::Runtime& runtime, const std::string& device) {
  const Counters counters(runtime, device);
  for (int by = 1; by <= 10; ++by) counters.kernel(counters.tensor, by);
  counters.expect_added(55);
}

void recorded_launch(const tb::Runtime& runtime, const std::string& device) {
  const Counters counters(runtime, device);
  tb::Launch launch = counters.kernel.record(tb::args(counters.tensor, 2));
  launch();
  launch();
  launch.set(tb::args(counters.tensor, -7));
  launch();
  counters.expect_added(-3);
}

void unloading_while_queued(const tb::Runtime& runtime, const std::string& device) {
  Counters counters(runtime, device);
  for (int k = 0; k < 20; ++k) counters.kernel(counters.tensor, 1);
  counters.kernel = {};
  counters.expect_added(20);
}

void timing(const tb::Runtime& runtime, const std::string& device) {
  const Counters counters(runtime, device);
  const std::string report =
      counters.kernel.measure(tb::args(counters.tensor, 1), nullptr, {.seconds = 0.01});
  constexpr std::string_view kKey = "\"median_seconds\":";
  const double seconds = std::stod(report.substr(report.find(kKey) + kKey.size()));
  expect(seconds > 0 && std::isfinite(seconds), "a launch is said to take {} s", seconds);
  counters.expect_added(0);
}

/// Each thread compiles a kernel of its own, and then launches that and one that all share.
void many_threads(const tb::Runtime& runtime, const std::string& device) {
  constexpr int kLaunches = 20;
  const Counters shared(runtime, device);
  std::vector<std::future<void>> threads;
  for (const int block : {8, 16, 32, 128}) {
    threads.push_back(std::async(std::launch::async, [&, block] {
      const Counters own(runtime, device);
      for (int k = 0; k < kLaunches; ++k) {
        own.kernel(own.tensor, block, block);
        shared.kernel(own.tensor, 1);
      }
      own.expect_added(kLaunches * (block + 1));
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

/// The rows lie 2^30 + 16 elements apart, so their offsets pass 2^32 bytes and then 2^31 elements.
void wide_offsets(const tb::Runtime& runtime, const std::string& name) {
  constexpr int64_t kStride = (int64_t{1} << 30) + 16;
  const tb::Device device = runtime.device(name);
  tb::Buffer buffer;
  try {
    buffer = device.allocate((2 * kStride + 16) * sizeof(int32_t));
  } catch (const tb::Error& error) {
    if (error.code() != TB_ERROR_LIMIT) throw;
    throw Verdict{Outcome::Skipped, error.info().message};
  }
  const tb::Tensor rows(buffer.data(), TB_I32, {3, 16}, {kStride, 1}, device.info().memory);
  for (int row = 0; row < 3; ++row)
    write_numbers(buffer, counting_from(100 * row, 16), row * kStride);
  const tb::Kernel copy_row = runtime.compile("devices.tb", kSource).kernel("copy_row").on(device);
  copy_row(rows, 1, 2);
  copy_row(rows, 2, 0);
  expect_numbers(buffer, counting_from(101, 16), 2 * kStride);
  expect_numbers(buffer, counting_from(102, 16));
}

}  // namespace

void check_device(Session& session, const tb::Runtime& runtime, const std::string& device) {
  const auto run = [&](const char* name, void (*check)(const tb::Runtime&, const std::string&)) {
    session.run(fmt::format("{}/device/{}", device, name), [&] { check(runtime, device); });
  };
  run("launches_in_order", launches_in_order);
  run("recorded_launch", recorded_launch);
  run("unloading_while_queued", unloading_while_queued);
  run("timing", timing);
  run("many_threads", many_threads);
  run("wide_offsets", wide_offsets);
}

void check_stored_code(Session& session, const tb::Runtime& runtime, const std::string& device) {
  session.run_afresh(device + "/device/code_of_another_process",
                     [&] { launches_in_order(runtime, device); });
}

}  // namespace tilebound::conformance
