// The calls that CUDA's driver and HIP's runtime have in common. They differ in name alone: the
// types and values here are those of both cuda.h and hip_runtime_api.h, and building needs neither.
#pragma once

#include <array>
#include <cstdint>

#include "backends/gpu/host/shared_library.h"

namespace tilebound::gpu {

using Module = struct ModuleState*;
using Function = struct FunctionState*;
using Event = struct EventState*;
using MemoryPool = struct MemoryPoolState*;
using Stream = void*;
/// Under unified addressing a device's address is a pointer, and is passed like one.
using Address = void*;

inline constexpr int kErrorOutOfMemory = 2;
inline constexpr int kErrorLaunchOutOfResources = 701;
inline constexpr int kMemPoolAttrReleaseThreshold = 4;
inline constexpr int kStreamCaptureModeRelaxed = 2;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kHostMemoryMapped = 2;

struct MemoryPoolProperties {
  int allocation_type = 1;  ///< Pinned.
  int handle_types = 0;
  int location_type = 1;  ///< A device.
  int location_id = 0;
  std::array<uint64_t, 9> reserved = {};
};

class VendorApi {
 protected:
  enum class Vendor : uint8_t { Cuda, Hip };

  VendorApi(Vendor vendor, SharedLibrary library) : vendor_(vendor), library_(std::move(library)) {}
  ~VendorApi() = default;

  Vendor vendor_;
  SharedLibrary library_;

 public:
  /// An entry point. A call throws where the library reports an error; `attempt` returns it.
  template <typename... Args>
  class Call {
   public:
    Call(const VendorApi* api, const char* name)
        : api_(api), name_(name), function_(api->library_.find<int(Args...)>(name)) {}
    Call(const VendorApi* api, const char* in_cuda, const char* in_hip)
        : Call(api, api->vendor_ == Vendor::Cuda ? in_cuda : in_hip) {}

    int attempt(Args... args) const noexcept {
      const int result = function_(args...);
      if (result != 0) api_->forget_error();
      return result;
    }
    void operator()(Args... args) const {
      if (const int result = attempt(args...)) api_->fail(name_, result);
    }

   private:
    const VendorApi* api_;
    const char* name_;
    int (*function_)(Args...);
  };

  VendorApi(const VendorApi&) = delete;
  VendorApi& operator=(const VendorApi&) = delete;

  /// Such as "CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)".
  virtual std::string describe(int result) const = 0;
  /// Queues a copy. Either side may be the host's.
  virtual void copy(Address destination, const void* source, size_t size, Stream stream) const = 0;

  Call<int*> device_get_count{this, "cuDeviceGetCount", "hipGetDeviceCount"};
  Call<> device_synchronize{this, "cuCtxSynchronize", "hipDeviceSynchronize"};
  Call<int*> exchange_capture_mode{this, "cuThreadExchangeStreamCaptureMode",
                                   "hipThreadExchangeStreamCaptureMode"};

  Call<Module*, const void*> module_load{this, "cuModuleLoadData", "hipModuleLoadData"};
  Call<Module> module_unload{this, "cuModuleUnload", "hipModuleUnload"};
  Call<Function*, Module, const char*> module_get_function{this, "cuModuleGetFunction",
                                                           "hipModuleGetFunction"};
  /// The function, the grid, the block, shared bytes, the stream, and arguments in two forms.
  Call<Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
       void**, void**>
      launch_kernel{this, "cuLaunchKernel", "hipModuleLaunchKernel"};

  Call<Address*, size_t> allocate{this, "cuMemAlloc_v2", "hipMalloc"};
  Call<Address> free{this, "cuMemFree_v2", "hipFree"};
  Call<void**, size_t, unsigned> host_allocate{this, "cuMemHostAlloc", "hipHostMalloc"};
  Call<void*> host_free{this, "cuMemFreeHost", "hipHostFree"};
  Call<MemoryPool*, const MemoryPoolProperties*> pool_create{this, "cuMemPoolCreate",
                                                             "hipMemPoolCreate"};
  Call<MemoryPool> pool_destroy{this, "cuMemPoolDestroy", "hipMemPoolDestroy"};
  Call<MemoryPool, int, void*> pool_set_attribute{this, "cuMemPoolSetAttribute",
                                                  "hipMemPoolSetAttribute"};
  Call<Address*, size_t, MemoryPool, Stream> allocate_async{this, "cuMemAllocFromPoolAsync",
                                                            "hipMallocFromPoolAsync"};
  Call<Address, Stream> free_async{this, "cuMemFreeAsync", "hipFreeAsync"};
  Call<Address, unsigned char, size_t, Stream> set_async{this, "cuMemsetD8Async",
                                                         "hipMemsetD8Async"};

  Call<Stream*, unsigned> stream_create{this, "cuStreamCreate", "hipStreamCreateWithFlags"};
  Call<Stream> stream_destroy{this, "cuStreamDestroy_v2", "hipStreamDestroy"};
  Call<Stream, int*> stream_is_capturing{this, "cuStreamIsCapturing", "hipStreamIsCapturing"};
  Call<Stream> stream_synchronize{this, "cuStreamSynchronize", "hipStreamSynchronize"};
  Call<Event*, unsigned> event_create{this, "cuEventCreate", "hipEventCreateWithFlags"};
  Call<Event> event_destroy{this, "cuEventDestroy_v2", "hipEventDestroy"};
  Call<Event, Stream> event_record{this, "cuEventRecord", "hipEventRecord"};
  Call<Event> event_synchronize{this, "cuEventSynchronize", "hipEventSynchronize"};
  Call<float*, Event, Event> event_elapsed_time{this, "cuEventElapsedTime", "hipEventElapsedTime"};

 private:
  /// Follows a failed call, for a library that would show the error to its other users.
  virtual void forget_error() const noexcept {}
  [[noreturn]] void fail(const char* call, int result) const;
};

/// What a thread must have current to reach one GPU.
class DeviceContext {
 public:
  static constexpr int kWasCurrent = -1;

  virtual ~DeviceContext() = default;

  /// Gives what `leave` needs, or `kWasCurrent` if it changed nothing, which costs one query.
  virtual int enter() const noexcept = 0;
  virtual void leave(int entered) const noexcept = 0;
};

/// Makes a context current for a scope, and then the caller's again. It never throws: a failure
/// shows in the calls that follow.
class InContext {
 public:
  explicit InContext(const DeviceContext& context) noexcept
      : context_(context), entered_(context.enter()) {}
  ~InContext() {
    if (entered_ != DeviceContext::kWasCurrent) context_.leave(entered_);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  const DeviceContext& context_;
  int entered_;
};

/// For a scope, lets this thread allocate and load while some stream is being captured. Such calls
/// are no part of the graph, and would otherwise spoil the capture.
class BesideCapture {
 public:
  explicit BesideCapture(const VendorApi& api) noexcept : api_(api) {
    api_.exchange_capture_mode.attempt(&mode_);
  }
  ~BesideCapture() { api_.exchange_capture_mode.attempt(&mode_); }
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;

 private:
  const VendorApi& api_;
  int mode_ = kStreamCaptureModeRelaxed;
};

}  // namespace tilebound::gpu
