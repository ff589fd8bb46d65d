#include "runtime/launch/placement.h"

#include <algorithm>

#include "runtime/launch/overlap.h"

namespace tilebound::launch {
namespace {

using Tensor = Binding::Tensor;

host::Memory memory_of(const Tensor& tensor) { return from_public(tensor.descriptor->memory); }

std::string to_json_array(const int64_t* values, int count) {
  std::string text = "[";
  for (int k = 0; k < count; ++k) text += (k > 0 ? ", " : "") + std::to_string(values[k]);
  return text + ']';
}

std::string describe_layout(const Tensor& tensor) {
  const View& view = tensor.view;
  return fmt::format("`{}` has shape {} and strides {}, at {}{:#x}", tensor.name(),
                     to_tuple(view.lengths, view.rank), to_tuple(view.strides, view.rank),
                     view.origin % 2 != 0 ? "the high half of " : "", view.origin / 2);
}

/// `written` has the meeting's first position. `other` is the same tensor if it meets itself.
[[noreturn, gnu::cold]] void refuse(const Tensor& written, const Tensor& other, Meeting meeting) {
  const bool is_alone = &written == &other;
  for (int k = 0; k < written.view.rank; ++k) meeting.first[k] += written.start[k];
  for (int k = 0; k < other.view.rank; ++k) meeting.second[k] += other.start[k];
  const std::string first = to_tuple(meeting.first.data(), written.view.rank);
  const std::string second = to_tuple(meeting.second.data(), other.view.rank);
  Error error(ErrorCode::Overlap, "`{}` is written, ", written.name());
  if (meeting.search == Search::GaveUp) {
    error.message +=
        fmt::format("and an overlap with {} could not be ruled out in {} steps",
                    is_alone ? "itself" : '`' + other.name() + '`', BoundedSum::kSteps);
  } else {
    error.message += is_alone
                         ? fmt::format("but its positions {} and {} are one element", first, second)
                         : fmt::format(
                               "but its position {} shares a byte with position {} of "
                               "`{}`",
                               first, second, other.name());
    error.witness = fmt::format(
        R"({{"tensor": "{0}", "shape": {1}, "parties": [{{"tensor": "{0}", "position": {2}}}, )"
        R"({{"tensor": "{3}", "position": {4}}}]}})",
        written.name(), to_json_array(written.whole().lengths, written.view.rank),
        to_json_array(meeting.first.data(), written.view.rank), other.name(),
        to_json_array(meeting.second.data(), other.view.rank));
  }
  error.notes.push_back(describe_layout(written));
  if (!is_alone) error.notes.push_back(describe_layout(other));
  throw std::move(error)
      .at(written.parameter->declared.location)
      .with_fix(is_alone
                    ? "write to a view in which each position has its own element"
                    : "pass tensors that share no written byte, or the very same view as both");
}

/// For two tensors of one rank.
bool are_same_region(const Tensor& a, const Tensor& b) {
  const int rank = a.view.rank;
  return std::equal(a.start, a.start + rank, b.start) &&
         std::equal(a.whole().lengths, a.whole().lengths + rank, b.whole().lengths);
}

/// For two tensors whose ranges of bytes meet, one of which at least is written.
[[gnu::noinline]] void check_pair(Binding& binding, size_t earlier, size_t later) {
  const Tensor& a = binding.tensors[earlier];
  const Tensor& b = binding.tensors[later];
  const auto is_same_as_later = [&](size_t k) {
    return binding.keys[k].dtype == binding.keys[later].dtype &&
           have_same_positions(binding.tensors[k].view, b.view) &&
           (!binding.is_confined || are_same_region(binding.tensors[k], b));
  };
  if (is_same_as_later(earlier)) {
    size_t first = 0;
    while (!is_same_as_later(first)) ++first;
    binding.keys[earlier].storage = binding.keys[later].storage = static_cast<uint8_t>(first);
    return;
  }
  const Tensor& written = b.view.is_written ? b : a;
  const Tensor& other = b.view.is_written ? a : b;
  const Meeting meeting = find_overlap(written.view, other.view);
  if (meeting.search != Search::Absent) refuse(written, other, meeting);
}

[[gnu::noinline]] void check_alone(const Tensor& tensor) {
  const Meeting meeting = find_self_overlap(tensor.view);
  if (meeting.search != Search::Absent) refuse(tensor, tensor, meeting);
}

[[noreturn, gnu::cold]] void refuse(const Tensor& tensor, const host::Device* device,
                                    const Tensor* leader) {
  const std::string conflict =
      device != nullptr
          ? fmt::format("which the device `{}` cannot reach", device->name)
          : fmt::format("but `{}` is in {}", leader->name(), to_string(memory_of(*leader)));
  throw Error(ErrorCode::Type, "`{}` is in {}, {}", tensor.name(), to_string(memory_of(tensor)),
              conflict)
      .at(tensor.parameter->declared.location)
      .with_fix("put all the tensors on the device that runs the launch");
}

/// Returns the memory of `device`, or of the one that could reach every tensor.
host::Memory check_memory(const Binding& binding, const host::Device* device) {
  host::Memory home = device != nullptr ? device->memory : host::Memory{};
  const Tensor* leader = nullptr;
  if (device == nullptr) {
    for (const Tensor& tensor : binding.tensors.items()) {
      if (tensor.is_placeholder() || memory_of(tensor).is_on_host()) continue;
      leader = &tensor;
      home = memory_of(tensor).home();
      break;
    }
  }
  for (const Tensor& tensor : binding.tensors.items()) {
    const host::Memory memory = memory_of(tensor);
    if (memory == home || tensor.is_placeholder() || home.reaches(memory)) continue;
    refuse(tensor, device, leader);
  }
  return home;
}

void check_overlap(Binding& binding) {
  const std::span<const Tensor> tensors = binding.tensors.items();
  for (size_t later = 0; later < tensors.size(); ++later) {
    const View& b = tensors[later].view;
    if (b.is_empty) continue;
    if (b.is_written && !b.is_nested) check_alone(tensors[later]);
    for (size_t earlier = 0; earlier < later; ++earlier) {
      const View& a = tensors[earlier].view;
      if ((a.is_written || b.is_written) && a.first_byte() < b.end_byte() &&
          b.first_byte() < a.end_byte()) {
        check_pair(binding, earlier, later);
      }
    }
  }
}

}  // namespace

const host::Device* check_placement(const Kernel& kernel, const host::Device* device,
                                    Binding& binding, Purpose purpose) {
  const host::Memory home = check_memory(binding, purpose == Purpose::Run ? device : nullptr);
  check_overlap(binding);
  return device == nullptr && purpose == Purpose::Run ? &kernel.host.device_for(home) : device;
}

}  // namespace tilebound::launch
