#include "runtime/launch/timing.h"

#include <algorithm>
#include <chrono>

#include "runtime/launch/launch.h"

namespace tilebound::launch {
namespace {

/// A copy has the same address as its original, modulo this.
constexpr uint64_t kKeptAlignment = 4096;
/// A sample is enough launches to last this long, which dwarfs the timer's own cost.
constexpr double kSampleSeconds = 500e-6;
constexpr size_t kLargestBatch = 1024;
constexpr size_t kFewestSamples = 3;
constexpr size_t kProgressSteps = 50;

}  // namespace

Copies::Copies(const Binding& binding, Arguments originals, const host::Device& device,
               host::Stream stream)
    : device_(device), stream_(stream), arguments_(originals.begin(), originals.end()) {
  const std::span<const Binding::Tensor> tensors = binding.tensors.items();
  std::vector<size_t> order;
  for (const Binding::Tensor& tensor : tensors) {
    if (!tensor.view.is_empty) order.push_back(descriptors_.size());
    descriptors_.push_back(*tensor.descriptor);
    descriptors_.back().memory = {device.memory.kind, device.memory.index};
  }
  std::ranges::sort(order, {}, [&](size_t k) { return tensors[k].view.low; });

  // Tensors whose ranges of bytes meet are copied as one.
  for (auto first = order.begin(); first != order.end();) {
    const uint64_t begin = tensors[*first].view.first_byte();
    uint64_t end = begin + 1;
    auto last = first;
    for (; last != order.end() && tensors[*last].view.first_byte() < end; ++last) {
      end = std::max(end, tensors[*last].view.end_byte());
    }
    std::byte* room = buffers_.emplace_back(device, end - begin + kKeptAlignment).data();
    const Span span = {room + (begin - reinterpret_cast<uintptr_t>(room)) % kKeptAlignment,
                       reinterpret_cast<const void*>(begin), end - begin};
    device.copy(stream, span.copy, span.original, span.size);
    const auto is_updated = [&](size_t k) {
      return tensors[k].parameter->kind == language::Parameter::Kind::InOut;
    };
    if (std::any_of(first, last, is_updated)) updated_.push_back(span);
    for (; first != last; ++first) {
      descriptors_[*first].data = span.copy + (tensors[*first].view.origin / 2 - begin);
    }
  }
  auto descriptor = descriptors_.begin();
  for (tb_arg& argument : arguments_) {
    if (argument.kind == TB_ARG_TENSOR) argument.as.tensor = &*descriptor++;
  }
}

void Copies::restore() const {
  for (const Span& span : updated_) device_.copy(stream_, span.copy, span.original, span.size);
}

Timing time_runs(const CheckedLaunch& launch, host::Stream stream, const TimingOptions& options) {
  const auto seconds_each = [&](size_t runs) {
    const double taken = launch.device().time(stream, [&] {
      for (size_t k = 0; k < runs; ++k) submit(launch.program(), launch.slots(), stream);
    });
    launch.device().raise_pending_fault();
    return taken / static_cast<double>(runs);
  };

  seconds_each(1);
  size_t batch = 1;
  double rough = seconds_each(batch);
  while (batch < kLargestBatch && rough * static_cast<double>(batch) < kSampleSeconds) {
    rough = seconds_each(batch *= 2);
  }
  if (rough > options.hopeless_seconds && seconds_each(batch) > options.hopeless_seconds) {
    return {rough, rough, batch};
  }

  std::vector<double> samples;
  const auto start = std::chrono::steady_clock::now();
  for (size_t done = 0; done < kProgressSteps;) {
    samples.push_back(seconds_each(batch));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const double share = std::min({1.0, elapsed.count() / options.seconds,
                                   static_cast<double>(samples.size()) / kFewestSamples});
    const auto reached = static_cast<size_t>(share * kProgressSteps);
    if (std::exchange(done, reached) != reached && options.progress) {
      options.progress(done, kProgressSteps);
    }
  }
  std::ranges::sort(samples);
  return {samples[samples.size() / 2], samples.front(), samples.size() * batch};
}

Timing time_launch(const Kernel& kernel, const host::Device* device, host::Stream stream,
                   Arguments arguments, const TimingOptions& options) {
  const CheckedLaunch checked(kernel, device, arguments);
  if (checked.device().is_capturing(stream)) {
    throw Error(ErrorCode::Type, "a launch cannot be timed on a stream that is being captured");
  }
  const Copies copies(checked.binding(), arguments, checked.device(), stream);
  return time_runs(CheckedLaunch(kernel, &checked.device(), copies.arguments()), stream, options);
}

}  // namespace tilebound::launch
