#include "runtime/launch/share.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilebound::launch {
namespace {

/// In half bytes. A repacked copy's rows start at multiples of a cache line or, where that would
/// pad them by over a sixteenth, of a part of one that is a vector at least.
int64_t row_pitch(int64_t row_width) {
  return static_cast<int64_t>(
      std::clamp<uint64_t>(std::bit_floor<uint64_t>(row_width / 16), 32, 256));
}

/// The trips that lie before `fraction` of them. It never falls as the fraction rises, and the
/// ends are exact, so the shares of one list of weights take each trip once.
int64_t trips_before(double fraction, int64_t count) {
  const double trips = std::round(fraction * static_cast<double>(count));
  return trips < static_cast<double>(count) ? static_cast<int64_t>(trips) : count;
}

std::string describe(const std::string& name, const int64_t* start, const int64_t* lengths,
                     int rank) {
  std::string text = name + '[';
  for (int k = 0; k < rank; ++k) {
    text += fmt::format("{}{}:{}", k > 0 ? ", " : "", start[k], start[k] + lengths[k]);
  }
  return text + ']';
}

}  // namespace

Confinement::Confinement(const Binding& binding, const compile::Specialisation& plain)
    : binding_(binding) {
  const plan::Reach& reach = plain.reach();
  const std::span<const ir::Bits> launch_inputs = binding.inputs.items();
  reach.find_whole_grid(launch_inputs, {trips_.extend(reach.grid_rank()), reach.grid_rank()});
  for (const Share& share : binding.shares.items()) {
    reach.require_divisible();
    take_share(share, plain.checked().program.name);
  }
  const size_t count = binding.tensors.size();
  reach.find_footprints(launch_inputs, trips_.items(), {footprints_.extend(count), count});

  std::ranges::copy(launch_inputs, inputs_.extend(launch_inputs.size()));
  for (const plan::Trips& range : trips_.items()) {
    inputs_.push_back(range.first);
    inputs_.push_back(range.count);
  }
  for (size_t tensor = 0; tensor < count; ++tensor) {
    const plan::Box part = part_of(tensor);
    const int rank = binding.tensors[tensor].view.rank;
    part_places_.push_back(inputs_.size());
    std::copy_n(part.start.begin(), rank, inputs_.extend(rank));
    std::copy_n(part.lengths.begin(), rank, inputs_.extend(rank));
  }
}

void Confinement::take_share(const Share& share, const std::string& kernel) {
  if (share.axis >= trips_.size()) {
    throw Error(ErrorCode::Type,
                "the share is of axis {} of the grid, but that of `{}` has rank {}", share.axis,
                kernel, trips_.size());
  }
  plan::Trips& range = trips_[share.axis];
  const int64_t first = trips_before(share.from, range.count);
  range = {first, trips_before(share.to, range.count) - first};
}

plan::Box Confinement::part_of(size_t tensor) const {
  plan::Box part{};
  for (size_t other = 0; other < footprints_.size(); ++other) {
    if (binding_.keys[other].storage != binding_.keys[tensor].storage) continue;
    part.include(footprints_[other].hull());
  }
  return part;
}

void Confinement::check_regions() const {
  for (size_t number = 0; number < footprints_.size(); ++number) {
    const Binding::Tensor& tensor = binding_.tensors[number];
    const View& held = tensor.view;
    const plan::Box needed = footprints_[number].hull();
    for (int axis = 0; axis < held.rank && needed.is_used != 0; ++axis) {
      const int64_t margin = needed.start[axis] - tensor.start[axis];
      if (margin >= 0 && margin + needed.lengths[axis] <= held.lengths[axis]) continue;
      throw Error(ErrorCode::Contract, "the launch may touch {}, but only {} is in memory",
                  describe(tensor.name(), needed.start.data(), needed.lengths.data(), held.rank),
                  describe(tensor.name(), tensor.start, held.lengths, held.rank))
          .at(tensor.parameter->declared.location)
          .with_fix("ask for the regions of this share with the same arguments, and hold those");
    }
  }
}

std::span<const ir::Bits> Confinement::inputs_of_parts() {
  const std::span<const ir::Bits> whole = binding_.inputs.items();
  inputs_of_parts_.clear();
  ir::Bits* const inputs = inputs_of_parts_.extend(whole.size());
  std::ranges::copy(whole, inputs);
  for (size_t tensor = 0; tensor < part_places_.size(); ++tensor) {
    const View view = binding_.tensors[tensor].whole();
    std::copy_n(inputs_.items().data() + part_places_[tensor] + view.rank, view.rank,
                inputs + (reinterpret_cast<const ir::Bits*>(view.lengths) - whole.data()));
  }
  return inputs_of_parts_.items();
}

View Confinement::place_part(size_t tensor) {
  View part = binding_.tensors[tensor].whole();
  const auto* start =
      reinterpret_cast<const int64_t*>(inputs_.items().data() + part_places_[tensor]);
  part.origin += part.distance_to(start);
  part.lengths = start + part.rank;
  measure(part);
  if (part.is_empty) part.origin = 0;
  return part;
}

void Confinement::narrow_copy(const compile::Specialisation& specialisation,
                              const ir::Tensor& scratch, View& view) {
  const std::optional<size_t> original =
      plan::original_of(specialisation.checked().program, scratch);
  if (!original) return;
  const size_t tensor = *original;
  const auto unit_axis = specialisation.repacks().at(tensor).unit_axis;
  View copy = place_part(tensor);
  const int64_t line = row_pitch(copy.lengths[unit_axis] * copy.width) / copy.width;
  // What was proved of alignment is about the whole copy, so each column keeps its place in a line.
  const int64_t indent = (copy.lengths - copy.rank)[unit_axis] % line;
  copy.origin = view.origin + indent * copy.width;
  copy.strides = reinterpret_cast<int64_t*>(inputs_.extend(copy.rank));
  uint64_t stride = (indent + copy.lengths[unit_axis] + line - 1) / line * line;
  for (int axis = copy.rank - 1; axis >= 0; --axis) {
    copy.strides[axis] = axis == unit_axis ? 1 : static_cast<int64_t>(stride);
    if (axis != unit_axis) stride *= copy.lengths[axis];
  }
  if (!measure(copy)) {
    throw Error(ErrorCode::Limit, "`{}` is too large to be repacked",
                binding_.tensors[tensor].name());
  }
  view = copy;
}

std::vector<plan::Footprint> find_footprints(const Kernel& kernel, Arguments arguments) {
  const Binding binding(kernel, arguments, Purpose::Explain);
  const compile::Specialisation& plain =
      kernel.specialisations.find({.tensors = binding.keys.items(),
                                   .constants = binding.constants.items(),
                                   .inputs = binding.inputs.items(),
                                   .is_confined = true});
  plain.check_launch(binding.inputs.items());
  const Confinement confinement(binding, plain);
  std::vector<plan::Footprint> footprints;
  while (footprints.size() < binding.tensors.size()) {
    footprints.push_back(confinement.footprint(footprints.size()));
  }
  return footprints;
}

}  // namespace tilebound::launch
