// The part of the HIP runtime that the backend uses, declared here so that building needs no ROCm.
// Names and values are those of hip_runtime_api.h, from HIP 6.0 on.
#pragma once

#include "backends/gpu/host/vendor_api.h"

namespace tilebound::hip {

inline constexpr int kErrorNoDevice = 100;
inline constexpr int kMemcpyDefault = 4;
/// Without it the host may not see what a kernel wrote until it has waited for that kernel.
inline constexpr unsigned kHostMemoryCoherent = 0x40000000;

/// `hipDeviceProp_tR0600`.
struct alignas(8) DeviceProperties {
  std::array<char, 256> name;
  std::array<char, 904> unused;
  std::array<char, 256> target;  ///< Such as "gfx942:sramecc+:xnack-".
  std::array<char, 56> also_unused;
};

class Runtime final : public gpu::VendorApi {
 public:
  /// Opens and starts the runtime. With no `path` it takes the one that the process has already,
  /// whose streams and memory a framework passes. Else it asks the loader, then looks in ROCm.
  explicit Runtime(const std::string& path);

  std::string describe(int result) const override;
  void copy(gpu::Address destination, const void* source, size_t size,
            gpu::Stream stream) const override;

  Call<int*> get_version{this, "hipRuntimeGetVersion"};
  Call<DeviceProperties*, int> get_device_properties{this, "hipGetDevicePropertiesR0600"};
  Call<int*> get_device{this, "hipGetDevice"};
  Call<int> set_device{this, "hipSetDevice"};

 private:
  void forget_error() const noexcept override;

  Call<gpu::Address, const void*, size_t, int, gpu::Stream> copy_async_{this, "hipMemcpyAsync"};
  int (*take_last_error_)() = library_.find<int()>("hipGetLastError");
};

}  // namespace tilebound::hip
