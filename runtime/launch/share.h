// What a launch of one share of the grid, or on tensors that hold only a region, adds to the
// checks.
#pragma once

#include "runtime/launch/binding.h"
#include "runtime/plan/reach.h"

namespace tilebound::launch {

/// The blocks that a launch runs and the part of each tensor that they touch. It lives on the
/// stack. Backends are given just those parts, whatever more the caller holds.
class Confinement {
 public:
  /// `plain` has no repacks, and `binding` has passed its launch checks. Throws `race` for a share
  /// of a kernel that cannot be divided, and `type` for an axis that its grid lacks.
  Confinement(const Binding& binding, const compile::Specialisation& plain);

  const plan::Footprint& footprint(size_t tensor) const { return footprints_[tensor]; }
  /// Throws `contract` if a block could reach outside a region.
  void check_regions() const;

  /// The launch inputs with the lengths of the parts, by which repacking is judged.
  std::span<const ir::Bits> inputs_of_parts();
  /// The inputs of a confined program. Each `narrow_copy` adds to them.
  std::span<const ir::Bits> inputs() const { return inputs_.items(); }

  /// The part of a tensor parameter.
  View place_part(size_t tensor);
  /// If `scratch` is a repacked copy, narrows its `view` to the part of the original.
  void narrow_copy(const compile::Specialisation& specialisation, const ir::Tensor& scratch,
                   View& view);

 private:
  static constexpr size_t kMaxInputs =
      compile::kMaxInputs + 2 * ir::kMaxGridRank + compile::kMaxParameters * 3 * ir::kMaxRank;

  /// Tensors that are used in place keep one address.
  plan::Box part_of(size_t tensor) const;
  void take_share(const Share& share, const std::string& kernel);

  const Binding& binding_;
  StackVector<plan::Trips, ir::kMaxGridRank> trips_;
  StackVector<plan::Footprint, compile::kMaxParameters> footprints_;
  StackVector<ir::Bits, kMaxInputs> inputs_;
  StackVector<ir::Bits, compile::kMaxInputs> inputs_of_parts_;
  /// Where in `inputs_` each tensor's part has its start, which its lengths follow.
  StackVector<size_t, compile::kMaxParameters> part_places_;
};

/// What a launch with these arguments reads and writes of each tensor parameter, in order. It
/// touches no memory, so it takes placeholders.
std::vector<plan::Footprint> find_footprints(const Kernel& kernel, Arguments arguments);

}  // namespace tilebound::launch
