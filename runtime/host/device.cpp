#include "runtime/host/device.h"

#include "runtime/host/backend.h"

namespace tilebound::host {

std::string to_string(const Memory& memory) {
  switch (memory.kind) {
    case Memory::Host: return "host memory";
    case Memory::CudaPinned:
    case Memory::HipPinned: return "pinned host memory";
    case Memory::Cuda: return fmt::format("the memory of cuda:{}", memory.index);
    case Memory::CudaManaged: return fmt::format("the managed memory of cuda:{}", memory.index);
    case Memory::Hip: return fmt::format("the memory of hip:{}", memory.index);
    default: return fmt::format("memory of kind {} and number {}", memory.kind, memory.index);
  }
}

Device::Device(const Backend& owner, size_t index, const tb_plugin_device_info& info)
    : backend(owner),
      name(text_of(info.name)),
      arch(text_of(info.arch)),
      capability{arch, texts_of(info.also_runs, info.also_runs_count), info.driver_version},
      description(text_of(info.description)),
      memory(Memory{info.memory_kind, info.memory_index}.home()),
      is_reference((info.features & TB_PLUGIN_DEVICE_REFERENCE) != 0),
      is_diagnostic((info.features & TB_PLUGIN_DEVICE_DIAGNOSTIC) != 0),
      parallel_blocks(info.parallel_blocks),
      plugin_(owner.plugin()),
      index_(index) {}

Device::~Device() {
  if (is_open()) plugin_->close_device(handle_);
}

tb_plugin_device* Device::handle() const {
  if (!is_open()) {
    const std::lock_guard lock(open_mutex_);
    if (!is_open()) {
      tb_plugin_device* opened = nullptr;
      plugin_.check(plugin_->open_device(backend.handle(), index_, &opened, &fault_flag_));
      handle_.store(opened, std::memory_order_release);
    }
  }
  return handle_.load(std::memory_order_relaxed);
}

void Device::raise_fault() const {
  // Under the lock, so that no program is forgotten between the fault's collection and its words.
  const std::lock_guard lock(programs_mutex_);
  Fault fault{};
  plugin_.check(plugin_->collect_fault(handle(), &fault));
  if (fault.site == 0) return;  // Another thread has it.

  const auto found = programs_.find(fault.program_id);
  ensure(found != programs_.end(), "a device reported a fault in a program that has none");
  throw found->second.describe(fault);
}

uint64_t Device::register_program(FaultDescriber describer) const {
  const uint64_t id = ++clock_;
  const std::lock_guard lock(programs_mutex_);
  if (describer) programs_[id] = {std::move(describer)};
  return id;
}

void Device::retire_program(uint64_t id) const noexcept {
  const std::lock_guard lock(programs_mutex_);
  if (const auto found = programs_.find(id); found != programs_.end()) {
    found->second.retired_at = ++clock_;
  }
}

void Device::wait() const {
  if (!is_open()) return;
  const uint64_t start = ++clock_;
  plugin_.check(plugin_->synchronize(handle()));
  const std::lock_guard lock(programs_mutex_);
  if (has_pending_fault()) return;
  std::erase_if(programs_, [&](const auto& entry) { return entry.second.retired_at < start; });
}

bool Device::is_capturing(Stream stream) const {
  int32_t answer = 0;
  if (plugin_->is_capturing != nullptr) {
    plugin_.check(plugin_->is_capturing(handle(), stream, &answer));
  }
  return answer != 0;
}

void Device::zero(Stream stream, void* destination, size_t size) const {
  if (size > 0) plugin_.check(plugin_->zero(handle(), stream, destination, size));
}

void Device::copy(Stream stream, void* destination, const void* source, size_t size) const {
  if (size > 0) plugin_.check(plugin_->copy(handle(), stream, destination, source, size));
}

double Device::time(Stream stream, const std::function<void()>& work) const {
  struct Call {
    const std::function<void()>& work;
    std::exception_ptr failure;
  } call{work, nullptr};
  const auto run = [](void* user) {
    auto& self = *static_cast<Call*>(user);
    try {
      self.work();
    } catch (...) {
      self.failure = std::current_exception();
    }
  };
  double seconds = 0;
  plugin_.check(plugin_->time(handle(), stream, run, &call, &seconds));
  if (call.failure) std::rethrow_exception(call.failure);
  return seconds;
}

Buffer::Buffer(const Device& device, size_t size) : device_(device), size_(size) {
  if (size > 0) device.plugin_.check(device.plugin_->allocate(device.handle(), size, &data_));
}

Buffer::~Buffer() {
  if (data_ != nullptr) device_.plugin_->free(device_.handle(), data_);
}

Temporary::Temporary(const Device& device, Stream stream, size_t size)
    : device_(device), stream_(stream) {
  device.plugin_.check(device.plugin_->acquire_temporary(device.handle(), stream, size, &data_));
}

Temporary::~Temporary() { device_.plugin_->release_temporary(device_.handle(), stream_, data_); }

Program::Program(const Device& device, std::string_view artifact, FaultDescriber describer)
    : device_(device), plugin_(device.plugin_), id_(device.register_program(std::move(describer))) {
  try {
    uint64_t flags = 0;
    plugin_.check(
        plugin_->load(device.handle(), artifact.data(), artifact.size(), id_, &handle_, &flags));
    uses_workspace_ = (flags & TB_PLUGIN_PROGRAM_USES_WORKSPACE) != 0;
  } catch (...) {
    device.retire_program(id_);
    throw;
  }
}

Program::~Program() {
  plugin_->unload(handle_);
  device_.retire_program(id_);
}

size_t Program::ask_workspace_size(std::span<const uint64_t> slots) const {
  const tb_plugin_launch launch = {sizeof launch, nullptr, slots.data(), slots.size()};
  size_t size = 0;
  plugin_.check(plugin_->size_workspace(handle_, &launch, &size));
  return size;
}

}  // namespace tilebound::host
