// The time from opening a file to the end of a kernel's first launch, which only a new process can
// show. The device is open beforehand, so its driver has started.
//
//     tilebound_first_launch FILE KERNEL DEVICE DTYPE RANK LENGTH TENSORS
#include <chrono>
#include <cstdio>
#include <tilebound.hpp>

int main(int argc, char** argv) try {
  if (argc != 8) {
    std::fprintf(stderr, "usage: %s FILE KERNEL DEVICE DTYPE RANK LENGTH TENSORS\n", argv[0]);
    return 2;
  }
  const tb::Runtime runtime;
  const tb::Device device = runtime.device(argv[3]);
  const tb_dtype dtype = tb_dtype_from_name(argv[4]);
  const tb::Tensor::Extents shape(std::stoul(argv[5]), std::stol(argv[6]));
  size_t bytes = tb_dtype_bits(dtype) / 8;
  for (const int64_t length : shape) bytes *= length;

  std::vector<tb::Buffer> buffers;
  std::vector<tb::Tensor> tensors;
  std::vector<tb_arg> args;
  for (int left = std::stoi(argv[7]); left > 0; --left) {
    const tb::Buffer& buffer = buffers.emplace_back(device.allocate(bytes));
    buffer.write(std::string(bytes, '\0').data(), bytes);
    args.push_back(tb::arg(tensors.emplace_back(buffer.data(), dtype, shape, tb::Tensor::Extents(),
                                                device.info().memory)));
  }

  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const auto milliseconds = [&] {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };
  const tb::Module module = runtime.load(argv[1]);
  const double opened = milliseconds();
  module.kernel(argv[2]).on(device).launch(args);
  device.synchronize();
  std::printf("opened after %.2f ms, first launch finished after %.2f ms\n", opened,
              milliseconds());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
