#include "backends/cuda/device.h"

#include "backends/cuda/executable.h"

namespace tilebound::cuda {
namespace {

class PrimaryContext final : public gpu::DeviceContext {
 public:
  PrimaryContext(const Driver& driver, int ordinal) : driver_(driver) {
    const gpu::BesideCapture beside_capture(driver_);
    driver_.device_get(&device_, ordinal);
    driver_.primary_context_retain(&context_, device_);
  }
  ~PrimaryContext() override { driver_.primary_context_release.attempt(device_); }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  int enter() const noexcept override {
    Context current = nullptr;
    driver_.context_get_current.attempt(&current);
    return current != context_ && driver_.context_push.attempt(context_) == 0 ? 0 : kWasCurrent;
  }
  void leave(int /*entered*/) const noexcept override {
    Context popped = nullptr;
    driver_.context_pop.attempt(&popped);
  }

 private:
  const Driver& driver_;
  int device_ = 0;
  Context context_ = nullptr;
};

}  // namespace

Device::Device(const Driver& driver, int ordinal)
    : VendorDevice(driver, std::make_unique<PrimaryContext>(driver, ordinal), ordinal,
                   gpu::kHostMemoryMapped),
      driver_(driver) {
  driver_.device_get(&device_, ordinal);
}

std::unique_ptr<sdk::Executable> Device::load(std::string_view bytes, uint64_t program_id) {
  const Artifact artifact = read_artifact(bytes);
  const int most = driver_.attribute_of(device_, kDeviceAttributeMaxSharedMemoryPerBlockOptin);
  for (const gpu::LaunchPlan::Entry& entry : artifact.plan.entries) {
    if (entry.recipe.shared_bytes <= most) continue;
    throw Error(ErrorCode::Limit, "a block needs {} bytes of shared memory, and the device has {}",
                entry.recipe.shared_bytes, most)
        .with_fix("use smaller tiles, or compile for the device's own architecture");
  }
  const gpu::InContext in_context(context());
  const gpu::BesideCapture beside_capture(driver_);
  return std::make_unique<Executable>(
      driver_, context(), driver_.attribute_of(device_, kDeviceAttributeMultiprocessorCount),
      load_module(artifact), artifact, fault_arguments(program_id));
}

gpu::Module Device::load_module(const Artifact& artifact) {
  // A cubin runs only within its own generation.
  const int generation = driver_.attribute_of(device_, kDeviceAttributeComputeCapabilityMajor);
  const std::string& image =
      artifact.arch / 10 == generation ? artifact.code.cubin : artifact.code.ptx;
  try {
    return module_of(image);
  } catch (const Error& error) {
    if (error.code == ErrorCode::Limit) throw;
    int version = 0;
    driver_.get_version(&version);
    throw Error(ErrorCode::Target, "the driver, of CUDA {}.{}, did not load code for sm_{}",
                version / 1000, version % 1000 / 10, artifact.arch)
        .with_note(error.message)
        .with_fix("update the driver, or set backend.cuda.nvrtc to an NVRTC that is no newer");
  }
}

}  // namespace tilebound::cuda
