#include "runtime/launch/launch.h"

#include <algorithm>

namespace tilebound::launch {
namespace {

/// One block of the stream's memory holds the scratch and then the backend's workspace.
[[gnu::noinline]] void submit_with_temporary(const host::Program& program, const Slots& slots,
                                             size_t workspace_bytes, host::Stream stream) {
  const host::Device& device = program.device();
  const host::Temporary memory(device, stream, slots.scratch_bytes + workspace_bytes);
  device.zero(stream, memory.data(), slots.zeroed_bytes);

  std::array<uint64_t, kMaxSlots> placed;
  std::ranges::copy(slots.values, placed.begin());
  for (size_t k = slots.first_scratch; k < slots.end_scratch; ++k) {
    const bool is_packed = (slots.packed_scratch >> (k - slots.first_scratch) & 1U) != 0;
    placed[k] += reinterpret_cast<uintptr_t>(memory.data()) * (is_packed ? 2 : 1);
  }
  program.launch(stream, {placed.data(), slots.values.size()},
                 {memory.data() + slots.scratch_bytes, workspace_bytes});
}

std::string describe_refusal(const Kernel& kernel, const Error& error) {
  std::string text = fmt::format("`{}`: {}", kernel.declared.name, error.message);
  for (const std::string& note : error.notes) text += "; " + note;
  if (error.location) text += fmt::format(" ({}:{})", kernel.source->name, error.location.line);
  return text;
}

}  // namespace

void submit(const host::Program& program, const Slots& slots, host::Stream stream) {
  program.device().raise_pending_fault();
  const size_t workspace_bytes = program.workspace_size(slots.values);
  if (slots.scratch_bytes == 0 && workspace_bytes == 0) {
    program.launch(stream, slots.values);
  } else {
    submit_with_temporary(program, slots, workspace_bytes, stream);
  }
}

void launch(const Kernel& kernel, const host::Device* device, host::Stream stream,
            Arguments arguments) {
  const CheckedLaunch checked(kernel, device, arguments);
  submit(checked.program(), checked.slots(), stream);
}

RecordedLaunch::RecordedLaunch(const Kernel& kernel, const host::Device* device,
                               Arguments arguments)
    : kernel_(kernel), chosen_device_(device) {
  set_arguments(arguments);
}

void RecordedLaunch::set_arguments(Arguments arguments) {
  const CheckedLaunch checked(kernel_, chosen_device_, arguments);

  slot_values_.reserve(checked.slots().values.size());
  // Nothing fails from here on.
  slot_values_.assign(checked.slots().values.begin(), checked.slots().values.end());
  slots_ = checked.slots();
  slots_.values = slot_values_;
  program_ = &checked.program();
  can_fault_ = checked.variant().can_fault();
}

size_t first_supported(size_t count, const std::function<Candidate(size_t)>& candidate_at) {
  std::vector<std::string> reasons;
  for (size_t index = 0; index < count; ++index) {
    const Candidate candidate = candidate_at(index);
    try {
      const CheckedLaunch checked(candidate.kernel, candidate.device, candidate.arguments);
      return index;
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      reasons.push_back(describe_refusal(candidate.kernel, error));
    }
  }
  Error error(ErrorCode::Contract, "none of the {} kernels supports these arguments", count);
  error.notes = std::move(reasons);
  throw std::move(error);
}

}  // namespace tilebound::launch
