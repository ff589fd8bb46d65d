// A matrix product and a halo stencil, spread over MPI ranks on unlike devices. The configuration
// gives each rank its device, and each holds only the regions that its share of the grid touches.
// To check the result, rank 0 then does all the work again by itself.
//
//     TILEBOUND_CONFIG=configs/gpu_and_cpu.toml mpirun -n 4 example_spread spread.tb [SIZE]
#include <cstdio>
#include <cstdlib>

#include "held_matrix.h"

namespace spread {
namespace {

constexpr int kSteps = 6;
/// A real job would measure these.
constexpr double kCardWeight = 4;
constexpr double kCpuWeight = 1;

/// A whole number from -2 to 2, as the bits of an f16. Sums of their products are exact in any
/// order, so unlike devices agree to the last bit.
uint16_t small_number(int64_t row, int64_t column) {
  static constexpr std::array<uint16_t, 5> kBits = {0xC000, 0xBC00, 0, 0x3C00, 0x4000};
  return kBits.at((row * row + 3 * column + row * column / 7) % 5);
}

float temperature(int64_t row, int64_t column) { return static_cast<float>(row * column % 97); }

tb::Region whole(const Extents& shape) { return {{0, 0}, shape}; }

std::string to_string(const char* name, const tb::Region& region) {
  const auto slice = [&](int axis) {
    return std::to_string(region.start[axis]) + ":" +
           std::to_string(region.start[axis] + region.shape[axis]);
  };
  return std::string(" ") + name + "[" + slice(0) + ", " + slice(1) + "]";
}

class Job {
 public:
  Job(const std::string& kernels, int64_t size)
      : device_(runtime_.best_device()),
        module_(runtime_.load(kernels)),
        share_(weigh_ranks(device_)),
        size_(size) {}

  bool multiply() const {
    const tb::Kernel matmul = module_.kernel("matmul").on(device_);
    const Extents a_shape = {size_, size_ / 2 + 1};
    const Extents b_shape = {size_ / 2 + 1, size_ / 2};
    const Extents c_shape = {size_, size_ / 2};
    const auto product = [&](const std::vector<tb::Regions>& regions, const auto&... share) {
      const HeldMatrix<uint16_t> a(device_, TB_F16, a_shape, regions[0].needs);
      const HeldMatrix<uint16_t> b(device_, TB_F16, b_shape, regions[1].needs);
      HeldMatrix<float> c(device_, TB_F32, c_shape, regions[2].needs);
      a.fill(small_number);
      b.fill(small_number);
      matmul(a.tensor(), b.tensor(), c.tensor(), share...);
      device_.synchronize();
      return c;
    };
    const auto regions_of = [&](const auto&... share) {
      return matmul.regions(tb::args(tb::Tensor::placeholder(TB_F16, a_shape),
                                     tb::Tensor::placeholder(TB_F16, b_shape),
                                     tb::Tensor::placeholder(TB_F32, c_shape), share...));
    };
    const std::vector<tb::Regions> own = regions_of(share_);
    say("matmul", to_string("a", own[0].needs) + to_string("b", own[1].needs) +
                      to_string("out", own[2].needs));
    return agrees("matmul", product(own, share_), own[2].writes, c_shape,
                  [&] { return product(regions_of()); });
  }

  bool relax() const {
    const tb::Kernel relax = module_.kernel("relax").on(device_);
    const Extents shape = {size_, size_ / 2};
    const tb::Tensor plate = tb::Tensor::placeholder(TB_F32, shape);
    const std::vector<tb::Regions> own = relax.regions(tb::args(plate, plate, share_));
    say("stencil", to_string("x", own[0].reads) + to_string("out", own[1].writes));

    // Each step's output is the next one's input, so both plates have room for the halo.
    const auto evolve = [&](const tb::Region& held, const Exchange* halo, const auto&... share) {
      HeldMatrix<float> now(device_, TB_F32, shape, held);
      HeldMatrix<float> next(device_, TB_F32, shape, held);
      now.fill(temperature);
      for (int step = 0; step < kSteps; ++step) {
        relax(now.tensor(), next.tensor(), share...);
        if (halo != nullptr) (*halo)(next, next);
        std::swap(now, next);
      }
      device_.synchronize();
      return now;
    };
    const Exchange halo(own[1].writes, own[0].reads);
    return agrees("stencil", evolve(own[0].reads, &halo, share_), own[1].writes, shape,
                  [&] { return evolve(whole(shape), nullptr); });
  }

 private:
  static tb::Share weigh_ranks(const tb::Device& device) {
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const double own = device.info().memory.kind == TB_MEMORY_HOST ? kCpuWeight : kCardWeight;
    std::vector<double> weights(ranks);
    MPI_Allgather(&own, 1, MPI_DOUBLE, weights.data(), 1, MPI_DOUBLE, MPI_COMM_WORLD);
    return {static_cast<size_t>(rank), std::move(weights)};
  }

  void say(const char* what, const std::string& regions) const {
    std::printf("%s: rank %zu on %s has%s\n", what, share_.get().index, device_.info().name,
                regions.c_str());
    std::fflush(stdout);
  }

  /// Gathers what the ranks wrote on rank 0, and compares it with what `alone` gives there.
  template <typename Alone>
  bool agrees(const char* what, const HeldMatrix<float>& part, const tb::Region& written,
              const Extents& shape, Alone alone) const {
    const bool is_first = share_.get().index == 0;
    const tb::Region wanted = whole(is_first ? shape : Extents{0, 0});
    const HeldMatrix<float> gathered(device_, TB_F32, shape, wanted);
    Exchange(written, wanted)(part, gathered);
    if (!is_first) return true;
    const std::vector<float> values = gathered.read(wanted);
    const bool is_same = values == alone().read(wanted);
    double sum = 0;
    for (const float value : values) sum += value;
    std::printf("%s: %zu ranks %s %s alone; the sum is %.4f\n", what, share_.get().count,
                is_same ? "give the result of" : "DIFFER from", device_.info().name, sum);
    return is_same;
  }

  tb::Runtime runtime_;
  tb::Device device_;
  tb::Module module_;
  tb::Share share_;
  int64_t size_;
};

}  // namespace
}  // namespace spread

int main(int argc, char** argv) {
  const int64_t size = argc == 3 ? std::strtoll(argv[2], nullptr, 10) : 1000;
  if (argc < 2 || argc > 3 || size < 2 || size > 50'000) {
    std::fputs("usage: example_spread KERNELS.tb|KERNELS.tbb [SIZE from 2 to 50000]\n", stderr);
    return 2;
  }
  MPI_Init(&argc, &argv);
  bool agrees = false;
  try {
    const spread::Job job(argv[1], size);
    agrees = job.multiply();
    agrees = job.relax() && agrees;
  } catch (const std::exception& error) {
    // The other ranks may be waiting for this one.
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return agrees ? 0 : 1;
}
