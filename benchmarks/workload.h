// The library's kernels, with tensors to run them on. Benchmarks run from the source root.
#pragma once

#include <benchmark/benchmark.h>

#include <deque>
#include <tilebound.hpp>

#include "tests/host/scratch_folder.h"

namespace tilebound::benchmarks {

/// A kernel of the library, and the form of its tensors.
struct Recipe {
  struct Operand {
    std::string
        axes;  ///< A letter for each: "r" has one position for each row, "c" for each column.
    tb_dtype dtype = TB_F32;
  };

  std::string file;
  std::string kernel;
  std::vector<Operand> operands;

  std::string source() const;
};

const std::vector<Recipe>& recipes();
const Recipe& recipe_named(const std::string& kernel);

/// A runtime with a disk cache in `folder`, or none. It also has the device "stub", whose launches
/// do nothing.
tb::Runtime start_runtime(const ScratchFolder* folder = nullptr);

/// A recipe's tensors on a device. Floats are random, and integers are 0.
class Operands {
 public:
  Operands(const Recipe& recipe, const tb::Device& device, int64_t rows, int64_t columns);
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;

  tb::Args args() const { return args_; }
  /// Views the same memory with fewer rows.
  void set_rows(int64_t rows) {
    for (int64_t* length : row_lengths_) *length = rows;
  }
  size_t bytes() const;

 private:
  std::vector<tb::Buffer> buffers_;
  std::deque<std::vector<int64_t>> shapes_;
  std::deque<tb_tensor> tensors_;
  std::vector<int64_t*> row_lengths_;
  std::vector<tb_arg> args_;
};

double median(std::vector<double> values);

/// Registers `body`. It is skipped, with the reason, where its device is missing.
benchmark::internal::Benchmark* add(const std::string& name,
                                    std::function<void(benchmark::State&)> body);

}  // namespace tilebound::benchmarks
