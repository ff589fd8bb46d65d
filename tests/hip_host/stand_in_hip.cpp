// No package has HIP's headers, so the signatures and values here are written out a second time
// from hip_runtime_api.h of HIP 6.3, and share nothing with the backend's.
#include "tests/hip_host/stand_in_hip.h"

#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>

#include "tests/hip_host/code_object.h"

StandIn& stand_in() {
  static StandIn state;
  return state;
}

namespace {

StandIn& state = stand_in();

enum Result : int {  // NOLINT(performance-enum-size): it is hipError_t.
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidConfiguration = 9,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kNoBinaryForGpu = 209,
  kInvalidHandle = 400,
  kNotFound = 500,
  kCaptureUnsupported = 900,
};

constexpr size_t kPropertiesBytes = 1472;
constexpr size_t kArchNameOffset = 1160;
constexpr unsigned kMappedAndCoherent = 0x2 | 0x40000000;
constexpr int kRelaxed = 2;

struct PoolProperties {
  int allocation_type;
  int handle_types;
  int location_type;
  int location_id;
  std::array<char, 72> rest;
};

struct Function {
  int device;
  KernelMetadata metadata;
};
/// By module and name.
std::map<void*, std::map<std::string, Function>> functions;

enum Capture : uint8_t { kAny, kRelaxedOnly, kNever };

Result fail(Result error) { return static_cast<Result>(state.last_error = error); }

template <typename Action>
Result call(const char* name, Capture capture, const Action& action) {
  state.calls.emplace_back(name);
  if (state.is_capturing && capture >= (state.is_relaxed ? kNever : kRelaxedOnly)) {
    state.has_spoiled_capture = true;
    return fail(kCaptureUnsupported);
  }
  action();
  return kSuccess;
}

Result call(const char* name, Capture capture) {
  return call(name, capture, [] {});
}

Result make(const char* name, Capture capture, void** out, size_t size = 1) {
  if (size > state.memory_left) return fail(kOutOfMemory);
  return call(name, capture, [&] {
    constexpr size_t kAlignment = 256;
    *out = std::memset(std::aligned_alloc(kAlignment, (size / kAlignment + 1) * kAlignment), 0xAB,
                       size);
    state.resources[*out] = state.current_device;
  });
}

Result drop(const char* name, Capture capture, void* resource) {
  if (!state.resources.contains(resource)) return fail(kInvalidHandle);
  return call(name, capture, [&] {
    state.resources.erase(resource);
    std::free(resource);
  });
}

/// The same processor, and each feature that the code names as the device has it.
bool runs_on(const std::string& code, const std::string& device) {
  std::istringstream parts(code);
  for (std::string part; std::getline(parts, part, ':');) {
    if ((":" + device + ":").find(":" + part + ":") == std::string::npos) return false;
  }
  return true;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// No part of HIP: it is for tests in other languages.
int device_of_last_launch(void** stream) {
  *stream = state.launches.back().stream;
  return state.launches.back().device;
}

int hipRuntimeGetVersion(int* out) {
  return call(__func__, kAny, [&] { *out = 60342134; });
}
const char* hipGetErrorName(int error) {
  return error == kNoDevice         ? "hipErrorNoDevice"
         : error == kNoBinaryForGpu ? "hipErrorNoBinaryForGpu"
                                    : "hipErrorUnknown";
}
const char* hipGetErrorString(int) { return "in words"; }
int hipGetLastError() { return std::exchange(state.last_error, kSuccess); }

int hipGetDeviceCount(int* out) {
  *out = static_cast<int>(state.targets.size());
  return *out == 0 ? fail(kNoDevice) : call(__func__, kAny);
}
int hipGetDevicePropertiesR0600(char* out, int device) {
  if (device < 0 || device >= std::ssize(state.targets)) return fail(kInvalidDevice);
  return call(__func__, kAny, [&] {
    std::memset(out, 0xAB, kPropertiesBytes);
    std::strncpy(out, "Stand-in", 256);
    std::strncpy(out + kArchNameOffset, state.targets[device].c_str(), 256);
  });
}
int hipGetDevice(int* out) {
  return call(__func__, kAny, [&] { *out = state.current_device; });
}
int hipSetDevice(int device) {
  if (device < 0 || device >= std::ssize(state.targets)) return fail(kInvalidDevice);
  return call(__func__, kAny, [&] { state.current_device = device; });
}
int hipDeviceSynchronize() { return call(__func__, kNever); }
int hipThreadExchangeStreamCaptureMode(int* mode) {
  return call(__func__, kAny,
              [&] { *mode = std::exchange(state.is_relaxed, *mode == kRelaxed) ? kRelaxed : 0; });
}

int hipModuleLoadData(void** out, const char* image) {
  const std::optional<CodeObject> object = read_code_object(image);
  if (!object) return fail(kInvalidImage);
  if (!runs_on(object->target, state.targets[state.current_device])) return fail(kNoBinaryForGpu);
  if (const Result result = make(__func__, kRelaxedOnly, out)) return result;
  state.loaded_targets.push_back(object->target);
  for (const auto& [name, metadata] : object->kernels) {
    functions[*out][name] = {state.current_device, metadata};
  }
  return kSuccess;
}
int hipModuleUnload(void* module) {
  functions.erase(module);
  return drop(__func__, kRelaxedOnly, module);
}
int hipModuleGetFunction(Function** out, void* module, const char* name) {
  if (!functions[module].contains(name)) return fail(kNotFound);
  return call(__func__, kAny, [&] { *out = &functions[module][name]; });
}
int hipModuleLaunchKernel(const Function* function, unsigned x, unsigned y, unsigned z,
                          unsigned threads, unsigned rows, unsigned layers, unsigned shared_bytes,
                          void* stream, void** each, void** extra) {
  const KernelMetadata& kernel = function->metadata;
  if (function->device != state.current_device) return fail(kInvalidDevice);
  if (x == 0 || y == 0 || z == 0 || uint64_t{x} * threads > UINT32_MAX) {
    return fail(kInvalidConfiguration);
  }
  if (rows * layers != 1 || threads > kernel.max_threads || threads % kernel.wave_size != 0 ||
      kernel.shared_bytes + shared_bytes > 64 * 1024 || kernel.has_hidden_arguments || extra) {
    return fail(kInvalidValue);
  }
  StandIn::Launch launch{state.current_device, {x, y, z}, threads, stream};
  for (const size_t size : kernel.argument_sizes) {
    if (size != sizeof(uint64_t)) return fail(kInvalidValue);
    launch.arguments.push_back(*static_cast<uint64_t*>(*each++));
  }
  return call(__func__, kAny, [&] {
    state.launches.push_back(launch);
    if (state.on_launch) state.on_launch(launch);
  });
}

int hipMalloc(void** out, size_t size) { return make(__func__, kRelaxedOnly, out, size); }
int hipFree(void* memory) { return drop(__func__, kRelaxedOnly, memory); }
int hipHostMalloc(void** out, size_t size, unsigned flags) {
  return flags == kMappedAndCoherent ? make(__func__, kRelaxedOnly, out, size)
                                     : fail(kInvalidValue);
}
int hipHostFree(void* memory) { return drop(__func__, kRelaxedOnly, memory); }
int hipMemPoolCreate(void** out, const PoolProperties* properties) {
  const PoolProperties pinned_on_device{1, 0, 1, state.current_device, {}};
  if (std::memcmp(properties, &pinned_on_device, sizeof *properties) != 0) {
    return fail(kInvalidValue);
  }
  return make(__func__, kRelaxedOnly, out);
}
int hipMemPoolDestroy(void* pool) { return drop(__func__, kRelaxedOnly, pool); }
int hipMemPoolSetAttribute(void*, int attribute, void*) {
  constexpr int kReleaseThreshold = 4;
  return attribute == kReleaseThreshold ? call(__func__, kAny) : fail(kInvalidValue);
}
int hipMallocFromPoolAsync(void** out, size_t size, void* pool, void*) {
  if (state.resources.at(pool) != state.current_device) return fail(kInvalidDevice);
  return make(__func__, kAny, out, size);
}
int hipFreeAsync(void* memory, void*) { return drop(__func__, kAny, memory); }
int hipMemsetD8Async(void* to, unsigned char value, size_t size, void*) {
  return call(__func__, kAny, [&] { std::memset(to, value, size); });
}
int hipMemcpyAsync(void* to, const void* from, size_t size, int kind, void*) {
  constexpr int kByAddress = 4;
  if (kind != kByAddress) return fail(kInvalidValue);
  return call(__func__, kAny, [&] { std::memcpy(to, from, size); });
}

int hipStreamCreateWithFlags(void** out, unsigned flags) {
  constexpr unsigned kNonBlocking = 1;
  return flags == kNonBlocking ? make(__func__, kAny, out) : fail(kInvalidValue);
}
int hipStreamDestroy(void* stream) { return drop(__func__, kAny, stream); }
int hipStreamIsCapturing(void*, int* status) {
  return call(__func__, kAny, [&] { *status = state.is_capturing ? 1 : 0; });
}
/// Every stream but those that it made counts as the one being captured.
int hipStreamSynchronize(void* stream) {
  return call(__func__, state.resources.contains(stream) ? kRelaxedOnly : kNever);
}
int hipEventCreateWithFlags(void** out, unsigned flags) {
  return flags == 0 ? make(__func__, kAny, out) : fail(kInvalidValue);
}
int hipEventDestroy(void* event) { return drop(__func__, kAny, event); }
int hipEventRecord(void* event, void*) {
  return state.resources.at(event) == state.current_device ? call(__func__, kAny)
                                                           : fail(kInvalidHandle);
}
int hipEventSynchronize(void*) { return call(__func__, kRelaxedOnly); }
int hipEventElapsedTime(float* out, void*, void*) {
  return call(__func__, kAny, [&] { *out = 250; });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
