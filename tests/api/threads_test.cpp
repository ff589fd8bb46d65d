// Meant to be run under ThreadSanitizer too.
#include <thread>

#include "tests/api/fixtures.h"

namespace tilebound {
namespace {

using Threads = ApiTest;

void on_sixteen_threads(int rounds, const std::function<void(int thread, int round)>& work) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 16; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < rounds; ++round) work(thread, round);
    });
  }
}

TEST_F(Threads, LaunchOneKernelWhileItsVariantsAreMade) {
  const tb::Module module = runtime.compile("test.tb", kDouble);
  on_sixteen_threads(40, [&](int thread, int round) {
    const tb::Kernel kernel = module.kernel("k").on(runtime.device("debug"));
    const int columns = 1 + (thread + round) % 9;
    std::vector<float> in = counting(2 * columns);
    std::vector<float> out(in.size());
    const tb::Tensor x(in.data(), {2, columns});
    kernel(x, tb::Tensor(out.data(), {2, columns}), 2 + round % 3);
    kernel(x, x);
    EXPECT_EQ(out, in);
    EXPECT_EQ(out.back(), 2.0F * (2 * columns - 1));
    EXPECT_THAT(refusal_of([&] { kernel(x, tb::Tensor(out.data(), {1, columns})); }),
                is_error("contract"));
    runtime.synchronize();
  });
}

TEST_F(Threads, SolveObligationsForNewSizes) {
  const tb::Kernel kernel = compile(R"(@kernel
def k(y: Out[f32, 1], p: Index, q: Index):
    for i, j in grid(4, 4):
        y[i * p + j * q] = 1.0
)");
  on_sixteen_threads(12, [&](int thread, int round) {
    const int p = 1 + thread % 6;
    const int q = 1 + round;
    const bool meets = std::max(p, q) / std::gcd(p, q) < 4;
    std::vector<float> out(64);
    EXPECT_THAT(refusal_of([&] { kernel(tb::Tensor(out.data(), {64}), p, q); }),
                testing::StartsWith(meets ? "error[race]" : "accepted"));
  });
}

TEST_F(Threads, PrepareAndLaunchWhileOthersTune) {
  const tb::Kernel kernel = compile(kDouble).on(runtime.device("stub:7"));
  on_sixteen_threads(6, [&](int thread, int round) {
    std::vector<float> memory(64);
    const tb::Tensor x(static_cast<void*>(memory.data()), TB_F32, {1 << round, 2}, {},
                       {TB_MEMORY_CUDA, 7});
    if (thread % 2 == 0) kernel.prepare(tb::args(x, x), nullptr, {1e-6, {}});
    EXPECT_EQ(refusal_of([&] { kernel(x, x); }), "accepted");
  });
}

}  // namespace
}  // namespace tilebound
