// The sums of a matrix's rows and columns through the C++ wrapper, on host memory.
#include <iostream>
#include <numeric>
#include <tilebound.hpp>

constexpr std::string_view kSource = R"(
@kernel
def row_sums(x: In[f32, 2], sums: Out[f32, 1]):
    M, N = x.shape
    require(sums.shape[0] == M)
    for r in grid(M):
        total = zeros((64,), f32)
        for j in range(0, N, 64):
            total += pad(x[r, j:j+64], 0)
        sums[r] = sum(total)
)";

int main() try {
  const tb::Runtime runtime;
  const tb::Kernel row_sums = runtime.compile("row_sums.tb", kSource).kernel("row_sums");

  std::vector<float> x(3 * 100);
  std::iota(x.begin(), x.end(), 0.0F);
  std::vector<float> sums(100);

  const tb::Tensor matrix(x.data(), {3, 100});
  const tb::Tensor by_row(sums.data(), {3}, {1});
  std::cout << row_sums.explain(tb::args(matrix, by_row)).text() << "\n";
  row_sums(matrix, by_row);
  std::cout << "row 2: " << sums[2] << "\n";

  // A recorded launch is checked once, and again whenever it changes.
  tb::Launch launch = row_sums.record(tb::args(matrix, by_row));
  const tb::Tensor transposed(x.data(), {100, 3}, {1, 100});
  try {
    launch.set(tb::args(transposed, by_row));
  } catch (const tb::Error& refusal) {
    std::cout << refusal.what() << "\n";
  }
  launch.set(tb::args(transposed, tb::Tensor(sums.data(), {100})));
  launch();
  std::cout << "column 99: " << sums[99] << "\n";
  return 0;
} catch (const tb::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
