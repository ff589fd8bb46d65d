#include "runtime/language/carried.h"

#include <algorithm>

#include "runtime/language/branch.h"

namespace tilebound::language {
namespace {

using ir::Value;

constexpr Unusable kLeftInLoop = {
    "has a value only inside the loop above; give it one of the same shape before that loop"};

}  // namespace

Carried::Carried(Emitter& emitter, const Statement& loop, const Frame& before)
    : emitter_(emitter), loop_(loop) {
  for (const std::string_view name : loop.assigned) {
    const bool is_read_first = std::ranges::binary_search(loop.read_first, name);
    const bool is_local = before.flow.variables.contains(name);
    const Object* start = is_local || is_read_first ? before.find(name) : nullptr;
    if (start != nullptr && start->as<Unusable>() == nullptr) add(name, *start, is_read_first);
  }
}

void Carried::add(std::string_view name, const Object& start, bool is_read_first) {
  Variable& variable = variables_.emplace_back(Variable{name, start, {}, is_read_first});
  for (const Number& number : numbers_in(start)) {
    variable.slots.push_back({number, type_of(emitter_, number), emitter_.is_loaded(number.value)});
  }
}

std::vector<ir::Type> Carried::types() const {
  std::vector<ir::Type> types;
  for (const Variable& variable : variables_) {
    for (const Slot& slot : variable.slots) {
      for (const ir::Type& type : part_types(slot.type)) types.push_back(type);
    }
  }
  if (may_return_) types.push_back({ir::DType::Bool});
  return types;
}

Object Carried::rebuild(const Variable& variable,
                        const std::function<Number(const Slot&)>& number_of) const {
  auto slot = variable.slots.begin();
  return map_numbers(variable.start, [&](const Number&) { return number_of(*slot++); });
}

void Carried::start_trip(Frame& frame, std::span<const Value> arguments) {
  for (const std::string_view name : loop_.assigned) {
    const auto found = frame.flow.variables.find(name);
    if (found != frame.flow.variables.end() && found->second.as<Unusable>() == nullptr) {
      frame.flow.variables.erase(found);
    }
  }
  for (Variable& variable : variables_) {
    for (Slot& slot : variable.slots) {
      slot.argument = take_number(arguments, slot.type);
      if (!slot.is_loaded) continue;
      emitter_.mark_loaded(slot.argument.value);
      if (slot.argument.precise) emitter_.mark_loaded(slot.argument.precise);
    }
    if (variable.name == kReturned) continue;
    frame.flow.variables[variable.name] =
        rebuild(variable, [](const Slot& s) { return s.argument; });
    const Number* start = variable.start.as<Number>();
    if (start == nullptr) continue;
    emitter_.suggest_name(variable.slots[0].argument.value, variable.name);
    if (variable.is_read_first && !start->is_weak) {
      frame.carried[variable.name] = variable.slots[0].type.type.dtype;
    }
  }
}

std::optional<std::string> Carried::find_mismatch(const Variable& variable,
                                                  const Object& end) const {
  if (const Unusable* unusable = end.as<Unusable>()) return unusable->reason;
  bool matches = have_same_structure(variable.start, end);
  const std::vector<Number> ends = numbers_in(end);
  for (size_t k = 0; matches && k < ends.size(); ++k) {
    const Slot& slot = variable.slots[k];
    const ir::Type own = emitter_.type_of(ends[k].value);
    const bool needs_cast = ir::is_float(own.dtype) && !ir::is_float(slot.type.type.dtype);
    const auto shape = broadcast_shape(slot.type.type.shape, own.shape);
    matches =
        (slot.start.is_weak || !needs_cast) &&
        (emitter_.is_tile(slot.start.value) ? shape == slot.type.type.shape : shape.has_value());
  }
  if (matches) return std::nullopt;
  return fmt::format("is carried round the loop, but starts as {} and ends a trip as {}",
                     describe(emitter_, variable.start), describe(emitter_, end));
}

/// Returns whether the slot had to change.
bool Carried::widen(Slot& slot, const Number& end) {
  NumberType type = slot.type;
  const ir::Type own = emitter_.type_of(end.value);
  if (slot.start.is_weak) {
    type = common_type(emitter_, std::vector{slot.argument, end});
  } else {
    type.type.shape = *broadcast_shape(type.type.shape, own.shape);
    check_tile_shape(type.type.shape);
  }
  const bool is_loaded = slot.is_loaded || emitter_.is_loaded(end.value);
  const bool has_changed = type != slot.type || is_loaded != slot.is_loaded;
  slot.is_unchanged = end == slot.argument;
  slot.type = type;
  slot.is_loaded = is_loaded;
  return has_changed;
}

std::optional<std::vector<Value>> Carried::finish_trip(const Flow& flow) {
  bool is_settled = true;
  const auto returned = flow.variables.find(kReturned);
  if (returned != flow.variables.end() && !may_return_) {
    const Object start =
        placeholder_for(emitter_, returned->second, [](const Number&) { return false; });
    if (start.as<Unusable>() != nullptr) {
      throw Error(ErrorCode::Type,
                  "a `return` inside a run-time loop can give only scalars and tiles");
    }
    add(kReturned, start, true);
    may_return_ = true;
    return std::nullopt;
  }

  std::vector<Value> yields;
  for (auto variable = variables_.begin(); variable != variables_.end();) {
    const auto found = flow.variables.find(variable->name);
    const Object& end = found == flow.variables.end() ? variable->start : found->second;
    if (const std::optional<std::string> mismatch = find_mismatch(*variable, end)) {
      if (variable->is_read_first)
        throw Error(ErrorCode::Type, "`{}` {}", variable->name, *mismatch);
      variable = variables_.erase(variable);
      is_settled = false;
      continue;
    }
    for (size_t k = 0; const Number& number : numbers_in(end)) {
      Slot& slot = variable->slots[k++];
      if (widen(slot, number)) is_settled = false;
      if (is_settled) append_parts(yields, convert_to_common(emitter_, number, slot.type));
    }
    ++variable;
  }
  if (may_return_) yields.push_back(flow.returns);
  return is_settled ? std::optional(yields) : std::nullopt;
}

std::vector<Value> Carried::initial_values() {
  std::vector<Value> values;
  for (const Variable& variable : variables_) {
    for (const Slot& slot : variable.slots) {
      // The start of what is returned was made inside a trip, and is never seen.
      if (variable.name == kReturned) {
        for (const ir::Type& type : part_types(slot.type)) values.push_back(emitter_.zeros(type));
      } else {
        append_parts(values, convert_to_common(emitter_, slot.start, slot.type));
      }
    }
  }
  if (may_return_) values.push_back(emitter_.boolean(false));
  return values;
}

void Carried::finish_loop(Flow& flow, std::span<const Value> results, bool are_trips_loaded) {
  for (const std::string_view name : loop_.assigned) flow.variables[name] = {kLeftInLoop};
  for (const Variable& variable : variables_) {
    flow.variables[variable.name] = rebuild(variable, [&](const Slot& slot) {
      const Number result = take_number(results, slot.type);
      if (slot.is_unchanged) return slot.start;
      if (slot.is_loaded || are_trips_loaded) {
        emitter_.mark_loaded(result.value);
        if (result.precise) emitter_.mark_loaded(result.precise);
      }
      return result;
    });
  }
  flow.returns = may_return_ ? results[0] : emitter_.boolean(false);
  if (may_return_ && are_trips_loaded) emitter_.mark_loaded(flow.returns);
}

}  // namespace tilebound::language
