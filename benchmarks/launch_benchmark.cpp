// What a launch costs on the host, with every check on.
#include <malloc.h>
#include <unistd.h>

#include <chrono>
#include <map>

#include "benchmarks/bare_cuda.h"
#include "benchmarks/workload.h"

namespace tilebound::benchmarks {
namespace {

constexpr int64_t kColumns = 64;

struct Subject {
  Subject(const Recipe& recipe, const std::string& device_name, int64_t rows)
      : device(runtime.device(device_name)),
        kernel(runtime.compile(recipe.file, recipe.source()).kernel(recipe.kernel).on(device)),
        operands(recipe, device, rows, kColumns) {
    launch();
  }

  void launch(tb_stream stream = nullptr) const { kernel.launch(operands.args(), stream); }

  tb::Runtime runtime = start_runtime();
  tb::Device device;
  tb::Kernel kernel;
  Operands operands;
};

/// From the C interface to a plugin that does nothing.
void repeated_checks(benchmark::State& state, const Recipe& recipe) {
  const Subject subject(recipe, "stub", 64);
  for (auto _ : state) subject.launch();
}

/// No launch has the sizes of an earlier one. The variants exist already.
void checks_of_new_sizes(benchmark::State& state, const Recipe& recipe) {
  constexpr int64_t kWarmUp = 2048;
  Subject subject(recipe, "stub", kWarmUp + state.max_iterations);
  int64_t rows = 0;
  const auto launch_next = [&] {
    subject.operands.set_rows(++rows);
    subject.launch();
  };
  while (rows < kWarmUp) launch_next();
  for (auto _ : state) launch_next();
}

/// One of `count` equal shares, the next at each launch. A kernel remembers only a few.
void checks_of_shares(benchmark::State& state, const Recipe& recipe, size_t count) {
  const Subject subject(recipe, "stub", 1 << 16);
  const tb::Args whole = subject.operands.args();
  tb_share share = {.count = count};
  std::vector<tb_arg> args(whole.data, whole.data + whole.size);
  args.push_back(tb::arg(share));
  subject.kernel.launch(args);
  for (auto _ : state) {
    share.index = (share.index + 1) % count;
    subject.kernel.launch(args);
  }
}

/// The contenders take turns. Each queues a burst that is too short to fill the driver's queue, so
/// the time is the host's alone.
void gpu_launch(benchmark::State& state, const Recipe& recipe) {
  constexpr int kBurst = 200;
  const Subject subject(recipe, "cuda:0", 64);
  const BareCuda cuda;
  const tb::Launch recorded = subject.kernel.record(subject.operands.args());
  std::map<std::string, std::vector<double>> seconds;
  const auto time_burst = [&](const char* name, const auto& launch) {
    cuda.wait();
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < kBurst; ++k) launch();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    return seconds[name].emplace_back(taken.count() / kBurst);
  };
  for (auto _ : state) {
    time_burst("bare", [&] { cuda.launch(); });
    state.SetIterationTime(time_burst("checked", [&] { subject.launch(cuda.stream()); }));
    time_burst("recorded", [&] { recorded(cuda.stream()); });
  }
  subject.device.synchronize();
  for (const auto& [name, samples] : seconds) state.counters[name + "_us"] = 1e6 * median(samples);
  state.counters["checked/bare"] = median(seconds["checked"]) / median(seconds["bare"]);
}

double resident_bytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void memory_growth(benchmark::State& state, const std::string& device) {
  constexpr int64_t kRows = 4096;
  Subject subject(recipe_named("add"), device, kRows);
  int64_t count = 0;
  const auto launch_next = [&] {
    subject.operands.set_rows(1 + count++ % kRows);
    subject.launch();
  };
  while (count < 8 * kRows) launch_next();
  subject.device.synchronize();
  const double resident = resident_bytes();
  const auto heap = static_cast<double>(mallinfo2().uordblks);
  for (auto _ : state) launch_next();
  subject.device.synchronize();
  const double heap_growth = static_cast<double>(mallinfo2().uordblks) - heap;
  state.counters["resident_growth_bytes"] = resident_bytes() - resident;
  state.counters["heap_growth_bytes"] = heap_growth;
}

const bool kIsRegistered = [] {
  for (const Recipe& recipe : recipes()) {
    const auto with_recipe = [&](const std::string& name, auto body) {
      return add(name + recipe.kernel, [&, body](benchmark::State& state) { body(state, recipe); });
    };
    with_recipe("checks/repeated/", repeated_checks);
    with_recipe("checks/new_sizes/", checks_of_new_sizes)->Iterations(100'000);
    with_recipe("gpu_launch/", gpu_launch)->UseManualTime()->Iterations(200);
  }
  for (const std::string kernel : {"add", "softmax", "layernorm"}) {
    for (const size_t count : {1, 1000}) {
      add((count == 1 ? "checks/share/" : "checks/new_share/") + kernel,
          [=](benchmark::State& state) { checks_of_shares(state, recipe_named(kernel), count); });
    }
  }
  for (const std::string device : {"cpu", "cuda:0"}) {
    add("memory_growth/" + device, [device](benchmark::State& state) {
      memory_growth(state, device);
    })->Iterations(1'000'000);
  }
  return true;
}();

}  // namespace
}  // namespace tilebound::benchmarks
