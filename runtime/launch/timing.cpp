#include "runtime/launch/timing.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace tilebound::launch {
namespace {

/// A copy has the same address as its original, modulo this.
constexpr uint64_t kKeptAlignment = 256;
/// A sample is enough launches to last this long, which dwarfs the timer's own cost.
constexpr double kSampleSeconds = 200e-6;
constexpr size_t kLargestBatch = 1024;
constexpr size_t kFewestSamples = 3;
constexpr size_t kProgressSteps = 50;

/// The arguments of a launch, with each tensor moved to a copy.
class Copies {
 public:
  Copies(const CheckedLaunch& checked, host::Stream stream, Arguments originals)
      : arguments_(originals.begin(), originals.end()) {
    const std::span<const Binding::Tensor> tensors = checked.binding().tensors.items();
    std::vector<size_t> order;
    for (const Binding::Tensor& tensor : tensors) {
      if (!tensor.view.is_empty) order.push_back(descriptors_.size());
      descriptors_.push_back(*tensor.descriptor);
      descriptors_.back().memory = {checked.device().memory.kind, checked.device().memory.index};
    }
    std::ranges::sort(order, {}, [&](size_t k) { return tensors[k].view.first_byte(); });

    // Tensors whose ranges of bytes meet are copied as one.
    for (auto first = order.begin(); first != order.end();) {
      const uint64_t begin = tensors[*first].view.first_byte();
      uint64_t end = tensors[*first].view.end_byte();
      auto last = first;
      for (; last != order.end() && tensors[*last].view.first_byte() < end; ++last) {
        end = std::max(end, tensors[*last].view.end_byte());
      }
      std::byte* copy = copy_bytes(checked.device(), stream, begin, end);
      for (; first != last; ++first) {
        descriptors_[*first].data = copy + (tensors[*first].view.origin / 2 - begin);
      }
    }
    auto descriptor = descriptors_.begin();
    for (tb_arg& argument : arguments_) {
      if (argument.kind == TB_ARG_TENSOR) argument.as.tensor = &*descriptor++;
    }
  }

  Arguments arguments() const { return arguments_; }

 private:
  std::byte* copy_bytes(const host::Device& device, host::Stream stream, uint64_t begin,
                        uint64_t end) {
    std::byte* copy = buffers_.emplace_back(device, end - begin + kKeptAlignment).data();
    copy += (begin - reinterpret_cast<uintptr_t>(copy)) % kKeptAlignment;
    device.copy(stream, copy, reinterpret_cast<const void*>(begin), end - begin);
    return copy;
  }

  std::deque<host::Buffer> buffers_;
  std::vector<tb_tensor> descriptors_;
  std::vector<tb_arg> arguments_;
};

}  // namespace

Timing time_launch(const Kernel& kernel, const host::Device* device, host::Stream stream,
                   Arguments arguments, double seconds, const Progress& progress) {
  const CheckedLaunch checked(kernel, device, arguments);
  const Copies copies(checked, stream, arguments);
  const RecordedLaunch trial(kernel, &checked.device(), copies.arguments());
  const auto sample = [&](size_t launches) {
    const double taken = checked.device().time(stream, [&] {
      for (size_t k = 0; k < launches; ++k) trial.run(stream);
    });
    checked.device().raise_pending_fault();
    return taken;
  };

  sample(1);
  size_t batch = 1;
  while (batch < kLargestBatch && sample(batch) < kSampleSeconds) batch *= 2;

  std::vector<double> samples;
  const auto start = std::chrono::steady_clock::now();
  for (size_t done = 0; done < kProgressSteps;) {
    samples.push_back(sample(batch) / static_cast<double>(batch));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const double share = std::min(
        {1.0, elapsed.count() / seconds, static_cast<double>(samples.size()) / kFewestSamples});
    const auto reached = static_cast<size_t>(share * kProgressSteps);
    if (std::exchange(done, reached) != reached && progress) progress(done, kProgressSteps);
  }
  std::ranges::sort(samples);
  return {samples[samples.size() / 2], samples.front(), samples.size() * batch};
}

}  // namespace tilebound::launch
