#include "backends/cuda/driver.h"

#include "runtime/support/error.h"

namespace tilebound::cuda {
namespace {

gpu::SharedLibrary open_driver(const std::string& path) {
  return {"the CUDA driver",
          {path.empty() ? "libcuda.so.1" : path},
          "CUDA 12",
          "install NVIDIA's driver, or set backend.cuda.driver to the library's path"};
}

}  // namespace

int installed_driver_version(const std::string& path) {
  try {
    int version = 0;
    return open_driver(path).find<int(int*)>("cuDriverGetVersion")(&version) == 0 ? version : 0;
  } catch (const Error&) {
    return 0;
  }
}

Driver::Driver(const std::string& path) : VendorApi(Vendor::Cuda, open_driver(path)) {
  if (const int result = library_.find<int(unsigned)>("cuInit")(0)) {
    throw Error(ErrorCode::Target, "the CUDA driver did not start: {}", describe(result));
  }
}

std::string Driver::describe(int result) const {
  const auto text_from = [&](const char* getter) {
    const char* text = nullptr;
    library_.find<int(int, const char**)>(getter)(result, &text);
    return text ? std::string(text) : fmt::format("error {}", result);
  };
  return fmt::format("{} ({})", text_from("cuGetErrorName"), text_from("cuGetErrorString"));
}

int Driver::attribute_of(int device, int attribute) const {
  int value = 0;
  Call<int*, int, int>(this, "cuDeviceGetAttribute")(&value, attribute, device);
  return value;
}

void Driver::copy(gpu::Address destination, const void* source, size_t size,
                  gpu::Stream stream) const {
  copy_async_(destination, source, size, stream);
}

}  // namespace tilebound::cuda
