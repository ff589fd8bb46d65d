#include "backends/hip/runtime.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/support/error.h"

namespace tilebound::hip {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> usual_places() {
  // PyTorch's wheels bring a runtime of their own, whose name has no version.
  const std::vector<std::string> names = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"};
  if (const auto loaded = std::ranges::find_if(names, gpu::is_loaded); loaded != names.end()) {
    return {*loaded};
  }
  std::vector<std::string> places = names;
  const char* configured = std::getenv("ROCM_PATH");
  const fs::path folder = fs::path(configured ? configured : "/opt/rocm") / "lib";
  for (const std::string& name : names) {
    std::error_code unreadable;
    if (fs::exists(folder / name, unreadable)) places.push_back(folder / name);
  }
  return places;
}

}  // namespace

Runtime::Runtime(const std::string& path)
    : VendorApi(Vendor::Hip,
                {"the HIP runtime", path.empty() ? usual_places() : std::vector{path}, "ROCm 6",
                 "install ROCm, or set backend.hip.runtime to the path of libamdhip64.so"}) {
  int count = 0;
  const int result = device_get_count.attempt(&count);
  if (result == 0) return;
  Error error(ErrorCode::Target, "the HIP runtime did not start: {}", describe(result));
  if (result != kErrorNoDevice) throw std::move(error);
  throw std::move(error).with_fix(
      "check that the amdgpu driver is loaded, that this user may open /dev/kfd, and that "
      "HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES leave a GPU");
}

std::string Runtime::describe(int result) const {
  const auto text_from = [&](const char* getter) {
    return library_.find<const char*(int)>(getter)(result);
  };
  return fmt::format("{} ({})", text_from("hipGetErrorName"), text_from("hipGetErrorString"));
}

void Runtime::copy(gpu::Address destination, const void* source, size_t size,
                   gpu::Stream stream) const {
  copy_async_(destination, source, size, kMemcpyDefault, stream);
}

/// A framework asks for the thread's last error after its own launches, and would take ours for one
/// of them.
void Runtime::forget_error() const noexcept { take_last_error_(); }

}  // namespace tilebound::hip
