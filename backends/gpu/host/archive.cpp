#include "backends/gpu/host/archive.h"

#include <bit>
#include <cstring>

namespace tilebound::gpu {

static_assert(std::endian::native == std::endian::little);

LaunchPlan LaunchPlan::for_program(const ir::Program& program) {
  const auto shared =
      std::ranges::count(program.tensors, ir::Tensor::Kind::Shared, &ir::Tensor::kind);
  return {static_cast<int>(std::ssize(program.tensors) - shared),
          static_cast<int>(program.body.arguments.size())};
}

Archive::Archive(std::string_view name, uint8_t version) : is_reading_(false) {
  heading(name, version, version);
}

Archive::Archive(std::string_view name, uint8_t version, std::string_view bytes, uint8_t oldest)
    : is_reading_(true), unread_(bytes) {
  heading(name, version, std::min(oldest, version));
}

void Archive::heading(std::string_view name, uint8_t version, uint8_t oldest) {
  std::array<char, 7> own{};
  name.copy(own.data(), own.size());
  std::array<char, 7> found = own;
  transfer(found.data(), found.size());
  expect(found == own);
  version_ = version;
  transfer(&version_, 1);
  if (version_ >= oldest && version_ <= version) return;
  const bool is_newer = version_ > version;
  throw Error(ErrorCode::Plugin, "the compiled kernel was made by {} release",
              is_newer ? "a newer" : "an older")
      .with_note(fmt::format("its format is {}, and this backend reads {}", version_, version))
      .with_fix(is_newer ? "update Tilebound, or compile it again" : "compile it again");
}

void Archive::expect(bool condition) const {
  if (condition || !is_reading_) return;
  throw Error(ErrorCode::Plugin, "the compiled kernel is damaged, or from another backend")
      .with_fix("compile it again");
}

void Archive::transfer(void* data, size_t size) {
  if (!is_reading_) {
    written_.append(static_cast<const char*>(data), size);
    return;
  }
  expect(size <= unread_.size());
  std::memcpy(data, unread_.data(), size);
  unread_.remove_prefix(size);
}

std::string Archive::finish() {
  expect(unread_.empty());
  return std::move(written_);
}

void Archive::text(std::string& value) {
  length(value);
  transfer(value.data(), value.size());
}

void Archive::slot(Slot& slot, const LaunchPlan& plan) {
  number(slot.kind);
  number(slot.value);
  const int count = slot.kind == Slot::Kind::Address ? plan.tensor_count : plan.argument_count;
  expect(slot.kind == Slot::Kind::Constant || (slot.value >= 0 && slot.value < count));
}

void Archive::slots(std::vector<Slot>& slots, const LaunchPlan& plan) {
  length(slots);
  for (Slot& each : slots) slot(each, plan);
}

void Archive::tensor_map(TensorMap& map, const LaunchPlan& plan) {
  number(map.tensor);
  expect(map.tensor >= 0 && map.tensor < plan.tensor_count);
  number(map.element_bytes);
  number(map.rounds_to_tf32);
  number(map.is_packed);
  length(map.axes);
  for (TensorMap::Axis& axis : map.axes) {
    slot(axis.length, plan);
    slot(axis.stride, plan);
    number(axis.box);
    if (version_ >= 4) number(axis.step);  // Only the artifacts of `cuda` have maps.
  }
}

void Archive::recipe(Recipe& recipe, const LaunchPlan& plan) {
  // Naming every member makes a new one a compile error here.
  auto& [threads, shared_bytes, arguments, counts, blocks_per_group, max_grid, uses_faults,
         is_persistent, tensor_maps, cluster, is_independent] = recipe;
  number(threads);
  number(shared_bytes);
  slots(arguments, plan);
  for (std::vector<Slot>& factors : counts) slots(factors, plan);
  number(blocks_per_group);
  for (int64_t& most : max_grid) {
    number(most);
    expect(most > 0);
  }
  number(uses_faults);
  number(is_persistent);
  length(tensor_maps);
  for (TensorMap& map : tensor_maps) tensor_map(map, plan);
  number(cluster);
  number(is_independent);
}

void Archive::plan(LaunchPlan& plan) {
  number(plan.tensor_count);
  number(plan.argument_count);
  expect(plan.tensor_count >= 0 && plan.argument_count >= 0);
  length(plan.entries);
  for (LaunchPlan::Entry& entry : plan.entries) {
    text(entry.name);
    recipe(entry.recipe, plan);
  }
}

}  // namespace tilebound::gpu
