// The part of the CUDA driver API that the backend uses, declared here so that building needs no
// toolkit. Names and values are those of cuda.h.
#pragma once

#include <array>
#include <cstdint>

#include "backends/cuda/shared_library.h"

namespace tilebound::cuda {

using Context = struct ContextState*;
using Module = struct ModuleState*;
using Function = struct FunctionState*;
using Event = struct EventState*;
using MemoryPool = struct MemoryPoolState*;
using Stream = void*;
/// Under unified addressing a `CUdeviceptr` is a pointer, and is passed like one.
using Address = void*;

inline constexpr int kErrorOutOfMemory = 2;
inline constexpr int kErrorLaunchOutOfResources = 701;
inline constexpr int kDeviceAttributeMultiprocessorCount = 16;
inline constexpr int kDeviceAttributeComputeCapabilityMajor = 75;
inline constexpr int kDeviceAttributeComputeCapabilityMinor = 76;
inline constexpr int kDeviceAttributeMaxSharedMemoryPerBlockOptin = 97;
inline constexpr int kFuncAttributeMaxDynamicSharedSizeBytes = 8;
inline constexpr int kMemPoolAttrReleaseThreshold = 4;
/// By the logarithm of an element's bytes.
inline constexpr std::array kTensorMapUnsignedTypes = {0, 1, 2, 4};
inline constexpr int kTensorMapTf32 = 11;
inline constexpr int kLaunchAttributeClusterDimension = 4;
inline constexpr int kLaunchAttributeProgrammaticStreamSerialization = 6;
inline constexpr int kTensorMapL2Promotion128B = 2;
inline constexpr int kStreamCaptureModeRelaxed = 2;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kMemHostAllocDeviceMap = 2;

struct MemoryPoolProperties {
  int allocation_type = 1;  ///< Pinned.
  int handle_types = 0;
  int location_type = 1;  ///< A device.
  int location_id = 0;
  std::array<uint64_t, 9> reserved = {};
};

struct LaunchAttribute {
  int id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Stream stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

class Driver {
  SharedLibrary library_;

 public:
  /// An entry point. A call throws where the driver reports an error; `attempt` returns it.
  template <typename... Args>
  class Call {
   public:
    Call(const Driver* driver, const char* name)
        : driver_(driver), name_(name), function_(driver->library_.find<int(Args...)>(name)) {}

    int attempt(Args... args) const noexcept { return function_(args...); }
    void operator()(Args... args) const {
      if (const int result = function_(args...)) driver_->fail(name_, result);
    }

   private:
    const Driver* driver_;
    const char* name_;
    int (*function_)(Args...);
  };

  /// Opens and starts the driver: the installed one, unless there is a `path`.
  explicit Driver(const std::string& path);
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  /// Such as "CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)".
  std::string describe(int result) const;
  int attribute_of(int device, int attribute) const;

  Call<int*> get_version{this, "cuDriverGetVersion"};
  Call<int*> device_get_count{this, "cuDeviceGetCount"};
  Call<int*, int> device_get{this, "cuDeviceGet"};
  Call<char*, int, int> device_get_name{this, "cuDeviceGetName"};

  Call<Context*, int> primary_context_retain{this, "cuDevicePrimaryCtxRetain"};
  Call<int> primary_context_release{this, "cuDevicePrimaryCtxRelease_v2"};
  Call<Context*> context_get_current{this, "cuCtxGetCurrent"};
  Call<Context> context_push{this, "cuCtxPushCurrent_v2"};
  Call<Context*> context_pop{this, "cuCtxPopCurrent_v2"};
  Call<> context_synchronize{this, "cuCtxSynchronize"};
  Call<int*> exchange_capture_mode{this, "cuThreadExchangeStreamCaptureMode"};

  Call<Module*, const void*> module_load{this, "cuModuleLoadData"};
  Call<Module> module_unload{this, "cuModuleUnload"};
  Call<Function*, Module, const char*> module_get_function{this, "cuModuleGetFunction"};
  Call<Function, int, int> function_set_attribute{this, "cuFuncSetAttribute"};
  Call<int*, Function, int, size_t> count_resident_blocks{
      this, "cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  /// The map, its dtype, rank, address, lengths, strides, box and steps, and four modes.
  Call<void*, int, unsigned, Address, const uint64_t*, const uint64_t*, const uint32_t*,
       const uint32_t*, int, int, int, int>
      encode_tensor_map{this, "cuTensorMapEncodeTiled"};
  /// The function, the grid, the block, shared bytes, the stream, and parameters in two forms.
  Call<Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
       void**, void**>
      launch_kernel{this, "cuLaunchKernel"};
  Call<const LaunchConfig*, Function, void**, void**> launch_with{this, "cuLaunchKernelEx"};
  Call<int*, Function, const LaunchConfig*> count_resident_clusters{this,
                                                                    "cuOccupancyMaxActiveClusters"};

  Call<Address*, size_t> allocate{this, "cuMemAlloc_v2"};
  Call<Address> free{this, "cuMemFree_v2"};
  Call<void**, size_t, unsigned> host_allocate{this, "cuMemHostAlloc"};
  Call<void*> host_free{this, "cuMemFreeHost"};
  Call<MemoryPool*, const MemoryPoolProperties*> pool_create{this, "cuMemPoolCreate"};
  Call<MemoryPool> pool_destroy{this, "cuMemPoolDestroy"};
  Call<MemoryPool, int, void*> pool_set_attribute{this, "cuMemPoolSetAttribute"};
  Call<Address*, size_t, MemoryPool, Stream> allocate_async{this, "cuMemAllocFromPoolAsync"};
  Call<Address, Stream> free_async{this, "cuMemFreeAsync"};
  Call<Address, unsigned char, size_t, Stream> set_async{this, "cuMemsetD8Async"};
  Call<Address, const void*, size_t, Stream> copy_async{this, "cuMemcpyAsync"};

  Call<Stream*, unsigned> stream_create{this, "cuStreamCreate"};
  Call<Stream> stream_destroy{this, "cuStreamDestroy_v2"};
  Call<Stream, int*> stream_is_capturing{this, "cuStreamIsCapturing"};
  Call<Stream> stream_synchronize{this, "cuStreamSynchronize"};
  Call<Event*, unsigned> event_create{this, "cuEventCreate"};
  Call<Event> event_destroy{this, "cuEventDestroy_v2"};
  Call<Event, Stream> event_record{this, "cuEventRecord"};
  Call<Event> event_synchronize{this, "cuEventSynchronize"};
  Call<float*, Event, Event> event_elapsed_time{this, "cuEventElapsedTime"};

 private:
  [[noreturn]] void fail(const char* call, int result) const;
};

/// Makes a context current for a scope, and then the caller's again. Where it is current already,
/// that costs one query. It never throws: a failure shows in the calls that follow.
class InContext {
 public:
  InContext(const Driver& driver, Context context) noexcept : driver_(driver) {
    Context current = nullptr;
    driver.context_get_current.attempt(&current);
    has_pushed_ = current != context && driver.context_push.attempt(context) == 0;
  }
  ~InContext() {
    Context popped = nullptr;
    if (has_pushed_) driver_.context_pop.attempt(&popped);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  const Driver& driver_;
  bool has_pushed_;
};

/// For a scope, lets this thread allocate and load while some stream is being captured. Such calls
/// are no part of the graph, and the driver would otherwise spoil the capture for them.
class BesideCapture {
 public:
  explicit BesideCapture(const Driver& driver) noexcept : driver_(driver) {
    driver_.exchange_capture_mode.attempt(&mode_);
  }
  ~BesideCapture() { driver_.exchange_capture_mode.attempt(&mode_); }
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;

 private:
  const Driver& driver_;
  int mode_ = kStreamCaptureModeRelaxed;
};

/// Such as 12040, or 0 with no driver. It does not start the driver.
int installed_driver_version(const std::string& path);

}  // namespace tilebound::cuda
