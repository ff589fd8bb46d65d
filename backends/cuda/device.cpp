#include "backends/cuda/device.h"

#include <atomic>

#include "backends/cuda/executable.h"

namespace tilebound::cuda {
namespace {

/// The scratch memory that the pool keeps mapped from one synchronisation to the next.
constexpr uint64_t kKeptScratchBytes = uint64_t{256} << 20;

/// Adds the size to the driver's complaint.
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
  explicit OwnedEvent(const Driver& driver) : driver_(driver) { driver.event_create(&event_, 0); }
  ~OwnedEvent() { driver_.event_destroy.attempt(event_); }
  OwnedEvent(const OwnedEvent&) = delete;
  OwnedEvent& operator=(const OwnedEvent&) = delete;

  Event get() const { return event_; }

 private:
  const Driver& driver_;
  Event event_ = nullptr;
};

}  // namespace

Device::Device(const Driver& driver, int ordinal) : driver_(driver) {
  const BesideCapture beside_capture(driver_);
  driver_.device_get(&device_, ordinal);
  driver_.primary_context_retain(&context_, device_);
  try {
    acquire_resources();
  } catch (...) {
    release_resources();
    throw;
  }
}

Device::~Device() { release_resources(); }

void Device::acquire_resources() {
  const InContext in_context(driver_, context_);
  driver_.stream_create(&own_stream_, kStreamNonBlocking);
  void* record = nullptr;
  driver_.host_allocate(&record, sizeof(sdk::Fault), kMemHostAllocDeviceMap);
  fault_ = new (record) sdk::Fault{};
  driver_.allocate(&claim_, sizeof(uint32_t));
  clear_claim();

  // A device with no pools can still run the kernels that need no scratch.
  const MemoryPoolProperties properties{.location_id = device_};
  if (driver_.pool_create.attempt(&pool_, &properties) != 0) return;
  uint64_t kept = kKeptScratchBytes;
  driver_.pool_set_attribute(pool_, kMemPoolAttrReleaseThreshold, &kept);
}

/// While the process exits, the driver may have shut down first. It then refuses each call, and has
/// freed everything itself.
void Device::release_resources() noexcept {
  {
    const InContext in_context(driver_, context_);
    driver_.context_synchronize.attempt();
    for (const auto& [code, module] : modules_) driver_.module_unload.attempt(module);
    if (pool_) driver_.pool_destroy.attempt(pool_);
    if (claim_) driver_.free.attempt(claim_);
    if (fault_) driver_.host_free.attempt(fault_);
    if (own_stream_) driver_.stream_destroy.attempt(own_stream_);
  }
  driver_.primary_context_release.attempt(device_);
}

std::unique_ptr<sdk::Executable> Device::load(std::string_view bytes, uint64_t program_id) {
  const Artifact artifact = read_artifact(bytes);
  const int most = driver_.attribute_of(device_, kDeviceAttributeMaxSharedMemoryPerBlockOptin);
  for (const Artifact::Entry& entry : artifact.entries) {
    if (entry.recipe.shared_bytes <= most) continue;
    throw Error(ErrorCode::Limit, "a block needs {} bytes of shared memory, and the device has {}",
                entry.recipe.shared_bytes, most)
        .with_fix("use smaller tiles, or compile for the device's own architecture");
  }
  const InContext in_context(driver_, context_);
  const BesideCapture beside_capture(driver_);
  return std::make_unique<Executable>(
      driver_, context_, driver_.attribute_of(device_, kDeviceAttributeMultiprocessorCount),
      module_of(artifact), artifact, FaultParameters{fault_, claim_, program_id});
}

Module Device::module_of(const Artifact& artifact) {
  const std::lock_guard lock(modules_mutex_);
  if (const auto found = modules_.find(artifact.code.cubin); found != modules_.end()) {
    return found->second;
  }
  // A cubin runs only within its own generation.
  const int generation = driver_.attribute_of(device_, kDeviceAttributeComputeCapabilityMajor);
  const std::string& image =
      artifact.arch / 10 == generation ? artifact.code.cubin : artifact.code.ptx;
  Module module = nullptr;
  try {
    driver_.module_load(&module, image.c_str());
  } catch (const Error& error) {
    if (error.code == ErrorCode::Limit) throw;
    int version = 0;
    driver_.get_version(&version);
    throw Error(ErrorCode::Target, "the driver, of CUDA {}.{}, did not load code for sm_{}",
                version / 1000, version % 1000 / 10, artifact.arch)
        .with_note(error.message)
        .with_fix("update the driver, or set backend.cuda.nvrtc to an NVRTC that is no newer");
  }
  return modules_[artifact.code.cubin] = module;
}

/// The low half of the site, which is never 0 in a fault.
const uint32_t* Device::fault_flag() const { return reinterpret_cast<uint32_t*>(&fault_->site); }

sdk::Fault Device::collect_fault() {
  const std::lock_guard lock(fault_mutex_);
  if (std::atomic_ref(fault_->site).load(std::memory_order_acquire) == 0) return {};
  const sdk::Fault fault = *fault_;
  // Block loops that are queued behind the fault must still find the claim, and skip themselves.
  // Where the driver cannot wait, as under capture, the fault stays on record.
  const InContext in_context(driver_, context_);
  const BesideCapture beside_capture(driver_);
  if (driver_.context_synchronize.attempt() == 0) {
    std::atomic_ref(fault_->site).store(0, std::memory_order_release);
    clear_claim();
  }
  return fault;
}

void Device::clear_claim() {
  driver_.set_async(claim_, 0, sizeof(uint32_t), own_stream_);
  driver_.stream_synchronize(own_stream_);
}

void Device::synchronize() {
  const InContext in_context(driver_, context_);
  driver_.context_synchronize();
}

/// The query fails on the default stream while a stream that waits for it is being captured.
bool Device::is_capturing(Stream stream) {
  const InContext in_context(driver_, context_);
  int status = 0;
  return driver_.stream_is_capturing.attempt(stream, &status) != 0 || status != 0;
}

void* Device::allocate(size_t size) {
  const InContext in_context(driver_, context_);
  const BesideCapture beside_capture(driver_);
  return allocating(size, [&](Address* memory) { driver_.allocate(memory, size); });
}

void Device::free(void* memory) noexcept {
  const InContext in_context(driver_, context_);
  const BesideCapture beside_capture(driver_);
  driver_.free.attempt(memory);
}

/// Under capture the driver turns this and the release into nodes, so each graph owns its scratch.
void* Device::acquire_temporary(Stream stream, size_t size) {
  if (!pool_) {
    throw Error(ErrorCode::Target, "the kernel needs scratch, and the device has no memory pools");
  }
  const InContext in_context(driver_, context_);
  const BesideCapture beside_capture(driver_);
  return allocating(size,
                    [&](Address* memory) { driver_.allocate_async(memory, size, pool_, stream); });
}

void Device::release_temporary(Stream stream, void* memory) noexcept {
  const InContext in_context(driver_, context_);
  const BesideCapture beside_capture(driver_);
  driver_.free_async.attempt(memory, stream);
}

void Device::zero(Stream stream, void* memory, size_t size) {
  const InContext in_context(driver_, context_);
  driver_.set_async(memory, 0, size, stream);
}

void Device::copy(Stream stream, void* destination, const void* source, size_t size) {
  const InContext in_context(driver_, context_);
  driver_.copy_async(destination, source, size, stream);
  driver_.stream_synchronize(stream);
}

double Device::time(Stream stream, const std::function<void()>& work) {
  const InContext in_context(driver_, context_);
  const OwnedEvent start(driver_);
  const OwnedEvent end(driver_);
  driver_.event_record(start.get(), stream);
  work();
  driver_.event_record(end.get(), stream);
  driver_.event_synchronize(end.get());
  float milliseconds = 0;
  driver_.event_elapsed_time(&milliseconds, start.get(), end.get());
  return milliseconds / 1e3;
}

}  // namespace tilebound::cuda
