// A device of some backend, its memory, and the programs that are loaded on it.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "runtime/host/arch.h"
#include "runtime/host/plugin.h"
#include "runtime/host/source_file.h"

namespace tilebound::host {

class Backend;

using Stream = void*;
using Fault = tb_plugin_fault;
/// Puts a program's fault into words. It may be called after the program has gone. It is empty
/// for a program that cannot fault.
using FaultDescriber = std::function<FileError(const Fault&)>;

/// Where bytes live.
struct Memory {
  /// DLPack's device types.
  enum Kind : int32_t {
    Host = 1,
    Cuda = 2,
    CudaPinned = 3,
    Hip = 10,
    HipPinned = 11,
    CudaManaged = 13,
  };

  int32_t kind = Host;
  int32_t index = 0;

  bool is_on_host() const { return kind == Host || kind == CudaPinned || kind == HipPinned; }
  /// The memory of the device that works on these bytes unless another is named.
  Memory home() const {
    return is_on_host() ? Memory{} : Memory{kind == CudaManaged ? Cuda : kind, index};
  }
  /// Whether a device whose own memory this is can reach `other`.
  bool reaches(const Memory& other) const {
    return *this == other.home() || (kind == Hip && other.kind == HipPinned) ||
           (kind == Cuda && (other.kind == CudaPinned || other.kind == CudaManaged));
  }
  bool operator==(const Memory&) const = default;
};

/// Such as "host memory" or "the memory of cuda:0".
std::string to_string(const Memory& memory);

/// It is opened when it is first used.
class Device {
 public:
  Device(const Backend& owner, size_t index, const tb_plugin_device_info& info);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const Backend& backend;
  const std::string name;
  const std::string arch;
  const DeviceArch capability;
  const std::string description;
  const Memory memory;
  const bool is_reference;
  const bool is_diagnostic;
  const size_t parallel_blocks;  ///< As in `tb_plugin_device_info`.

  bool is_open() const { return handle_.load(std::memory_order_acquire) != nullptr; }

  /// Collects a pending fault, and throws it. Where there is none this reads one word.
  void raise_pending_fault() const {
    if (has_pending_fault()) [[unlikely]]
      raise_fault();
  }
  /// Waits for every stream. Faults stay pending.
  void wait() const;
  bool is_capturing(Stream stream) const;

  void zero(Stream stream, void* destination, size_t size) const;
  /// Either side may be the host's. It has finished on return.
  void copy(Stream stream, void* destination, const void* source, size_t size) const;
  /// The seconds that the work which `work` queues takes on `stream`.
  double time(Stream stream, const std::function<void()>& work) const;

 private:
  friend class Buffer;
  friend class Temporary;
  friend class Program;

  tb_plugin_device* handle() const;
  bool has_pending_fault() const {
    return is_open() && __atomic_load_n(fault_flag_, __ATOMIC_ACQUIRE) != 0;
  }
  void raise_fault() const;
  uint64_t register_program(FaultDescriber describer) const;
  void retire_program(uint64_t id) const noexcept;

  const Plugin& plugin_;
  size_t index_;

  mutable std::mutex open_mutex_;
  mutable std::atomic<tb_plugin_device*> handle_ = nullptr;
  mutable const uint32_t* fault_flag_ = nullptr;

  struct Registered {
    FaultDescriber describe;
    /// The clock when it was unloaded. It may still fault until the next wait that starts later.
    uint64_t retired_at = UINT64_MAX;
  };
  mutable std::mutex programs_mutex_;
  mutable std::map<uint64_t, Registered> programs_;
  /// Ticks at each load, unload and wait, and gives programs their ids.
  mutable std::atomic<uint64_t> clock_ = 0;
};

/// Uninitialised memory on a device.
class Buffer {
 public:
  Buffer(const Device& device, size_t size);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  const Device& device() const { return device_; }
  std::byte* data() const { return static_cast<std::byte*>(data_); }
  size_t size() const { return size_; }

 private:
  const Device& device_;
  size_t size_;
  void* data_ = nullptr;
};

/// Memory for the work that is queued on a stream while this lives.
class Temporary {
 public:
  /// `size` is not 0.
  Temporary(const Device& device, Stream stream, size_t size);
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  const Device& device_;
  Stream stream_;
  void* data_ = nullptr;
};

/// An artifact that is loaded on a device.
class Program {
 public:
  Program(const Device& device, std::string_view artifact, FaultDescriber describer);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  const Device& device() const { return device_; }

  size_t workspace_size(std::span<const uint64_t> slots) const {
    return uses_workspace_ ? ask_workspace_size(slots) : 0;
  }
  void launch(Stream stream, std::span<const uint64_t> slots,
              std::span<std::byte> workspace = {}) const {
    const tb_plugin_launch launch = {sizeof launch, stream,           slots.data(),
                                     slots.size(),  workspace.data(), workspace.size()};
    plugin_.check(plugin_->launch(handle_, &launch));
  }

 private:
  size_t ask_workspace_size(std::span<const uint64_t> slots) const;

  const Device& device_;
  const Plugin& plugin_;
  uint64_t id_;
  tb_plugin_program* handle_ = nullptr;
  bool uses_workspace_ = false;
};

}  // namespace tilebound::host
