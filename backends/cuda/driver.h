// The part of the CUDA driver API that the backend uses, declared here so that building needs no
// toolkit. Names and values are those of cuda.h.
#pragma once

#include "backends/gpu/host/vendor_api.h"

namespace tilebound::cuda {

using Context = struct ContextState*;

inline constexpr int kDeviceAttributeMultiprocessorCount = 16;
inline constexpr int kDeviceAttributeComputeCapabilityMajor = 75;
inline constexpr int kDeviceAttributeComputeCapabilityMinor = 76;
inline constexpr int kDeviceAttributeMaxSharedMemoryPerBlockOptin = 97;
inline constexpr int kFuncAttributeMaxDynamicSharedSizeBytes = 8;
/// By the logarithm of an element's bytes.
inline constexpr std::array kTensorMapUnsignedTypes = {0, 1, 2, 4};
inline constexpr int kTensorMapTf32 = 11;
inline constexpr int kTensorMapL2Promotion128B = 2;
inline constexpr int kLaunchAttributeClusterDimension = 4;
inline constexpr int kLaunchAttributeProgrammaticStreamSerialization = 6;

struct LaunchAttribute {
  int id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  gpu::Stream stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

class Driver final : public gpu::VendorApi {
 public:
  /// Opens and starts the driver: the installed one, unless there is a `path`.
  explicit Driver(const std::string& path);

  std::string describe(int result) const override;
  void copy(gpu::Address destination, const void* source, size_t size,
            gpu::Stream stream) const override;
  int attribute_of(int device, int attribute) const;

  Call<int*> get_version{this, "cuDriverGetVersion"};
  Call<int*, int> device_get{this, "cuDeviceGet"};
  Call<char*, int, int> device_get_name{this, "cuDeviceGetName"};

  Call<Context*, int> primary_context_retain{this, "cuDevicePrimaryCtxRetain"};
  Call<int> primary_context_release{this, "cuDevicePrimaryCtxRelease_v2"};
  Call<Context*> context_get_current{this, "cuCtxGetCurrent"};
  Call<Context> context_push{this, "cuCtxPushCurrent_v2"};
  Call<Context*> context_pop{this, "cuCtxPopCurrent_v2"};

  Call<gpu::Function, int, int> function_set_attribute{this, "cuFuncSetAttribute"};
  Call<int*, gpu::Function, int, size_t> count_resident_blocks{
      this, "cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  /// The map, its dtype, rank, address, lengths, strides, box and steps, and four modes.
  Call<void*, int, unsigned, gpu::Address, const uint64_t*, const uint64_t*, const uint32_t*,
       const uint32_t*, int, int, int, int>
      encode_tensor_map{this, "cuTensorMapEncodeTiled"};
  Call<const LaunchConfig*, gpu::Function, void**, void**> launch_with{this, "cuLaunchKernelEx"};
  Call<int*, gpu::Function, const LaunchConfig*> count_resident_clusters{
      this, "cuOccupancyMaxActiveClusters"};

 private:
  Call<gpu::Address, const void*, size_t, gpu::Stream> copy_async_{this, "cuMemcpyAsync"};
};

/// Such as 12040, or 0 with no driver. It does not start the driver.
int installed_driver_version(const std::string& path);

}  // namespace tilebound::cuda
