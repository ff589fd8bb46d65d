#include "runtime/compile/specialisation.h"

#include <algorithm>

#include "runtime/compile/bundle/bundle.h"
#include "runtime/compile/messages.h"
#include "runtime/compile/retile/forms.h"
#include "runtime/host/host.h"
#include "runtime/ir/uses.h"
#include "runtime/language/lower.h"
#include "runtime/plan/safety/launch_checks.h"

namespace tilebound::compile {
namespace {

using language::Parameter;

language::Bindings bindings_for(const language::Kernel& kernel, const Request& request) {
  language::Bindings bindings = {.check_assumptions = request.is_for_reference};
  for (const TensorKey& tensor : request.tensors) bindings.dtypes.push_back(tensor.dtype);
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.kind != Parameter::Kind::Const) continue;
    bindings.constants.push_back(
        constant_of(request.constants[bindings.constants.size()], parameter));
  }
  if (request.inputs) {
    bindings.value_of = [inputs = *request.inputs, are_real = !request.has_made_up_inputs](
                            const ir::Program& program, ir::Value value) {
      // A size that breaks a stated fact is refused as that, not for what it does to a tile.
      if (are_real) check_stated_facts(program, inputs);
      ir::Bits result = 0;
      ir::ScalarProgram(program, {value}).run(inputs, {&result, 1});
      return static_cast<int64_t>(result);
    };
  }
  return bindings;
}

std::vector<uint8_t> find_private_strides(const ir::Program& program) {
  std::map<ir::Value, int> other_uses = ir::count_uses(program.body);
  ir::for_each_op(program.body, [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr || access->offset) return;
    const std::vector<ir::Value>& strides = program.tensors.at(access->tensor).strides;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (access->axes.at(axis).stride == strides[axis]) --other_uses[strides[axis]];
    }
  });
  for (const ir::Tensor& tensor : program.tensors) {
    if (tensor.kind != ir::Tensor::Kind::Scratch) continue;
    for (const ir::Value length : tensor.lengths) ++other_uses[length];
  }

  std::vector<uint8_t> axes;
  for (const ir::Tensor& tensor : program.tensors) {
    uint8_t& bits = axes.emplace_back();
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (other_uses[tensor.strides[axis]] == 0) bits |= 1U << axis;
    }
  }
  return axes;
}

bool uses_whole_addresses(const ir::Program& program) {
  std::vector<bool> is_address(program.types.size());
  std::vector<bool> divides_period(program.types.size());
  for (const ir::Tensor& tensor : program.tensors) is_address[tensor.address.id] = true;
  bool uses = false;
  ir::for_each_op(program.body, [&](const ir::Op& op) {
    if (const auto* literal = std::get_if<ir::Literal>(&op.attribute)) {
      divides_period[op.result().id] =
          literal->bits != 0 && Specialisation::kAddressPeriod % literal->bits == 0;
    } else if (op.kind != ir::OpKind::Mod || !divides_period[op.operands[1].id]) {
      for (const ir::Value operand : op.operands) uses = uses || is_address[operand.id];
    }
  });
  return uses;
}

/// A fact about contents is checked before the kernel runs, so nothing may change them meanwhile.
/// Overlaps other than the very same view are refused for every tensor.
void refuse_written_contents(const ir::Program& program) {
  ir::for_each_op(program.body, [&](const ir::Op& op) {
    const auto* fact = std::get_if<ir::ContentFact>(&op.attribute);
    if (fact == nullptr || fact->kind == ir::ContentFact::Kind::Disjoint) return;
    const ir::Tensor& subject = program.tensors.at(fact->tensor);
    for (const ir::Tensor& other : program.tensors) {
      if (other.storage != subject.storage || other.kind == ir::Tensor::Kind::In) continue;
      throw Error(ErrorCode::Overlap,
                  "`{}` is the same view as `{}`, which is written, so `{}` "
                  "might not last",
                  subject.name, other.name, fact->text)
          .at(op.location)
          .with_fix(fmt::format("pass a copy of `{}`", subject.name));
    }
  });
}

/// The form with the tiles of `origin` that repacks as `wanted` does, or else one that differs only
/// in how it copies.
const bundle::Form* nearest_form(const Specialisation::Origin& origin,
                                 std::span<const Repack> wanted) {
  const bundle::Form* nearest = nullptr;
  for (const bundle::Form& form : origin.stored->forms) {
    if (form.retiling != origin.form->retiling) continue;
    if (std::ranges::equal(form.repacks, wanted)) return &form;
    if (std::ranges::equal(form.repacks, wanted, {}, &Repack::unit_axis, &Repack::unit_axis)) {
      nearest = &form;
    }
  }
  return nearest;
}

}  // namespace

Specialisation::Specialisation(const Source& source, const language::Kernel& kernel,
                               const Request& request)
    : key_(Key::of(request)), source_(source.file()) {
  ir::Program lowered =
      language::lower_kernel(source.parsed(), kernel, bindings_for(kernel, request));
  for (size_t k = 0; k < key_.tensors.size(); ++k) {
    lowered.tensors[k].storage = key_.tensors[k].storage;
  }
  fill_open_hints(lowered, key_.hints);
  pins_ = Pins(lowered);
  // All ranks must cut one grid, and a region is sized for the author's tiles.
  if (!key_.is_confined && ir::has_product(lowered.body))
    retiled_forms_ = std::make_unique<retile::Forms>(*this, lowered);
  take(std::move(lowered));
}

Specialisation::Specialisation(const Specialisation& plain, Retiling retiling,
                               const std::function<ir::Program()>& rewrite)
    : key_(plain.key_), source_(plain.source_), retiling_(std::move(retiling)) {
  try {
    take(rewrite());
  } catch (const Error&) {
    refusal_ = std::current_exception();
  }
}

Specialisation::Specialisation(const Specialisation& plain, std::span<const Repack> repacks,
                               bool shares_tiles)
    : key_(plain.key_),
      source_(plain.source_),
      repacks_(repacks.begin(), repacks.end()),
      shares_tiles_(shares_tiles),
      retiling_(plain.retiling_) {
  prove(repack(plain.proof_.lowered.value(), repacks, shares_tiles));
}

Specialisation::Specialisation(const Origin& origin, Pins pins, Retiling retiling)
    : key_(origin.stored->key),
      pins_(std::move(pins)),
      proof_(origin.kernel->read_proof(*origin.form)),
      source_(origin.kernel->bundle().source),
      repacks_(origin.form->repacks),
      retiling_(std::move(retiling)),
      origin_(origin) {
  flatten_sizes();
  if (proof_.lowered && origin.stored->forms.size() > 1) {
    operands_ = ProductOperands(*proof_.lowered);
  }
  for (const bundle::StoredVariant& variant : origin.form->variants) {
    held_facts_.push_back(no_facts());
    held_facts_.back().add(variant.facts);
  }
  const std::vector<bundle::Form>& forms = origin.stored->forms;
  if (origin.form == forms.data() && std::ranges::any_of(forms, &bundle::Form::retiling))
    retiled_forms_ = std::make_unique<retile::Forms>(*this, origin);
}

Specialisation::~Specialisation() = default;

void Specialisation::take(ir::Program lowered) {
  operands_ = ProductOperands(lowered);
  if (!operands_.empty()) proof_.lowered = lowered;
  prove(std::move(lowered));
}

void Specialisation::prove(ir::Program lowered) {
  try {
    check(std::move(lowered));
  } catch (const Error&) {
    // Remembered, so that `first_supported` does not prove it again at each launch.
    refusal_ = std::current_exception();
  }
}

void Specialisation::check(ir::Program lowered) {
  refuse_written_contents(lowered);
  proof_.private_strides = find_private_strides(lowered);
  proof_.reads_whole_addresses = uses_whole_addresses(lowered);
  proof_.checked = plan::check_program(std::move(lowered));
  proof_.checked.is_confined = key_.is_confined;
  flatten_sizes();
}

void Specialisation::flatten_sizes() {
  const ir::Program& program = checked().program;
  scratch_count_ =
      std::ranges::count(program.tensors, ir::Tensor::Kind::Scratch, &ir::Tensor::kind);
  if (scratch_count_ > kMaxScratchTensors) {
    throw Error(ErrorCode::Limit, "`{}` has more than {} scratch tensors", program.name,
                kMaxScratchTensors)
        .at(scratch().back().location);
  }
  std::vector<ir::Value> sizes = checked().size_facts();
  for (const ir::Tensor& tensor : scratch()) {
    sizes.insert(sizes.end(), tensor.lengths.begin(), tensor.lengths.end());
    sizes.insert(sizes.end(), tensor.strides.begin(), tensor.strides.end());
  }
  sizes_ = ir::ScalarProgram(program, sizes);
  if (!key_.is_confined) clusters_ = ClusterCheck(program);
}

void Specialisation::check_launch(std::span<const ir::Bits> inputs) const {
  checked().launch_checks->run(inputs);
  clusters_.run(inputs);
}

const Specialisation& Specialisation::find_repacked(std::span<const ir::Bits> inputs,
                                                    RowPreference preference) const {
  std::array<Repack, kMaxParameters> room{};
  const std::span<Repack> wanted(room.data(), key_.tensors.size());
  // A bundle has no such form, and the blocks of a share may not all take the same trips.
  preference.can_share_tiles &= origin_.stored == nullptr && !key_.is_confined;
  const bool shares = operands_.choose(inputs, preference, wanted);
  if (!shares && std::ranges::none_of(wanted, &Repack::operator bool)) return *this;
  Origin origin = origin_;
  if (origin.stored != nullptr) {
    origin.form = nearest_form(origin, wanted);
    if (origin.form == nullptr) return *this;
    std::ranges::copy(origin.form->repacks, wanted.begin());
  }
  const auto matches = [&](const Specialisation& other) {
    return std::ranges::equal(other.repacks_, wanted) && other.shares_tiles_ == shares;
  };
  const Specialisation& found = repacked_.find_or_add(mutex_, matches, [&] {
    return origin.form != nullptr ? Specialisation(origin, Pins(), retiling_)
                                  : Specialisation(*this, wanted, shares);
  });
  // Repacking is only for speed, so it is never why a launch is refused.
  return found.refusal_ ? *this : found;
}

const Variant* Specialisation::find_held_variant(const Facts& facts) const {
  const Facts* best = nullptr;
  for (const Facts& held : held_facts_) {
    if (facts.includes(held) && (best == nullptr || held.count() > best->count())) best = &held;
  }
  if (best == nullptr) return nullptr;
  if (const Variant* found = find_variant(*best)) return found;

  const std::lock_guard lock(mutex_);
  if (const Variant* found = find_variant(*best)) return found;
  const bundle::StoredVariant& stored = origin_.form->variants[best - held_facts_.data()];
  return &variants_.add(checked(), *best, source_, origin_.kernel->read_host_side(key_, stored),
                        origin_.kernel->bundle().file.read(stored.artifact));
}

const Variant& Specialisation::add_or_share_variant(const Facts& facts) const {
  if (const Variant* held = find_held_variant(facts)) return *held;
  const auto most_specific = [&] {
    const Variant* best = nullptr;
    variants_.for_each([&](const Variant& variant) {
      if (!facts.includes(variant.facts())) return;
      if (best == nullptr || variant.facts().count() > best->facts().count()) best = &variant;
    });
    return best;
  };
  if (variant_count_ >= kMaxVariants) {
    if (const Variant* shared = most_specific()) return *shared;
  }

  const std::lock_guard lock(mutex_);
  const bool is_full = variant_count_ >= kMaxVariants;
  if (const Variant* found = is_full ? most_specific() : find_variant(facts)) return *found;
  // The last to be made has no facts, so it serves every launch that is left.
  const Variant& variant =
      variants_.add(checked(), is_full ? no_facts() : facts, key_.is_for_reference, source_);
  ++variant_count_;
  return variant;
}

Specialisations::Entry Specialisations::make(const Request& request) const {
  const host::Device* device = request.device;
  const bundle::Shelf* shelf =
      held_ != nullptr && device != nullptr ? held_->shelf_for(*device) : nullptr;
  if (shelf == nullptr)
    return {device, std::make_unique<Specialisation>(source_, kernel_, request)};

  for (const bundle::StoredSpecialisation& stored : shelf->specialisations) {
    if (!stored.key.matches(request)) continue;
    Pins pins = held_->read_pins(stored);
    if (!pins.hold(request.inputs.value())) continue;
    const Specialisation::Origin origin = {held_, &stored, stored.forms.data()};
    return {device, std::make_unique<Specialisation>(origin, std::move(pins))};
  }
  // It is proved even with no compiler, so that a mistake in the launch is refused as itself.
  Entry entry = {device, std::make_unique<Specialisation>(source_, kernel_, request)};
  if (const auto reason = host::reason_unavailable([&] { device->backend.archs(); })) {
    const Specialisation& wanted = *entry.specialisation;
    entry.gap =
        std::make_exception_ptr(held_->describe_gap(*shelf, wanted.key(), wanted.pins(), *reason));
  }
  return entry;
}

const Specialisations::Entry& Specialisations::find_or_add(const Request& request) const {
  const auto matches = [&](const Entry& other) { return serves(other, request); };
  const Entry& found = all_.find_or_add(mutex_, matches, [&] { return make(request); });
  latest_.store(&found, std::memory_order_release);
  return found;
}

}  // namespace tilebound::compile
