// The one function that every way to launch passes through.
#pragma once

#include "runtime/launch/binding.h"

namespace tilebound::launch {

class Confinement;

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

struct CheckOptions {
  Purpose purpose = Purpose::Run;
  const host::Backend* backend = nullptr;  ///< Of an explanation that has a target but no device.
  const Choice* choice = nullptr;          ///< In place of the tuner's.
  bool is_for_bundle = false;              ///< So its blocks do not share their tiles.
  bool keeps_tiles = false;                ///< Only for an explanation.
  /// Takes the lines that say why the author's tiles are kept, if they are.
  std::vector<std::string>* why_kept = nullptr;
};

/// Whether `error` is about a kernel and its arguments, so that another kernel might do.
inline bool is_refusal(const Error& error) {
  using enum ErrorCode;
  const ErrorCode code = error.code;
  return code != Fault && code != Config && code != Plugin && code != Io && code != Internal;
}

/// Notes the layout of `view`. On an axis with no second position a stride means nothing, so where
/// it is among `private_strides` it is replaced by the value that makes the most facts true.
void observe_layout(const View& view, unsigned private_strides, size_t tensor,
                    compile::Facts& facts);

/// A launch that has passed every check. It lives on the stack, and once its variant exists making
/// one neither allocates nor locks.
class CheckedLaunch {
 public:
  /// Throws the refusal, the backend's too: a run is compiled if it is new. With no device, it is
  /// for the one where the tensors are.
  CheckedLaunch(const Kernel& kernel, const host::Device* device, Arguments arguments,
                const CheckOptions& options = {});

  const Binding& binding() const { return binding_; }
  const compile::Specialisation& specialisation() const { return *specialisation_; }
  const compile::Variant& variant() const { return *variant_; }
  /// An explanation has neither.
  const host::Device& device() const { return *device_; }
  const host::Program& program() const { return *program_; }
  const Slots& slots() const { return slots_; }

  /// Room for what the launches of a kernel with these parameters decide.
  static Memo make_decisions(std::span<const Parameter> parameters);
  /// Room for the launches that a tuned choice was found not to fit.
  static Memo make_misfits(std::span<const Parameter> parameters);

 private:
  /// Returns false, in place of the refusal, if `choice` is the table's and is known not to fit.
  bool recall_or_decide(const Kernel& kernel, const Choice* choice, const CheckOptions& options);
  bool recall(const Kernel& kernel, std::span<const uint64_t> key);
  void remember(const Kernel& kernel, std::span<const uint64_t> key) const;
  void decide(const Kernel& kernel, const compile::Hints& hints, bool keeps_tiles,
              const CheckOptions& options);
  bool decide_retiled(const Kernel& kernel, const CheckOptions& options);
  void decide_variant(const Kernel& kernel, const CheckOptions& options);
  const host::Backend* backend(const CheckOptions& options) const;
  void decide_confined(const CheckOptions& options);
  void choose_repacks(std::span<const ir::Bits> inputs, const CheckOptions& options);
  compile::Facts place_and_observe(Confinement* confinement);
  void fill_arguments(std::span<const ir::Bits> inputs, const CheckOptions& options);

  const host::Device* device_;
  const compile::Specialisation* specialisation_;
  const compile::Variant* variant_;
  const host::Program* program_ = nullptr;
  Slots slots_;
  Binding binding_;
  std::array<uint64_t, kMaxSlots> slot_room_;
};

}  // namespace tilebound::launch
