#include "tests/cuda_host/stand_in_driver.h"

#include <cuda.h>

#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

StandIn& stand_in() {
  static StandIn state;
  return state;
}

namespace {

StandIn& state = stand_in();

enum Needs : uint8_t { kNothing, kContext, kNoStrictCapture, kNoCapture };

CUresult admit(const char* name, Needs needs) {
  state.calls.emplace_back(name);
  if (state.has_shut_down) return CUDA_ERROR_DEINITIALIZED;
  if (needs >= kContext && (state.contexts.empty() || state.contexts.back() != &state)) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  if (state.is_capturing && needs >= (state.is_relaxed ? kNoCapture : kNoStrictCapture)) {
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return CUDA_SUCCESS;
}

template <typename Action>
CUresult call(const char* name, Needs needs, const Action& action) {
  const CUresult result = admit(name, needs);
  if (result == CUDA_SUCCESS) action();
  return result;
}

template <typename Handle>
CUresult make(const char* name, Needs needs, Handle* out, size_t size = 1) {
  if (size > state.memory_left) return CUDA_ERROR_OUT_OF_MEMORY;
  return call(name, needs, [&] {
    void* resource = std::memset(std::malloc(size), 0xAB, size);
    state.resources.insert(resource);
    *out = reinterpret_cast<Handle>(resource);
  });
}

template <typename Handle>
CUresult drop(const char* name, Needs needs, Handle handle) {
  auto* resource = reinterpret_cast<void*>(handle);
  return call(name, needs, [&] {
    if (state.resources.erase(resource) == 0) std::abort();
    std::free(resource);
  });
}

}  // namespace

// Drivers of CUDA 12 have only the first version.
#undef cuEventElapsedTime

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

CUresult cuInit(unsigned) { return admit(__func__, kNothing); }
CUresult cuDriverGetVersion(int* out) {
  return call(__func__, kNothing, [&] { *out = state.version; });
}
CUresult cuGetErrorName(CUresult error, const char** out) {
  *out = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : nullptr;
  return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGetErrorString(CUresult error, const char** out) { return cuGetErrorName(error, out); }

CUresult cuDeviceGetCount(int* out) {
  return call(__func__, kNothing, [&] { *out = static_cast<int>(state.archs.size()); });
}
CUresult cuDeviceGet(CUdevice* out, int ordinal) {
  return call(__func__, kNothing, [&] { *out = ordinal; });
}
CUresult cuDeviceGetName(char* out, int size, CUdevice) {
  return call(__func__, kNothing, [&] { std::strncpy(out, "Stand-in", size); });
}
CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *out = state.archs.at(device) / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *out = state.archs.at(device) % 10; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *out = 200'000; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *out = 7; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return admit(__func__, kNothing);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice) {
  *out = reinterpret_cast<CUcontext>(&state);
  return call(__func__, kNothing, [] { ++state.retained; });
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  return call(__func__, kNothing, [] { --state.retained; });
}
CUresult cuCtxGetCurrent(CUcontext* out) {
  return call(__func__, kNothing, [&] {
    *out = static_cast<CUcontext>(state.contexts.empty() ? nullptr : state.contexts.back());
  });
}
CUresult cuCtxPushCurrent(CUcontext context) {
  return call(__func__, kNothing, [&] { state.contexts.push_back(context); });
}
CUresult cuCtxPopCurrent(CUcontext*) {
  return call(__func__, kContext, [] { state.contexts.pop_back(); });
}
CUresult cuCtxSynchronize() { return admit(__func__, kNoCapture); }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  const bool was_relaxed = std::exchange(state.is_relaxed, *mode == CU_STREAM_CAPTURE_MODE_RELAXED);
  *mode = was_relaxed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_GLOBAL;
  return admit(__func__, kNothing);
}

CUresult cuModuleLoadData(CUmodule* out, const void* image) {
  state.images.emplace_back(static_cast<const char*>(image));
  if (state.images.back() == "too new") return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  return make(__func__, kNoStrictCapture, out);
}
CUresult cuModuleUnload(CUmodule module) { return drop(__func__, kNoStrictCapture, module); }
CUresult cuModuleGetFunction(CUfunction* out, CUmodule module, const char*) {
  return call(__func__, kContext, [&] { *out = reinterpret_cast<CUfunction>(module); });
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  return call(__func__, kContext, [&] { state.allowed_shared_bytes = value; });
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction, int threads, size_t) {
  return call(__func__, kContext, [&] { *out = 256 / threads; });
}
/// The map begins with the address, the last length, the last stride, and the last span of its box
/// plus 1000 times that axis's step.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType dtype, cuuint32_t rank,
                                void* address, const cuuint64_t* lengths, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  if (reinterpret_cast<uintptr_t>(map) % 64 != 0 || dtype != CU_TENSOR_MAP_DATA_TYPE_UINT16 ||
      steps[0] != 1 || interleave != CU_TENSOR_MAP_INTERLEAVE_NONE ||
      swizzle != CU_TENSOR_MAP_SWIZZLE_128B || promotion != CU_TENSOR_MAP_L2_PROMOTION_L2_128B ||
      fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return call(__func__, kContext, [&] {
    *map = {{reinterpret_cast<uintptr_t>(address), lengths[rank - 1], strides[rank - 2],
             box[rank - 1] + 1000 * steps[rank - 1]}};
  });
}
CUresult cuLaunchKernel(CUfunction, unsigned x, unsigned y, unsigned z, unsigned threads,
                        unsigned rows, unsigned layers, unsigned shared_bytes, CUstream stream,
                        void** each, void** extra) {
  if (x * y * z == 0 || rows * layers != 1 || extra ||
      static_cast<int>(shared_bytes) > state.allowed_shared_bytes) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  std::vector<uint64_t> parameters;
  for (const size_t words : state.parameter_words) {
    const auto* first = static_cast<uint64_t*>(*each++);
    parameters.insert(parameters.end(), first, first + words);
  }
  return call(__func__, kContext, [&] {
    state.launches.push_back({{x, y, z}, threads, shared_bytes, stream, parameters});
  });
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** each,
                          void** extra) {
  const CUresult result = cuLaunchKernel(
      function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
      config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, each, extra);
  if (result != CUDA_SUCCESS) return result;
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      state.launches.back().cluster = attribute.value.clusterDim.x;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      state.launches.back().starts_early =
          attribute.value.programmaticStreamSerializationAllowed != 0;
    }
  }
  return result;
}
CUresult cuOccupancyMaxActiveClusters(int* out, CUfunction, const CUlaunchConfig* config) {
  const bool fits = config->attrs[0].value.clusterDim.x <= state.largest_cluster;
  return call(__func__, kContext, [&] { *out = fits ? 3 : 0; });
}

CUresult cuMemAlloc(CUdeviceptr* out, size_t size) {
  return make(__func__, kNoStrictCapture, out, size);
}
CUresult cuMemFree(CUdeviceptr memory) { return drop(__func__, kNoStrictCapture, memory); }
CUresult cuMemHostAlloc(void** out, size_t size, unsigned flags) {
  if (flags != CU_MEMHOSTALLOC_DEVICEMAP) return CUDA_ERROR_INVALID_VALUE;
  return make(__func__, kNoStrictCapture, out, size);
}
CUresult cuMemFreeHost(void* memory) { return drop(__func__, kNoStrictCapture, memory); }
CUresult cuMemPoolCreate(CUmemoryPool* out, const CUmemPoolProps* properties) {
  const CUmemPoolProps plain{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                             .location = {CU_MEM_LOCATION_TYPE_DEVICE, properties->location.id}};
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the struct has no padding.
  if (std::memcmp(properties, &plain, sizeof plain) != 0) return CUDA_ERROR_INVALID_VALUE;
  return make(__func__, kNoStrictCapture, out);
}
CUresult cuMemPoolDestroy(CUmemoryPool pool) { return drop(__func__, kNoStrictCapture, pool); }
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void*) {
  if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) return CUDA_ERROR_INVALID_VALUE;
  return admit(__func__, kNothing);
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t size, CUmemoryPool, CUstream) {
  return make(__func__, kContext, out, size);
}
CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream) { return drop(__func__, kContext, memory); }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream) {
  return call(__func__, kContext, [&] { std::memset(reinterpret_cast<void*>(to), value, size); });
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream) {
  return call(__func__, kContext, [&] {
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), size);
  });
}

CUresult cuStreamCreate(CUstream* out, unsigned flags) {
  return flags == CU_STREAM_NON_BLOCKING ? make(__func__, kContext, out) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuStreamDestroy(CUstream stream) { return drop(__func__, kContext, stream); }
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  *status = state.is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return admit(__func__, kContext);
}
CUresult cuStreamSynchronize(CUstream) { return admit(__func__, kNoStrictCapture); }
CUresult cuEventCreate(CUevent* out, unsigned) { return make(__func__, kContext, out); }
CUresult cuEventDestroy(CUevent event) { return drop(__func__, kContext, event); }
CUresult cuEventRecord(CUevent, CUstream) { return admit(__func__, kContext); }
CUresult cuEventSynchronize(CUevent) { return admit(__func__, kNoStrictCapture); }
CUresult cuEventElapsedTime(float* out, CUevent, CUevent) {
  return call(__func__, kContext, [&] { *out = 250; });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
