#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace tilebound::benchmarks {

/// The floor of a launch: the driver's own call, of an empty kernel with three pointers and a
/// length. It makes the primary context of device 0 current, as a framework would.
class BareCuda {
 public:
  BareCuda() {
    static constexpr const char* kPtx =
        ".version 7.0\n.target sm_75\n.address_size 64\n"
        ".visible .entry empty(.param .u64 x, .param .u64 y, .param .u64 z, .param .u64 n) "
        "{ret;}\n";
    void* context = nullptr;
    void* module = nullptr;
    call("cuInit", 0U);
    call("cuDevicePrimaryCtxRetain", &context, 0);
    call("cuCtxSetCurrent", context);
    call("cuModuleLoadData", &module, kPtx);
    call("cuModuleGetFunction", &function_, module, "empty");
    call("cuStreamCreate", &stream_, kNonBlocking);
    launch_ = reinterpret_cast<Launch>(find("cuLaunchKernel"));
  }

  void* stream() const { return stream_; }
  void wait() const { call("cuStreamSynchronize", stream_); }
  void launch() const {
    uint64_t value = 0;
    std::array<void*, 4> parameters = {&value, &value, &value, &value};
    check(launch_(function_, 1, 1, 1, 128, 1, 1, 0, stream_, parameters.data(), nullptr), "launch");
  }

 private:
  using Launch = int (*)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                         unsigned, void*, void**, void**);
  static constexpr unsigned kNonBlocking = 1;

  static void check(int result, const char* name) {
    if (result != 0) throw std::runtime_error(name + (" gave " + std::to_string(result)));
  }
  void* find(const char* name) const {
    void* symbol = driver_ != nullptr ? dlsym(driver_, name) : nullptr;
    if (symbol == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
    return symbol;
  }
  template <typename... Args>
  void call(const char* name, Args... args) const {
    check(reinterpret_cast<int (*)(Args...)>(find(name))(args...), name);
  }

  void* driver_ = dlopen("libcuda.so.1", RTLD_NOW);
  void* function_ = nullptr;
  void* stream_ = nullptr;
  Launch launch_ = nullptr;
};

}  // namespace tilebound::benchmarks
