#include "runtime/compile/specialisation.h"

#include <algorithm>
#include <bit>

#include "runtime/compile/messages.h"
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
    bindings.value_of = [inputs = *request.inputs](const ir::Program& program, ir::Value value) {
      // A size that breaks a stated fact is refused as that, not for what it does to a tile.
      check_stated_facts(program, inputs);
      ir::Bits result = 0;
      ir::ScalarProgram(program, {value}).run(inputs, {&result, 1});
      return static_cast<int64_t>(result);
    };
  }
  return bindings;
}

std::vector<uint8_t> find_private_strides(const ir::Program& program) {
  std::vector<int> other_uses(program.types.size());
  ir::for_each_op(program.body, [&](const ir::Op& op) {
    ir::for_each_operand(op, [&](ir::Value value) { ++other_uses[value.id]; });
    for (const ir::Region& region : op.regions) {
      for (const ir::Value value : region.yields) ++other_uses[value.id];
    }
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr || access->offset) return;
    const std::vector<ir::Value>& strides = program.tensors.at(access->tensor).strides;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (access->axes.at(axis).stride == strides[axis]) --other_uses[strides[axis].id];
    }
  });
  for (const ir::Tensor& tensor : program.tensors) {
    if (tensor.kind != ir::Tensor::Kind::Scratch) continue;
    for (const ir::Value length : tensor.lengths) ++other_uses[length.id];
  }

  std::vector<uint8_t> axes;
  for (const ir::Tensor& tensor : program.tensors) {
    uint8_t& bits = axes.emplace_back();
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (other_uses[tensor.strides[axis].id] == 0) bits |= 1U << axis;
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

}  // namespace

ConstantKey key_of_candidate(const Parameter& parameter, size_t place) {
  const language::Constant& constant = parameter.candidates.at(place);
  using enum ConstantKey::Kind;
  if (const auto* value = std::get_if<int64_t>(&constant)) {
    return {Integer, static_cast<uint64_t>(*value)};
  }
  if (const auto* value = std::get_if<double>(&constant)) {
    return {Real, std::bit_cast<uint64_t>(*value)};
  }
  if (const auto* value = std::get_if<bool>(&constant)) return {Bool, *value ? 1U : 0U};
  if (const auto* value = std::get_if<ir::DType>(&constant)) {
    return {DType, static_cast<uint64_t>(*value)};
  }
  return {String, place};
}

language::Constant constant_of(const ConstantKey& key, const Parameter& parameter) {
  switch (key.kind) {
    case ConstantKey::Kind::Integer: return static_cast<int64_t>(key.bits);
    case ConstantKey::Kind::Real: return std::bit_cast<double>(key.bits);
    case ConstantKey::Kind::Bool: return key.bits != 0;
    case ConstantKey::Kind::DType: return static_cast<ir::DType>(key.bits);
    case ConstantKey::Kind::String: break;
  }
  return key.bits == 0 ? parameter.default_value.value() : parameter.candidates.at(key.bits);
}

Specialisation::Specialisation(const language::Module& module, const language::Kernel& kernel,
                               const Request& request, SharedSource source)
    : tensors_(request.tensors.begin(), request.tensors.end()),
      constants_(request.constants.begin(), request.constants.end()),
      is_for_reference_(request.is_for_reference),
      hints_(request.hints),
      source_(std::move(source)) {
  ir::Program lowered = language::lower_kernel(module, kernel, bindings_for(kernel, request));
  for (size_t k = 0; k < tensors_.size(); ++k) lowered.tensors[k].storage = tensors_[k].storage;
  fill_open_hints(lowered, hints_);
  keep_pins(lowered);
  operands_ = ProductOperands(lowered);
  if (!operands_.empty()) lowered_ = lowered;
  prove(std::move(lowered));
}

Specialisation::Specialisation(const Specialisation& plain, std::span<const Repack> repacks)
    : tensors_(plain.tensors_),
      is_for_reference_(plain.is_for_reference_),
      hints_(plain.hints_),
      source_(plain.source_),
      repacks_(repacks.begin(), repacks.end()) {
  prove(repack(plain.lowered_, repacks));
}

void Specialisation::prove(ir::Program lowered) {
  try {
    check(std::move(lowered));
  } catch (const Error&) {
    // Remembered, so that `first_supported` does not prove it again at each launch.
    refusal_ = std::current_exception();
  }
}

void Specialisation::keep_pins(const ir::Program& lowered) {
  std::vector<ir::Value> conditions;
  for (const ir::Op& op : lowered.body.ops) {
    if (op.kind != ir::OpKind::Require) continue;
    const auto& message = op.as<ir::Message>();
    if (message.source != ir::Message::Source::Pinned) continue;
    if (std::ranges::count(conditions, op.operands.at(0)) > 0) continue;
    conditions.push_back(op.operands[0]);
    pin_texts_.push_back(message.text);
  }
  pins_ = ir::ScalarProgram(lowered, conditions);
}

void Specialisation::check(ir::Program lowered) {
  refuse_written_contents(lowered);
  private_strides_ = find_private_strides(lowered);
  reads_whole_addresses_ = uses_whole_addresses(lowered);
  checked_ = plan::check_program(std::move(lowered));

  scratch_count_ =
      std::ranges::count(checked_.program.tensors, ir::Tensor::Kind::Scratch, &ir::Tensor::kind);
  if (scratch_count_ > kMaxScratchTensors) {
    throw Error(ErrorCode::Limit, "`{}` has more than {} scratch tensors", checked_.program.name,
                kMaxScratchTensors)
        .at(scratch().back().location);
  }
  std::vector<ir::Value> sizes = checked_.size_facts();
  for (const ir::Tensor& tensor : scratch()) {
    sizes.insert(sizes.end(), tensor.lengths.begin(), tensor.lengths.end());
    sizes.insert(sizes.end(), tensor.strides.begin(), tensor.strides.end());
  }
  sizes_ = ir::ScalarProgram(checked_.program, sizes);
  clusters_ = ClusterCheck(checked_.program);
}

void Specialisation::check_launch(std::span<const ir::Bits> inputs) const {
  checked_.launch_checks->run(inputs);
  clusters_.run(inputs);
}

const Specialisation& Specialisation::find_repacked(std::span<const ir::Bits> inputs,
                                                    size_t row_alignment) const {
  std::array<Repack, kMaxParameters> room{};
  const std::span<Repack> wanted(room.data(), tensors_.size());
  if (!operands_.choose(inputs, static_cast<int>(row_alignment), wanted)) return *this;
  const auto matches = [&](const Specialisation& other) {
    return std::ranges::equal(other.repacks_, wanted);
  };
  const Specialisation* found = repacked_.find(matches);
  if (found == nullptr) {
    const std::lock_guard lock(mutex_);
    found = repacked_.find(matches);
    if (found == nullptr) found = &repacked_.add(*this, wanted);
  }
  // Repacking is only for speed, so it is never why a launch is refused.
  return found->refusal_ ? *this : *found;
}

bool Specialisation::serves(const Request& request) const {
  if (request.is_for_reference != is_for_reference_ || request.hints != hints_ ||
      !std::ranges::equal(request.tensors, tensors_) ||
      !std::ranges::equal(request.constants, constants_)) {
    return false;
  }
  if (pins_.output_count() == 0) return true;
  std::array<ir::Bits, kMaxHostValues> room;
  const std::span<ir::Bits> holds(room.data(), pins_.output_count());
  pins_.run(*request.inputs, holds);
  return std::ranges::find(holds, 0) == holds.end();
}

const Variant& Specialisation::add_or_share_variant(const Facts& facts) const {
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
      variants_.add(checked_, is_full ? no_facts() : facts, is_for_reference_, source_);
  ++variant_count_;
  return variant;
}

const Specialisation& Specialisations::find_or_add(const Request& request) const {
  const auto serves = [&](const Specialisation& other) { return other.serves(request); };
  const Specialisation* found = all_.find(serves);
  if (found == nullptr) {
    const std::lock_guard lock(mutex_);
    found = all_.find(serves);
    if (found == nullptr) found = &all_.add(module_, kernel_, request, source_);
  }
  latest_.store(found, std::memory_order_release);
  return *found;
}

}  // namespace tilebound::compile
