#include "benchmarks/workload.h"

#include <algorithm>
#include <random>
#include <sstream>

namespace tilebound::benchmarks {
namespace {

std::vector<std::byte> random_elements(size_t count, tb_dtype dtype) {
  std::vector<std::byte> bytes(count * tb_dtype_bits(dtype) / 8);
  if (dtype != TB_F32) return bytes;
  std::minstd_rand random(count);
  std::uniform_real_distribution<float> value(-2, 2);
  std::generate_n(reinterpret_cast<float*>(bytes.data()), count, [&] { return value(random); });
  return bytes;
}

}  // namespace

std::string Recipe::source() const {
  const std::ifstream stream("frontend_api/kernels/" + file);
  if (!stream) throw std::runtime_error("run the benchmarks from the root of the source tree");
  return (std::ostringstream() << stream.rdbuf()).str();
}

const std::vector<Recipe>& recipes() {
  static const std::vector<Recipe> all = {
      {"add.tb", "add", {{"r"}, {"r"}, {"r"}}},
      {"transpose.tb", "transpose", {{"rc"}, {"cr"}}},
      {"rows.tb", "softmax", {{"rc"}, {"rc"}}},
      {"rows.tb", "rmsnorm", {{"rc"}, {"c"}, {"rc"}}},
      {"rows.tb", "layernorm", {{"rc"}, {"c"}, {"c"}, {"rc"}}},
      {"gather.tb", "gather", {{"rc"}, {"r", TB_I32}, {"rc"}}},
  };
  return all;
}

const Recipe& recipe_named(const std::string& kernel) {
  return *std::ranges::find(recipes(), kernel, &Recipe::kernel);
}

tb::Runtime start_runtime(const ScratchFolder* folder) {
  unsetenv("TILEBOUND_CACHE_DIR");
  const auto build = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  std::ostringstream toml;
  toml << "runtime.plugin_paths = [" << build / "tests/plugins/libtilebound_stub.so" << "]\n"
       << "cache.dir = " << (folder != nullptr ? folder->path() : "") << '\n';
  return tb::Runtime(ScratchFolder().write("benchmarks.toml", toml.str()));
}

Operands::Operands(const Recipe& recipe, const tb::Device& device, int64_t rows, int64_t columns) {
  for (const Recipe::Operand& operand : recipe.operands) {
    std::vector<int64_t>& shape = shapes_.emplace_back(operand.axes.size());
    size_t count = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = operand.axes[axis] == 'r' ? rows : columns;
      if (operand.axes[axis] == 'r') row_lengths_.push_back(&shape[axis]);
      count *= shape[axis];
    }
    const std::vector<std::byte> elements = random_elements(count, operand.dtype);
    const tb::Buffer& buffer = buffers_.emplace_back(device.allocate(elements.size()));
    buffer.write(elements.data(), elements.size());
    tensors_.push_back({.data = buffer.data(),
                        .dtype = operand.dtype,
                        .rank = static_cast<int32_t>(shape.size()),
                        .shape = shape.data(),
                        .memory = device.info().memory});
    args_.push_back(tb::arg(tensors_.back()));
  }
}

size_t Operands::bytes() const {
  size_t total = 0;
  for (const tb::Buffer& buffer : buffers_) total += buffer.size();
  return total;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

benchmark::internal::Benchmark* add(const std::string& name,
                                    std::function<void(benchmark::State&)> body) {
  const auto run = [body = std::move(body)](benchmark::State& state) {
    try {
      body(state);
    } catch (const tb::Error& error) {
      if (error.code() != TB_ERROR_TARGET) throw;
      state.SkipWithError(error.info().message);
    }
  };
  return benchmark::RegisterBenchmark(name.c_str(), run);
}

}  // namespace tilebound::benchmarks
