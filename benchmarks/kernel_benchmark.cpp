// The rate at which the library's kernels move bytes, on aligned and on ragged shapes.
#include "benchmarks/workload.h"

namespace tilebound::benchmarks {
namespace {

void throughput(benchmark::State& state, const Recipe& recipe, const std::string& device_name) {
  constexpr int kBurst = 10;
  const tb::Runtime runtime = start_runtime();
  const tb::Device device = runtime.device(device_name);
  const bool is_flat = recipe.operands[0].axes.size() == 1;
  const Operands operands(recipe, device, state.range(0) * (is_flat ? state.range(1) : 1),
                          state.range(1));
  const tb::Kernel kernel =
      runtime.compile(recipe.file, recipe.source()).kernel(recipe.kernel).on(device);
  kernel.launch(operands.args());
  device.synchronize();
  while (state.KeepRunningBatch(kBurst)) {
    for (int k = 0; k < kBurst; ++k) kernel.launch(operands.args());
    device.synchronize();
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(operands.bytes()));
}

const bool kIsRegistered = [] {
  for (const auto& [device, rows] :
       {std::pair<std::string, int64_t>("cpu", 2048), {"cuda:0", 16384}}) {
    for (const std::string kernel : {"add", "transpose", "softmax", "rmsnorm"}) {
      add("kernel/" + device + '/' + kernel,
          [kernel, device = device](benchmark::State& state) {
            throughput(state, recipe_named(kernel), device);
          })
          ->Args({rows, 4096})
          ->Args({rows - 3, 4093})
          ->UseRealTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace tilebound::benchmarks
