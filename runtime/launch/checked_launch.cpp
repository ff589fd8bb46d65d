#include "runtime/launch/checked_launch.h"

#include <bit>
#include <cstring>
#include <limits>

#include "runtime/compile/retile/forms.h"
#include "runtime/launch/placement.h"
#include "runtime/launch/share.h"

namespace tilebound::launch {
namespace {

/// 16 bytes.
constexpr uint64_t kVectorWidth = 32;
constexpr int64_t kMaxNarrowReach = std::numeric_limits<int32_t>::max();

/// `sizes` holds its lengths and strides.
View place_scratch(const ir::Tensor& tensor, int64_t* sizes, uint64_t offset) {
  View view = {2 * offset, sizes, sizes + tensor.rank(), tensor.rank(), width_of(tensor.dtype)};
  if (!measure(view)) {
    throw Error(ErrorCode::Limit, "a scratch tensor cannot have shape {}",
                to_tuple(view.lengths, view.rank))
        .at(tensor.location);
  }
  return view;
}

const TuningTable* results_for(const Kernel& kernel, const host::Device* device) {
  const TuningTable* table = device != nullptr ? kernel.tunings.on(*device) : nullptr;
  return table == nullptr || table->is_empty() ? nullptr : table;
}

/// What is remembered of a launch, ahead of the slots that are no parameter's address.
struct Decision {
  const compile::Specialisation* specialisation;
  const compile::Variant* variant;
  const host::Program* program;
  std::array<std::byte, sizeof(Slots)> slots;
};
constexpr size_t kDecisionWords = sizeof(Decision) / sizeof(uint64_t);
constexpr size_t kMaxRememberedSlots = 48;
constexpr int kDecisionSlotBits = 4;
using Answer = std::array<uint64_t, kDecisionWords + kMaxRememberedSlots>;

constexpr size_t kKeyHeader = 3;
using DecisionKey = StackVector<uint64_t, kKeyHeader + compile::kMaxInputs>;

size_t key_length(std::span<const Parameter> parameters) {
  size_t length = kKeyHeader;
  for (const Parameter& parameter : parameters) {
    const bool is_constant = parameter.kind == language::Parameter::Kind::Const;
    length += parameter.declared.is_tensor() ? 1 + 2 * parameter.rank : 1 + (is_constant ? 1 : 0);
  }
  return length;
}

/// The launch inputs, with each address cut to its low bits and joined to the tensor's dtype and
/// storage; then the constants.
void write_key(const Binding& binding, const host::Device* device, const compile::Hints& hints,
               bool keeps_tiles, DecisionKey& key) {
  key.push_back(reinterpret_cast<uintptr_t>(device) | (keeps_tiles ? 1U : 0U));
  for (const uint64_t word : std::bit_cast<std::array<uint64_t, kKeyHeader - 1>>(hints))
    key.push_back(word);
  const std::span<const ir::Bits> inputs = binding.inputs.items();
  uint64_t* const words = key.extend(inputs.size());
  std::ranges::copy(inputs, words);
  for (size_t k = 0; k < binding.tensors.size(); ++k) {
    const auto* lengths = reinterpret_cast<const ir::Bits*>(binding.tensors[k].view.lengths);
    uint64_t& address = words[lengths - inputs.data() - 1];
    address = address % compile::Specialisation::kAddressPeriod << 16U |
              static_cast<uint64_t>(binding.keys[k].dtype) << 8U | binding.keys[k].storage;
  }
  for (const compile::ConstantKey& constant : binding.constants.items()) {
    key.push_back(static_cast<uint64_t>(constant.kind));
    key.push_back(constant.bits);
  }
}

/// A key has only the low bits of addresses, so a misfit says at which ones it is known to hold.
constexpr uint64_t kAtAnyAddresses = 0;

uint64_t hash_addresses(const Binding& binding) {
  uint64_t hash = 0;
  for (const Binding::Tensor& tensor : binding.tensors.items())
    hash = (std::rotl(hash, 29) + tensor.view.origin) * 0x9e3779b97f4a7c15;
  return hash | 1U;
}

bool is_misfit(const Kernel& kernel, std::span<const uint64_t> key, const Binding& binding) {
  uint64_t where = 0;
  return kernel.misfits.find(key, &where) &&
         (where == kAtAnyAddresses || where == hash_addresses(binding));
}

/// `refuser` is null if the launch did not get as far as a specialisation.
void remember_misfit(const Kernel& kernel, std::span<const uint64_t> key, const Binding& binding,
                     const compile::Specialisation* refuser) {
  const bool is_general = refuser != nullptr && !refuser->reads_whole_addresses();
  const uint64_t where = is_general ? kAtAnyAddresses : hash_addresses(binding);
  kernel.misfits.insert(key, {&where, 1});
}

void note_kept(const CheckOptions& options, std::string_view cause) {
  if (options.why_kept != nullptr)
    *options.why_kept = {fmt::format("the tiles stay as written, because {}", cause)};
}

}  // namespace

void observe_layout(const View& view, unsigned private_strides, size_t tensor,
                    compile::Facts& facts) {
  int unit_axis = ir::kNoAxis;
  int idle_unit_axis = ir::kNoAxis;
  unsigned idle_axes = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.lengths[axis] > 1) {
      if (view.strides[axis] == 1) unit_axis = axis;
      continue;
    }
    const unsigned is_private = private_strides & (1U << axis);
    idle_axes |= is_private;
    if (is_private != 0 || view.strides[axis] == 1) idle_unit_axis = axis;
  }
  if (unit_axis == ir::kNoAxis) unit_axis = idle_unit_axis;
  if (unit_axis == ir::kNoAxis) return;

  uint64_t other_strides = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    if ((idle_axes >> axis & 1U) != 0) view.strides[axis] = axis == unit_axis ? 1 : 0;
    if (axis != unit_axis) other_strides |= static_cast<uint64_t>(view.strides[axis]);
  }
  // An element's width is a power of two, so a multiple of it only shifts the bits.
  const uint64_t row_starts = view.origin | other_strides * view.width | kVectorWidth;
  const unsigned alignment = (1U << std::countr_zero(row_starts)) / 2;
  const bool is_whole =
      2 * alignment == kVectorWidth && view.lengths[unit_axis] * view.width % kVectorWidth == 0;
  // An element's own alignment says nothing new, and would only split the variants.
  const bool helps = alignment >= 4 && 2 * alignment > static_cast<unsigned>(view.width);
  facts.set_layout(tensor, unit_axis, helps ? alignment : 0, is_whole);
}

CheckedLaunch::CheckedLaunch(const Kernel& kernel, const host::Device* device, Arguments arguments,
                             const CheckOptions& options)
    : binding_(kernel, arguments, options.purpose) {
  device_ = check_placement(kernel, device, binding_, options.purpose);
  const TuningTable* table = options.choice ? nullptr : results_for(kernel, device_);
  const auto accepts = [&](const Choice& tuned) {
    try {
      if (recall_or_decide(kernel, &tuned, options)) return true;
    } catch (const Error& error) {
      // It was chosen for other sizes of this class, and a stated fact may tell them apart.
      if (!is_refusal(error)) throw;
    }
    binding_.read(kernel, arguments, options.purpose);
    check_placement(kernel, device, binding_, options.purpose);
    slots_ = {};
    return false;
  };
  const bool is_untuned = table == nullptr || table->offer(binding_.size_class(kernel), accepts);
  if (is_untuned) recall_or_decide(kernel, options.choice, options);
}

Memo CheckedLaunch::make_decisions(std::span<const Parameter> parameters) {
  return {kDecisionSlotBits, key_length(parameters), kDecisionWords + kMaxRememberedSlots};
}

Memo CheckedLaunch::make_misfits(std::span<const Parameter> parameters) {
  return {kDecisionSlotBits, key_length(parameters), 1};
}

// The arguments and their overlap are checked at every launch. All that follows is a function of
// the key, so a launch on other tensors of the same sizes and alignment finds it done.
bool CheckedLaunch::recall_or_decide(const Kernel& kernel, const Choice* choice,
                                     const CheckOptions& options) {
  if (choice != nullptr) binding_.take(*choice);
  const compile::Hints hints = choice != nullptr ? choice->hints : compile::Hints{};
  const bool keeps_tiles = choice != nullptr && choice->keeps_tiles();
  if (options.purpose != Purpose::Run || binding_.is_confined) {
    decide(kernel, hints, keeps_tiles, options);
    return true;
  }

  DecisionKey key;
  write_key(binding_, device_, hints, keeps_tiles, key);
  if (recall(kernel, key.items())) return true;
  const bool is_from_table = choice != options.choice;
  if (is_from_table && is_misfit(kernel, key.items(), binding_)) return false;
  specialisation_ = nullptr;
  try {
    decide(kernel, hints, keeps_tiles, options);
  } catch (const Error& error) {
    if (is_from_table && is_refusal(error))
      remember_misfit(kernel, key.items(), binding_, specialisation_);
    throw;
  }
  remember(kernel, key.items());
  return true;
}

inline bool CheckedLaunch::recall(const Kernel& kernel, std::span<const uint64_t> key) {
  Answer answer;
  if (!kernel.decisions.find(key, answer.data())) return false;
  Decision decision;
  std::memcpy(&decision, answer.data(), sizeof decision);
  specialisation_ = decision.specialisation;
  variant_ = decision.variant;
  program_ = decision.program;
  slots_ = std::bit_cast<Slots>(decision.slots);
  slots_.values = {slot_room_.data(), slots_.values.size()};
  for (size_t k = 0; k < slots_.values.size(); ++k) {
    slot_room_[k] = k < slots_.first_scratch ? binding_.tensors[k].view.address()
                                             : answer[kDecisionWords + k - slots_.first_scratch];
  }
  return true;
}

void CheckedLaunch::remember(const Kernel& kernel, std::span<const uint64_t> key) const {
  const std::span<const uint64_t> computed = slots_.values.subspan(slots_.first_scratch);
  if (computed.size() > kMaxRememberedSlots || specialisation_->reads_whole_addresses()) return;
  const Decision decision = {specialisation_, variant_, program_,
                             std::bit_cast<decltype(decision.slots)>(slots_)};
  Answer answer;
  std::memcpy(answer.data(), &decision, sizeof decision);
  std::ranges::copy(computed, answer.begin() + kDecisionWords);
  kernel.decisions.insert(key, {answer.data(), kDecisionWords + computed.size()});
}

void CheckedLaunch::decide(const Kernel& kernel, const compile::Hints& hints, bool keeps_tiles,
                           const CheckOptions& options) {
  const std::span<const ir::Bits> inputs = binding_.inputs.items();
  specialisation_ = &kernel.specialisations.find({binding_.keys.items(), binding_.constants.items(),
                                                  device_ != nullptr && device_->is_reference,
                                                  inputs, hints, device_, binding_.is_confined});
  if (binding_.is_confined) [[unlikely]]
    return decide_confined(options);
  if (specialisation_->retiled_forms() != nullptr && backend(options) != nullptr &&
      backend(options)->plugin()->product_tile_count != 0 && !options.keeps_tiles) {
    const bool is_off = kernel.retiles == compile::retile::When::Never;
    if (is_off || keeps_tiles) {
      note_kept(options, is_off ? "`runtime.retile` is \"never\"" : "the tuner chose them");
    } else if (decide_retiled(kernel, options)) {
      return;
    }
  }
  decide_variant(kernel, options);
}

// Refusals are those of the kernel as it was written. Other tiles are only for speed, so where they
// are refused the launch goes on without them.
bool CheckedLaunch::decide_retiled(const Kernel& kernel, const CheckOptions& options) {
  const compile::Specialisation& plain = *specialisation_;
  const compile::retile::Forms& forms = *plain.retiled_forms();
  const tb_plugin& table = backend(options)->plugin().table();
  const compile::retile::Occasion occasion = {binding_.inputs.items(), table, kernel.retiles,
                                              device_ != nullptr ? device_->parallel_blocks : 0};
  plain.check_launch(occasion.inputs);
  try {
    if (const auto* form = forms.find(occasion)) {
      form->raise_refusal();
      specialisation_ = form;
      decide_variant(kernel, options);
      return true;
    }
    if (options.why_kept != nullptr) *options.why_kept = forms.describe_as_written(table);
  } catch (const Error& error) {
    if (!is_refusal(error)) throw;
    note_kept(options, "with others " + error.message);
    specialisation_ = &plain;
    slots_ = {};
  }
  return false;
}

void CheckedLaunch::decide_variant(const Kernel& kernel, const CheckOptions& options) {
  const std::span<const ir::Bits> inputs = binding_.inputs.items();
  choose_repacks(inputs, options);
  specialisation_->check_launch(inputs);
  compile::Facts facts = place_and_observe(nullptr);
  if (kernel.stays_ragged) facts.forget_lengths();
  variant_ = &specialisation_->variant_for(facts);
  fill_arguments(inputs, options);
}

// Out of line, so that no other launch has a `Confinement` in its frame.
[[gnu::noinline]] void CheckedLaunch::decide_confined(const CheckOptions& options) {
  const compile::Specialisation& plain = *specialisation_;
  if (options.why_kept != nullptr && ir::has_product(plain.checked().program.body))
    note_kept(options, "the launch has a share or a region");
  plain.check_launch(binding_.inputs.items());
  Confinement confinement(binding_, plain);
  confinement.check_regions();
  choose_repacks(confinement.inputs_of_parts(), options);
  if (specialisation_ != &plain) specialisation_->check_launch(binding_.inputs.items());
  variant_ = &specialisation_->variant_for(place_and_observe(&confinement));
  fill_arguments(confinement.inputs(), options);
}

void CheckedLaunch::choose_repacks(std::span<const ir::Bits> inputs, const CheckOptions& options) {
  if (const host::Backend* known = backend(options)) {
    const tb_plugin& table = known->plugin().table();
    specialisation_ = &specialisation_->with_paying_repacks(
        inputs,
        {table.product_row_alignment, table.can_share_tiles != 0 && !options.is_for_bundle});
  }
}

const host::Backend* CheckedLaunch::backend(const CheckOptions& options) const {
  return device_ != nullptr ? &device_->backend : options.backend;
}

void CheckedLaunch::fill_arguments(std::span<const ir::Bits> inputs, const CheckOptions& options) {
  const ir::ScalarProgram& host_values = variant_->arguments();
  slots_.values = {slot_room_.data(), slots_.end_scratch + host_values.output_count()};
  host_values.run(inputs, slots_.values.subspan(slots_.end_scratch));
  if (options.purpose == Purpose::Run) program_ = &variant_->program_on(*device_);
}

/// Fills in the tensors' slots, and finds the helpful facts that hold. Under a confinement the
/// facts are about whole tensors, as the proofs are, and the slots and the reach about their parts.
compile::Facts CheckedLaunch::place_and_observe(Confinement* confinement) {
  const compile::Specialisation& specialisation = *specialisation_;
  const std::span<const ir::Tensor> scratch = specialisation.scratch();
  slots_.first_scratch = binding_.tensors.size();
  slots_.end_scratch = slots_.first_scratch + scratch.size();
  compile::Facts facts(slots_.end_scratch);
  int64_t reach = 0;
  size_t number = 0;
  const auto place = [&](const View& view) {
    slot_room_[number++] = view.address();
    reach = std::max(reach, view.reach);
  };
  for (const Binding::Tensor& tensor : binding_.tensors.items()) {
    observe_layout(confinement != nullptr ? tensor.whole() : tensor.view,
                   specialisation.private_strides(number), number, facts);
    place(confinement != nullptr ? confinement->place_part(number) : tensor.view);
  }

  if (const ir::ScalarProgram& sizes = specialisation.sizes();
      sizes.output_count() > 0 || !scratch.empty()) {
    std::array<ir::Bits, plan::kMaxSizeFacts + compile::kMaxScratchTensors * 2 * ir::kMaxRank>
        values;
    sizes.run(binding_.inputs.items(), values);
    auto* next = reinterpret_cast<int64_t*>(values.data());
    for (size_t fact = 0; fact < specialisation.checked().size_facts().size(); ++fact) {
      if (*next++ != 0) facts.set_size_fact(fact);
    }
    for (const ir::Tensor& tensor : scratch) {
      View view = place_scratch(tensor, next, slots_.scratch_bytes);
      observe_layout(view, 0, number, facts);
      if (confinement != nullptr) confinement->narrow_copy(specialisation, tensor, view);
      if (view.is_packed()) slots_.packed_scratch |= 1U << (number - slots_.first_scratch);
      place(view);
      next += 2 * view.rank;
      slots_.scratch_bytes = (view.end_byte() + kScratchAlignment - 1) & ~(kScratchAlignment - 1);
      if (tensor.starts_as_zeros) slots_.zeroed_bytes = view.end_byte();
    }
  }
  if (reach < kMaxNarrowReach) facts.set_reach_fits_32_bits();
  return facts;
}

}  // namespace tilebound::launch
