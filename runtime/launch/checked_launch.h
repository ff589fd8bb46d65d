// The one function that every way to launch passes through.
#pragma once

#include "runtime/launch/binding.h"

namespace tilebound::launch {

/// What a plugin is given, but for the memory that belongs to the stream.
struct Slots {
  /// Each tensor's address, then the proved program's arguments. The entries from `first_scratch`
  /// up to `end_scratch` are still offsets into the launch's scratch.
  std::span<uint64_t> values;
  size_t first_scratch = 0;
  size_t end_scratch = 0;
  uint32_t packed_scratch = 0;  ///< A bit for each of those, set where it counts half bytes.
  size_t scratch_bytes = 0;
  size_t zeroed_bytes = 0;  ///< At its start.
};

inline constexpr size_t kMaxSlots = compile::kMaxTensors + compile::kMaxHostValues;
/// Each scratch tensor, and the workspace after them, starts at a multiple of this.
inline constexpr size_t kScratchAlignment = 256;

/// A launch that has passed every check. It lives on the stack, and once its variant exists making
/// one neither allocates nor locks.
class CheckedLaunch {
 public:
  /// Throws the refusal. With no device, it is for the one where the tensors are.
  CheckedLaunch(const Kernel& kernel, const host::Device* device, Arguments arguments,
                Purpose purpose = Purpose::Run);

  const Binding& binding() const { return binding_; }
  /// Only an explanation may have none.
  const host::Device& device() const { return *device_; }
  const compile::Variant& variant() const { return *variant_; }
  /// Compiles the variant for the device, if that is new.
  const host::Program& program() const { return variant_->program_on(*device_); }
  const Slots& slots() const { return slots_; }

 private:
  compile::Facts place_and_observe(const compile::Specialisation& specialisation);

  const host::Device* device_;
  const compile::Variant* variant_;
  Slots slots_;
  Binding binding_;
  std::array<uint64_t, kMaxSlots> slot_room_;
};

}  // namespace tilebound::launch
