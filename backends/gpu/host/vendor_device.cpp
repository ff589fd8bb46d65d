#include "backends/gpu/host/vendor_device.h"

#include <atomic>

namespace tilebound::gpu {
namespace {

/// The scratch memory that the pool keeps mapped from one synchronisation to the next.
constexpr uint64_t kKeptScratchBytes = uint64_t{256} << 20;

/// Adds the size to the library's complaint.
template <typename Allocate>
void* allocating(size_t size, const Allocate& allocate) {
  Address memory = nullptr;
  try {
    allocate(&memory);
  } catch (const Error& error) {
    if (error.code != ErrorCode::Limit) throw;
    throw Error(ErrorCode::Limit, "the device has no room for {} more bytes", size)
        .with_note(error.message);
  }
  return memory;
}

class OwnedEvent {
 public:
  explicit OwnedEvent(const VendorApi& api) : api_(api) { api.event_create(&event_, 0); }
  ~OwnedEvent() { api_.event_destroy.attempt(event_); }
  OwnedEvent(const OwnedEvent&) = delete;
  OwnedEvent& operator=(const OwnedEvent&) = delete;

  Event get() const { return event_; }

 private:
  const VendorApi& api_;
  Event event_ = nullptr;
};

}  // namespace

VendorDevice::VendorDevice(const VendorApi& api, std::unique_ptr<DeviceContext> context,
                           int ordinal, unsigned record_flags)
    : api_(api), context_(std::move(context)) {
  try {
    acquire_resources(ordinal, record_flags);
  } catch (...) {
    release_resources();
    throw;
  }
}

VendorDevice::~VendorDevice() { release_resources(); }

void VendorDevice::acquire_resources(int ordinal, unsigned record_flags) {
  const InContext in_context(*context_);
  const BesideCapture beside_capture(api_);
  api_.stream_create(&own_stream_, kStreamNonBlocking);
  void* record = nullptr;
  api_.host_allocate(&record, sizeof(sdk::Fault), record_flags);
  fault_ = new (record) sdk::Fault{};
  api_.allocate(&claim_, sizeof(uint32_t));
  clear_claim();
  start_pool(ordinal);
}

/// A device with no pools, or no room just now, can still run the kernels that need no scratch.
void VendorDevice::start_pool(int ordinal) {
  const MemoryPoolProperties properties{.location_id = ordinal};
  if (api_.pool_create.attempt(&pool_, &properties) != 0) return;
  // The driver leaves milliseconds of its start-up to the first allocation, which would hold up a
  // launch. The pool keeps nothing yet, so the wait gives this one's memory back.
  Address memory = nullptr;
  if (api_.allocate_async.attempt(&memory, 1, pool_, own_stream_) == 0) {
    api_.free_async(memory, own_stream_);
    api_.stream_synchronize(own_stream_);
  }
  uint64_t kept = kKeptScratchBytes;
  api_.pool_set_attribute(pool_, kMemPoolAttrReleaseThreshold, &kept);
}

/// While the process exits, the library may have shut down first. It then refuses each call, and
/// has freed everything itself.
void VendorDevice::release_resources() noexcept {
  const InContext in_context(*context_);
  api_.device_synchronize.attempt();
  for (const auto& [image, module] : modules_) {
    if (module) api_.module_unload.attempt(module);
  }
  if (pool_) api_.pool_destroy.attempt(pool_);
  if (claim_) api_.free.attempt(claim_);
  if (fault_) api_.host_free.attempt(fault_);
  if (own_stream_) api_.stream_destroy.attempt(own_stream_);
}

Module VendorDevice::module_of(const std::string& image) {
  const std::lock_guard lock(modules_mutex_);
  // A library may go on reading the image, so it gets the copy that stays.
  auto& [kept, module] = *modules_.try_emplace(image).first;
  if (!module) {
    Module loaded = nullptr;
    api_.module_load(&loaded, kept.c_str());
    module = loaded;
  }
  return module;
}

/// The low half of the site, which is never 0 in a fault.
const uint32_t* VendorDevice::fault_flag() const {
  return reinterpret_cast<uint32_t*>(&fault_->site);
}

sdk::Fault VendorDevice::collect_fault() {
  const std::lock_guard lock(fault_mutex_);
  if (std::atomic_ref(fault_->site).load(std::memory_order_acquire) == 0) return {};
  const sdk::Fault fault = *fault_;
  // Block loops that are queued behind the fault must still find the claim, and skip themselves.
  // Where the library cannot wait, as under capture, the fault stays on record.
  const InContext in_context(*context_);
  const BesideCapture beside_capture(api_);
  if (api_.device_synchronize.attempt() == 0) {
    std::atomic_ref(fault_->site).store(0, std::memory_order_release);
    clear_claim();
  }
  return fault;
}

void VendorDevice::clear_claim() {
  api_.set_async(claim_, 0, sizeof(uint32_t), own_stream_);
  api_.stream_synchronize(own_stream_);
}

void VendorDevice::synchronize() {
  const InContext in_context(*context_);
  api_.device_synchronize();
}

/// The query fails on the default stream while a stream that waits for it is being captured.
bool VendorDevice::is_capturing(Stream stream) {
  const InContext in_context(*context_);
  int status = 0;
  return api_.stream_is_capturing.attempt(stream, &status) != 0 || status != 0;
}

void* VendorDevice::allocate(size_t size) {
  const InContext in_context(*context_);
  const BesideCapture beside_capture(api_);
  return allocating(size, [&](Address* memory) { api_.allocate(memory, size); });
}

void VendorDevice::free(void* memory) noexcept {
  const InContext in_context(*context_);
  const BesideCapture beside_capture(api_);
  api_.free.attempt(memory);
}

/// Under capture the library turns this and the release into nodes, so each graph owns its scratch.
void* VendorDevice::acquire_temporary(Stream stream, size_t size) {
  if (!pool_) {
    throw Error(ErrorCode::Target, "the kernel needs scratch, and the device has no memory pools");
  }
  const InContext in_context(*context_);
  const BesideCapture beside_capture(api_);
  return allocating(size,
                    [&](Address* memory) { api_.allocate_async(memory, size, pool_, stream); });
}

void VendorDevice::release_temporary(Stream stream, void* memory) noexcept {
  const InContext in_context(*context_);
  const BesideCapture beside_capture(api_);
  api_.free_async.attempt(memory, stream);
}

void VendorDevice::zero(Stream stream, void* memory, size_t size) {
  const InContext in_context(*context_);
  api_.set_async(memory, 0, size, stream);
}

void VendorDevice::copy(Stream stream, void* destination, const void* source, size_t size) {
  const InContext in_context(*context_);
  api_.copy(destination, source, size, stream);
  api_.stream_synchronize(stream);
}

double VendorDevice::time(Stream stream, const std::function<void()>& work) {
  const InContext in_context(*context_);
  const OwnedEvent start(api_);
  const OwnedEvent end(api_);
  api_.event_record(start.get(), stream);
  work();
  api_.event_record(end.get(), stream);
  api_.event_synchronize(end.get());
  float milliseconds = 0;
  api_.event_elapsed_time(&milliseconds, start.get(), end.get());
  return milliseconds / 1e3;
}

}  // namespace tilebound::gpu
