// The time from a kernel's text to code that is ready to launch.
#include <chrono>

#include "benchmarks/workload.h"

namespace tilebound::benchmarks {
namespace {

/// Parses, proves, compiles or finds, and loads, in a runtime that has not seen the kernel. The
/// plugin, its compiler and the driver have been started by then.
double seconds_to_prepare(const Recipe& recipe, const std::string& device_name,
                          const ScratchFolder* cache) {
  const tb::Runtime runtime = start_runtime(cache);
  const tb::Device device = runtime.device(device_name);
  runtime.compile("start.tb", "@kernel\ndef k():\n    for _ in grid(1):\n        pass\n")
      .kernel("k")
      .on(device)
      .record({});
  const Operands operands(recipe, device, 64, 4096);
  const std::string source = recipe.source();

  const auto start = std::chrono::steady_clock::now();
  const tb::Kernel kernel = runtime.compile(recipe.file, source).kernel(recipe.kernel).on(device);
  kernel.record(operands.args());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void add_preparation(const std::string& name, const Recipe& recipe, const std::string& device,
                     bool has_cache, int iterations) {
  const auto body = [&recipe, device, has_cache](benchmark::State& state) {
    const ScratchFolder folder;
    const ScratchFolder* cache = has_cache ? &folder : nullptr;
    if (has_cache) seconds_to_prepare(recipe, device, cache);
    std::vector<double> samples;
    for (auto _ : state) {
      state.SetIterationTime(samples.emplace_back(seconds_to_prepare(recipe, device, cache)));
    }
    state.counters["median_ms"] = 1e3 * median(samples);
  };
  add(name + '/' + recipe.kernel, body)
      ->UseManualTime()
      ->Iterations(iterations)
      ->Unit(benchmark::kMillisecond);
}

const bool kIsRegistered = [] {
  for (const Recipe& recipe : recipes())
    add_preparation("parse_and_prove", recipe, "stub", false, 50);
  for (const std::string device : {"cpu", "cuda:0"}) {
    add_preparation("first_compile/" + device, recipe_named("softmax"), device, false, 5);
    add_preparation("disk_hit/" + device, recipe_named("softmax"), device, true, 20);
  }
  return true;
}();

}  // namespace
}  // namespace tilebound::benchmarks
