#include "runtime/language/emitter.h"

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/language/limits.h"

namespace tilebound::language {

using ir::OpKind;
using ir::Value;

void Emitter::spend(size_t steps) {
  steps_ += steps;
  if (steps_ <= kMaxSteps && op_count() <= kMaxOps) return;
  throw Error(ErrorCode::Limit, "the kernel is too large: inlined and unrolled, it passes {}",
              steps_ > kMaxSteps ? fmt::format("{} steps of evaluation", kMaxSteps)
                                 : fmt::format("{} operations", kMaxOps))
      .with_fix("use `range` in place of `unroll`");
}

void Emitter::expect_block(std::string_view what) const {
  if (site == Site::Formula) {
    throw Error(ErrorCode::Type,
                "{} cannot stand in the function of a `reduce`, `scan` or `layout`", what);
  }
  if (site == Site::TopLevel) {
    throw Error(ErrorCode::Type, "{} cannot stand at the top level, which the host evaluates", what)
        .with_fix("move it into a `for ... in grid(...)` loop");
  }
}

void Emitter::expect_top_level(std::string_view what) const {
  if (site == Site::TopLevel) return;
  throw Error(ErrorCode::Type, "{} cannot stand in a block", what)
      .with_fix("move it to the top level of the kernel");
}

std::vector<Value> Emitter::enter(const std::vector<ir::Type>& arguments) {
  if (depth() == kMaxNesting) {
    throw Error(ErrorCode::Limit, "branches and loops are nested more than {} deep", kMaxNesting)
        .with_note(
            "the statements after a run-time `continue`, `break` or `return` are one deeper");
  }
  return open(arguments);
}

ir::Region Emitter::leave(std::vector<Value> yields, Value last_trip) {
  propagate_loaded();  // The definitions are out of reach once the region is closed.
  std::erase_if(known_loads_,
                [&](const KnownLoad& load) { return depth_of(load.value) == depth(); });
  return close(std::move(yields), last_trip);
}

std::vector<Value> Emitter::add_around(ir::Region body, OpKind kind, std::vector<Value> operands,
                                       std::vector<ir::Type> results, ir::Attribute attribute) {
  std::vector<ir::Region> regions;
  regions.push_back(std::move(body));
  return add(kind, std::move(operands), std::move(results), std::move(attribute),
             std::move(regions));
}

void Emitter::propagate_loaded() {
  while (loaded_.size() < program().types.size()) {
    const Value value{static_cast<uint32_t>(loaded_.size())};
    const ir::Op* op = value ? definition(value) : nullptr;
    loaded_.push_back(op != nullptr && std::ranges::any_of(op->operands, [&](Value operand) {
                        return loaded_[operand.id];
                      }));
  }
}

bool Emitter::is_loaded(Value value) {
  propagate_loaded();
  return loaded_[value.id];
}

void Emitter::mark_loaded(Value value) {
  propagate_loaded();
  loaded_[value.id] = true;
}

Value Emitter::load(const ir::Access& access) {
  constexpr size_t kMostRemembered = 64;
  const auto known = std::ranges::find(known_loads_, access, &KnownLoad::access);
  if (known != known_loads_.end()) return known->value;

  const ir::Tensor& tensor = tensors[access.tensor];
  const Value value = add(OpKind::Load, {}, {{tensor.dtype, access.shape}}, access)[0];
  mark_loaded(value);
  if (tensor.kind == ir::Tensor::Kind::In && access.shape.empty()) {
    if (known_loads_.size() == kMostRemembered) known_loads_.erase(known_loads_.begin());
    known_loads_.push_back({access, value});
  }
  return value;
}

void Emitter::forget_loads_aliasing(const ir::Tensor& tensor) {
  if (tensor.kind == ir::Tensor::Kind::In || !tensor.is_parameter()) return;
  std::erase_if(known_loads_, [&](const KnownLoad& load) {
    const ir::Tensor& read = tensors[load.access.tensor];
    return read.dtype == tensor.dtype && read.rank() == tensor.rank();
  });
}

void Emitter::require(Value fact, std::vector<Value> shown, ir::Message message) {
  if (condition) fact = either(negation(condition), fact);
  if (is_true(fact)) return;
  shown.insert(shown.begin(), fact);
  add(OpKind::Require, std::move(shown), {}, std::move(message));
  if (site == Site::TopLevel) learn_equalities(fact);
}

void Emitter::pin(Value value, int64_t number, std::string text) {
  const Value fact = binary(OpKind::Equal, value, constant(dtype_of(value), number));
  pins_.push_back({fact, value, std::move(text), location});
  learn_equalities(fact);
  if (depth() == 0) flush_pins();
}

void Emitter::flush_pins() {
  const Location here = location;
  for (const Pin& pin : std::exchange(pins_, {})) {
    location = pin.location;
    add(OpKind::Require, {pin.fact, pin.value}, {},
        ir::Message{.text = pin.text, .labels = {pin.text}, .source = ir::Message::Source::Pinned});
  }
  location = here;
}

void Emitter::learn_equalities(Value fact) {
  std::set<Value> conjunctions;
  for (std::vector<Value> pending = {fact}; !pending.empty();) {
    const ir::Op* op = definition(pending.back());
    pending.pop_back();
    if (op == nullptr) continue;
    if (op->kind == OpKind::And && conjunctions.insert(op->result()).second) {
      pending.insert(pending.end(), op->operands.begin(), op->operands.end());
    } else if (op->kind == OpKind::Equal && dtype_of(op->operands[0]) == ir::DType::I64) {
      Value kept = representative(op->operands[0]);
      Value other = representative(op->operands[1]);
      if (constant_of(other) || (!constant_of(kept) && other < kept)) std::swap(kept, other);
      if (other != kept && !constant_of(other)) equal_to_[other] = kept;
    }
  }
}

Value Emitter::representative(Value value) const {
  for (auto link = equal_to_.find(value); link != equal_to_.end(); link = equal_to_.find(value)) {
    value = link->second;
  }
  return value;
}

}  // namespace tilebound::language
