#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/gpu/host/arguments.h"
#include "backends/gpu/host/vendor_api.h"

namespace tilebound::gpu {

/// One GPU, apart from how code is loaded on it: its memory, streams, clock and fault record.
class VendorDevice : public sdk::Device {
 public:
  ~VendorDevice() override;

  const uint32_t* fault_flag() const override;
  sdk::Fault collect_fault() override;
  void synchronize() override;
  bool is_capturing(Stream stream) override;

  void* allocate(size_t size) override;
  void free(void* memory) noexcept override;
  void* acquire_temporary(Stream stream, size_t size) override;
  void release_temporary(Stream stream, void* memory) noexcept override;
  void zero(Stream stream, void* memory, size_t size) override;
  void copy(Stream stream, void* destination, const void* source, size_t size) override;
  double time(Stream stream, const std::function<void()>& work) override;

 protected:
  /// `record_flags` ask `host_allocate` for memory in which the host sees a running kernel's
  /// writes.
  VendorDevice(const VendorApi& api, std::unique_ptr<DeviceContext> context, int ordinal,
               unsigned record_flags);

  const DeviceContext& context() const { return *context_; }
  /// One that waits for no other, and is never captured.
  Stream own_stream() const { return own_stream_; }
  FaultArguments fault_arguments(uint64_t program_id) const { return {fault_, claim_, program_id}; }
  /// Loads each image once, with the context current. It stays until the device closes, as a
  /// captured graph may still name it.
  Module module_of(const std::string& image);

 private:
  void acquire_resources(int ordinal, unsigned record_flags);
  void start_pool(int ordinal);
  void release_resources() noexcept;
  void clear_claim();

  const VendorApi& api_;
  std::unique_ptr<DeviceContext> context_;
  Stream own_stream_ = nullptr;
  MemoryPool pool_ = nullptr;

  /// In host memory that the device can write. The first thread to set the word at `claim_`, in
  /// device memory, fills it in and writes its site last. No block loop starts while that is set.
  sdk::Fault* fault_ = nullptr;
  Address claim_ = nullptr;
  std::mutex fault_mutex_;

  std::unordered_map<std::string, Module> modules_;
  std::mutex modules_mutex_;
};

}  // namespace tilebound::gpu
