#include "runtime/compile/key.h"

#include <algorithm>
#include <bit>

#include "runtime/compile/limits.h"

namespace tilebound::compile {

using language::Parameter;

namespace {

/// The constant that `condition` compares with, unless it has been simplified to something else.
std::optional<int64_t> pinned_value(const ir::Program& program, ir::Value condition) {
  const auto definition = [&](ir::Value value, ir::OpKind kind) -> const ir::Op* {
    for (const ir::Op& op : program.body.ops) {
      if (op.kind == kind && op.result() == value) return &op;
    }
    return nullptr;
  };
  const ir::Op* comparison = definition(condition, ir::OpKind::Equal);
  if (comparison == nullptr) return std::nullopt;
  for (const ir::Value side : comparison->operands) {
    if (const ir::Op* constant = definition(side, ir::OpKind::Constant)) {
      return static_cast<int64_t>(constant->as<ir::Literal>().bits);
    }
  }
  return std::nullopt;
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

Key Key::of(const Request& request) {
  return {{request.tensors.begin(), request.tensors.end()},
          {request.constants.begin(), request.constants.end()},
          request.hints,
          request.is_for_reference,
          request.is_confined};
}

bool Key::matches(const Request& request) const {
  return request.is_for_reference == is_for_reference && request.is_confined == is_confined &&
         request.hints == hints && std::ranges::equal(request.tensors, tensors) &&
         std::ranges::equal(request.constants, constants);
}

std::string Pins::Pin::to_string() const {
  return fmt::format("const({}) is {}", text, value ? std::to_string(*value) : "fixed");
}

Pins::Pins(const ir::Program& program) {
  std::vector<ir::Value> conditions;
  for (const ir::Op* pin : find(program)) {
    conditions.push_back(pin->operands[0]);
    list_.push_back({pin->as<ir::Message>().text, pinned_value(program, pin->operands[0])});
  }
  conditions_ = ir::ScalarProgram(program, conditions);
}

std::vector<const ir::Op*> Pins::find(const ir::Program& program) {
  std::vector<const ir::Op*> pins;
  for (const ir::Op& op : program.body.ops) {
    if (op.kind != ir::OpKind::Require) continue;
    const auto is_same = [&](const ir::Op* other) { return other->operands[0] == op.operands[0]; };
    if (op.as<ir::Message>().source == ir::Message::Source::Pinned &&
        std::ranges::none_of(pins, is_same)) {
      pins.push_back(&op);
    }
  }
  return pins;
}

bool Pins::hold(std::span<const ir::Bits> launch_inputs) const {
  if (conditions_.output_count() == 0) return true;
  std::array<ir::Bits, kMaxHostValues> room;
  const std::span<ir::Bits> holds(room.data(), conditions_.output_count());
  conditions_.run(launch_inputs, holds);
  return std::ranges::find(holds, 0) == holds.end();
}

std::string describe_instance(const language::Kernel& kernel, const Key& key) {
  std::string text = kernel.name;
  auto tensor = key.tensors.begin();
  auto constant = key.constants.begin();
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.is_tensor()) {
      text += fmt::format(" {}={}", parameter.name, ir::name_of(tensor++->dtype));
    } else if (parameter.kind == Parameter::Kind::Const) {
      const language::Constant value = constant_of(*constant++, parameter);
      if (std::holds_alternative<std::string>(value)) continue;
      text += fmt::format(" {}={}", parameter.name, language::to_string(value));
    }
  }
  return text;
}

std::vector<std::string> describe_form(const language::Kernel& kernel, const Key& key) {
  std::vector<std::string> traits;
  std::vector<std::string_view> names;
  for (const Parameter& parameter : kernel.parameters) {
    if (!parameter.is_tensor()) continue;
    const size_t storage = key.tensors[names.size()].storage;
    if (storage != names.size()) {
      traits.push_back(fmt::format("`{}` is `{}`", parameter.name, names[storage]));
    }
    names.emplace_back(parameter.name);
  }
  for (size_t k = 0; k < key.hints.size(); ++k) {
    if (key.hints[k] != 0) traits.push_back(fmt::format("{}={}", kHintKinds[k].name, key.hints[k]));
  }
  if (key.is_confined) traits.emplace_back("for shares");
  return traits;
}

}  // namespace tilebound::compile
