// What every device that runs on the host shares.
#pragma once

#include <atomic>
#include <mutex>

#include "plugins/sdk/backend.h"

namespace tilebound::sdk {

/// A device whose memory is the host's, and whose launches have finished when they return.
/// Only `load` is left to write.
class HostDevice : public Device {
 public:
  /// Keeps `fault`, unless an earlier one still waits.
  void report_fault(const Fault& fault);

  const uint32_t* fault_flag() const override { return &fault_flag_; }
  Fault collect_fault() override;
  void synchronize() override {}

  void* allocate(size_t size) override;
  void free(void* memory) noexcept override;
  void* acquire_temporary(Stream stream, size_t size) override;
  void release_temporary(Stream stream, void* memory) noexcept override;
  void zero(Stream stream, void* memory, size_t size) override;
  void copy(Stream stream, void* destination, const void* source, size_t size) override;
  double time(Stream stream, const std::function<void()>& work) override;

 private:
  std::mutex fault_mutex_;
  Fault fault_{};
  uint32_t fault_flag_ = 0;
};

}  // namespace tilebound::sdk
