#include "plugins/sdk/tensor_memory.h"

#include <algorithm>
#include <bit>

namespace tilebound::sdk {

TensorMemory::TensorMemory(const ir::Tensor& declared, uint64_t slot, std::vector<int64_t> lengths,
                           std::vector<int64_t> strides)
    : declared_(&declared),
      slot_(slot),
      element_bytes_(ir::bytes_of(declared.dtype)),
      is_packed_(ir::is_packed(declared.dtype)),
      lengths_(std::move(lengths)),
      strides_(std::move(strides)),
      is_empty_(std::ranges::count(lengths_, 0) > 0) {
  if (is_empty_) return;
  for (size_t axis = 0; axis < lengths_.size(); ++axis) {
    if (lengths_[axis] > 1 && strides_[axis] != 0) levels_.push_back({axis});
  }
  std::ranges::sort(levels_, {}, [&](const Level& level) { return std::abs(stride(level.axis)); });
  for (Level& level : levels_) {
    level.rest = reach_;
    is_dense_ &= std::abs(stride(level.axis)) <= reach_.high - reach_.low + 1;
    const int64_t last = (length(level.axis) - 1) * stride(level.axis);
    (last < 0 ? reach_.low : reach_.high) += last;
  }
  std::ranges::reverse(levels_);
  if (!is_shared()) return;
  shared_.reset(new std::byte[(reach_.high + 1) * element_bytes_]());
  slot_ = reinterpret_cast<uintptr_t>(shared_.get()) << (is_packed_ ? 1 : 0);
}

int64_t TensorMemory::offset_at(uintptr_t address) const {
  if (!is_packed_) {
    return static_cast<int64_t>(address - slot_) >> std::countr_zero<unsigned>(element_bytes_);
  }
  const auto low = static_cast<int64_t>(2 * address - slot_);
  return has_element_at(low) ? low : low + 1;
}

bool TensorMemory::has_element_at(int64_t offset) const {
  if (is_empty_ || offset < reach_.low || offset > reach_.high) return false;
  Position position{};
  return is_dense_ || find_position(0, offset, position);
}

std::string TensorMemory::describe_element(int64_t offset) const {
  Position position{};
  ensure(find_position(0, offset, position), "no element lies at this offset");
  return name() + format_index(std::span(position).first(lengths_.size()));
}

bool TensorMemory::may_change(std::span<const TensorMemory> all) const {
  return std::ranges::any_of(all, [&](const TensorMemory& other) {
    return other.is_written() && !is_empty_ && !other.is_empty_ &&
           address_of(reach_.low) < other.address_of(other.reach_.high) + other.element_bytes_ &&
           other.address_of(other.reach_.low) < address_of(reach_.high) + element_bytes_;
  });
}

/// Tries each position of one axis that leaves a rest within the smaller axes' reach. Where strides
/// nest, as they do in all but overlapping views, those are one or two.
bool TensorMemory::find_position(size_t level, int64_t offset, Position& position) const {
  if (level == levels_.size()) return offset == 0;
  const auto& [axis, rest] = levels_[level];
  const auto [first, last] =
      std::minmax({(offset - rest.low) / stride(axis), (offset - rest.high) / stride(axis)});
  for (int64_t at = std::min(last, length(axis) - 1); at >= std::max<int64_t>(first, 0); --at) {
    position[axis] = at;
    if (find_position(level + 1, offset - at * stride(axis), position)) return true;
  }
  return false;
}

std::vector<TensorMemory> tensors_of(const ir::Program& program, const tb_plugin_launch& launch) {
  const std::vector<ir::Value>& arguments = program.body.arguments;
  const size_t addresses = std::ranges::count_if(program.tensors, [](const ir::Tensor& tensor) {
    return tensor.kind != ir::Tensor::Kind::Shared;
  });
  ensure(launch.slot_count == addresses + arguments.size(),
         "a launch does not have the slots of its program");
  std::vector<int64_t> numbers(program.types.size());
  for (size_t k = 0; k < arguments.size(); ++k) {
    numbers[arguments[k].id] = static_cast<int64_t>(launch.slots[addresses + k]);
  }
  for (const ir::Op& op : program.body.ops) {
    if (op.kind != ir::OpKind::Constant) continue;
    numbers[op.result().id] = static_cast<int64_t>(op.as<ir::Literal>().bits);
  }
  const auto numbers_of = [&](const std::vector<ir::Value>& values) {
    std::vector<int64_t> result;
    for (const ir::Value value : values) result.push_back(numbers[value.id]);
    return result;
  };
  std::vector<TensorMemory> tensors;
  for (const ir::Tensor& tensor : program.tensors) {
    tensors.emplace_back(tensor, tensors.size() < addresses ? launch.slots[tensors.size()] : 0,
                         numbers_of(tensor.lengths), numbers_of(tensor.strides));
  }
  return tensors;
}

std::string format_index(std::span<const int64_t> index) {
  std::string text;
  for (const int64_t position : index) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", position);
  }
  return "[" + text + "]";
}

}  // namespace tilebound::sdk
