#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/cuda/artifact.h"
#include "backends/cuda/driver.h"
#include "plugins/sdk/backend.h"

namespace tilebound::cuda {

/// One GPU, through the primary context that the frameworks use too.
class Device final : public sdk::Device {
 public:
  Device(const Driver& driver, int ordinal);
  ~Device() override;

  std::unique_ptr<sdk::Executable> load(std::string_view bytes, uint64_t program_id) override;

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

 private:
  void acquire_resources();
  void release_resources() noexcept;
  Module module_of(const Artifact& artifact);
  void clear_claim();

  const Driver& driver_;
  int device_ = 0;
  Context context_ = nullptr;
  Stream own_stream_ = nullptr;
  MemoryPool pool_ = nullptr;

  /// In host memory that the device can write. The first thread to set the word at `claim_`, in
  /// device memory, fills it in and writes its site last. No block loop starts while that is set.
  sdk::Fault* fault_ = nullptr;
  Address claim_ = nullptr;
  std::mutex fault_mutex_;

  /// By their code. They stay until the device closes, as a captured graph may still name them.
  std::unordered_map<std::string, Module> modules_;
  std::mutex modules_mutex_;
};

}  // namespace tilebound::cuda
