#include "backends/hip/device.h"

#include "backends/hip/emit/print_buffer.h"

namespace tilebound::hip {
namespace {

class CurrentDevice final : public gpu::DeviceContext {
 public:
  CurrentDevice(const Runtime& runtime, int ordinal) : runtime_(runtime), ordinal_(ordinal) {}

  int enter() const noexcept override {
    int callers = ordinal_;
    runtime_.get_device.attempt(&callers);
    return callers != ordinal_ && runtime_.set_device.attempt(ordinal_) == 0 ? callers
                                                                             : kWasCurrent;
  }
  void leave(int callers) const noexcept override { runtime_.set_device.attempt(callers); }

 private:
  const Runtime& runtime_;
  int ordinal_;
};

}  // namespace

/// The kernels of one program. Unless it prints, a launch is one query of the current device, and
/// one `hipModuleLaunchKernel` for each block loop.
class Device::Executable final : public sdk::Executable {
 public:
  /// The device must be current.
  Executable(Device& device, gpu::Module module, Artifact artifact, uint64_t program_id)
      : device_(device),
        plan_(std::move(artifact.plan)),
        faults_(device.fault_arguments(program_id)) {
    for (size_t k = 0; k < plan_.entries.size(); ++k) {
      const auto& [name, recipe] = plan_.entries[k];
      gpu::Arguments::check_count(recipe);
      gpu::Function function = nullptr;
      device.runtime_.module_get_function(&function, module, name.c_str());
      kernels_.push_back({function, recipe, artifact.prints[k] != 0});
      prints_ |= kernels_.back().prints;
    }
    if (prints_) device.make_print_buffer();
  }

  void launch(const sdk::Launch& launch) const override {
    const gpu::InContext in_context(device_.context());
    if (!prints_ || device_.is_capturing(launch.stream)) return launch_kernels(launch);
    const std::lock_guard lock(device_.print_mutex_);
    launch_kernels(launch);
    device_.write_printed_lines(launch.stream);
  }

 private:
  struct Kernel {
    gpu::Function function;
    const gpu::Recipe& recipe;
    bool prints;
  };

  void launch_kernels(const sdk::Launch& launch) const {
    const gpu::SlotValues values(plan_, launch);
    for (const Kernel& kernel : kernels_) {
      gpu::Arguments arguments;
      arguments.add_common(kernel.recipe, values, faults_);
      if (kernel.prints) arguments.add(reinterpret_cast<uintptr_t>(device_.print_buffer_.load()));
      gpu::for_each_grid_part(kernel.recipe, values, [&](const gpu::GridPart& part) {
        // The code object states its own shared memory.
        device_.runtime_.launch_kernel(kernel.function, part.size[0], part.size[1], part.size[2],
                                       kernel.recipe.threads, 1, 1, 0, launch.stream,
                                       arguments.for_part(part), nullptr);
      });
    }
  }

  Device& device_;
  gpu::LaunchPlan plan_;
  gpu::FaultArguments faults_;
  std::vector<Kernel> kernels_;
  bool prints_ = false;
};

Device::Device(const Runtime& runtime, int ordinal, sdk::Context log)
    : VendorDevice(runtime, std::make_unique<CurrentDevice>(runtime, ordinal), ordinal,
                   gpu::kHostMemoryMapped | kHostMemoryCoherent),
      runtime_(runtime),
      log_(std::move(log)) {}

/// Freeing waits for the launches that may still print.
Device::~Device() {
  if (print_buffer_) VendorDevice::free(print_buffer_);
}

std::unique_ptr<sdk::Executable> Device::load(std::string_view bytes, uint64_t program_id) {
  Artifact artifact = read_artifact(bytes);
  const gpu::InContext in_context(context());
  const gpu::BesideCapture beside_capture(runtime_);
  const gpu::Module module = load_module(artifact);
  return std::make_unique<Executable>(*this, module, std::move(artifact), program_id);
}

gpu::Module Device::load_module(const Artifact& artifact) {
  try {
    return module_of(artifact.code_object);
  } catch (const Error& error) {
    if (error.code == ErrorCode::Limit) throw;
    int version = 0;
    runtime_.get_version(&version);
    throw Error(ErrorCode::Target, "the runtime, of HIP {}.{}, did not load code for {}",
                version / 10'000'000, version / 100'000 % 100, artifact.target)
        .with_note(error.message)
        .with_fix("compile for the device's own target, or update ROCm");
  }
}

void Device::make_print_buffer() {
  const std::lock_guard lock(print_mutex_);
  if (print_buffer_) return;
  print_buffer_ = allocate(kPrintWords * sizeof(uint64_t));
  zero(own_stream(), print_buffer_, sizeof(uint64_t));
  runtime_.stream_synchronize(own_stream());
}

void Device::write_printed_lines(gpu::Stream stream) {
  const gpu::BesideCapture beside_capture(runtime_);
  uint64_t claimed = 0;
  copy(stream, &claimed, print_buffer_, sizeof claimed);
  if (claimed == 0) return;
  std::vector<uint64_t> words(std::min<uint64_t>(claimed, kPrintWords - 1) + 1);
  copy(stream, words.data(), print_buffer_, words.size() * sizeof(uint64_t));
  zero(stream, print_buffer_, sizeof(uint64_t));
  runtime_.stream_synchronize(stream);
  if (!write_lines(words)) {
    log_.warn(fmt::format("`print` lost lines: one launch may print {} MiB on this device",
                          kPrintWords * sizeof(uint64_t) >> 20));
  }
}

void Device::synchronize() {
  if (!print_buffer_) return VendorDevice::synchronize();
  const gpu::InContext in_context(context());
  const std::lock_guard lock(print_mutex_);
  VendorDevice::synchronize();
  write_printed_lines(own_stream());
}

}  // namespace tilebound::hip
