#include "plugins/sdk/host_device.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace tilebound::sdk {
namespace {

constexpr size_t kAlignment = 64;

size_t physical_memory() {
  static const auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace

void HostDevice::report_fault(const Fault& fault) {
  const std::lock_guard lock(fault_mutex_);
  if (fault_.site != 0) return;
  fault_ = fault;
  std::atomic_ref(fault_flag_).store(1, std::memory_order_release);
}

Fault HostDevice::collect_fault() {
  const std::lock_guard lock(fault_mutex_);
  std::atomic_ref(fault_flag_).store(0, std::memory_order_release);
  return std::exchange(fault_, {});
}

void* HostDevice::allocate(size_t size) {
  void* memory = nullptr;
  // The system may promise more than it has, and kill the process that takes it at its word.
  if (size > physical_memory() || posix_memalign(&memory, kAlignment, size) != 0) {
    throw Error(ErrorCode::Limit, "the host cannot allocate {} bytes", size);
  }
  return memory;
}

void HostDevice::free(void* memory) noexcept { std::free(memory); }

void* HostDevice::acquire_temporary(Stream /*stream*/, size_t size) { return allocate(size); }

void HostDevice::release_temporary(Stream /*stream*/, void* memory) noexcept { free(memory); }

void HostDevice::zero(Stream /*stream*/, void* memory, size_t size) {
  std::memset(memory, 0, size);
}

void HostDevice::copy(Stream /*stream*/, void* destination, const void* source, size_t size) {
  std::memmove(destination, source, size);
}

double HostDevice::time(Stream /*stream*/, const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tilebound::sdk
