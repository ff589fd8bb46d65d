#pragma once

#include <atomic>

#include "backends/gpu/host/vendor_device.h"
#include "backends/hip/artifact.h"
#include "backends/hip/runtime.h"

namespace tilebound::hip {

/// One GPU, by the number that the frameworks use too.
class Device final : public gpu::VendorDevice {
 public:
  Device(const Runtime& runtime, int ordinal, sdk::Context log);
  ~Device() override;

  std::unique_ptr<sdk::Executable> load(std::string_view bytes, uint64_t program_id) override;
  /// It also writes what captured launches have printed.
  void synchronize() override;

 private:
  class Executable;

  gpu::Module load_module(const Artifact& artifact);
  void make_print_buffer();
  /// After the work on `stream`, with `print_mutex_` held.
  void write_printed_lines(gpu::Stream stream);

  const Runtime& runtime_;
  sdk::Context log_;
  /// Made for the first program that prints. A launch that does holds the mutex until its lines are
  /// written, so no other can add one while the buffer is being emptied.
  std::atomic<void*> print_buffer_ = nullptr;
  std::mutex print_mutex_;
};

}  // namespace tilebound::hip
