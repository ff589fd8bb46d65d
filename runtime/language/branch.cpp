#include "runtime/language/branch.h"

#include <algorithm>

#include "runtime/language/arithmetic.h"

namespace tilebound::language {
namespace {

using ir::Value;

constexpr Unusable kMismatched = {
    "is not one kind of value on every path to here: shapes, dtypes as values, views and "
    "functions cannot depend on a run-time condition"};

bool is_plain(const Object& object) {
  if (object.items() != nullptr) return std::ranges::all_of(*object.items(), is_plain);
  return object.as<Number>() != nullptr || object.is_none() || object.as<ir::DType>() != nullptr ||
         object.as<std::string>() != nullptr;
}

Number zeros_like(Emitter& emitter, const Number& number) {
  return {emitter.zeros(emitter.type_of(number.value)), number.is_weak,
          number.precise ? emitter.zeros({ir::DType::F64}) : Value{}};
}

}  // namespace

Object placeholder_for(Emitter& emitter, const Object& object,
                       const std::function<bool(const Number&)>& keeps) {
  if (!is_plain(object)) return {kMismatched};
  return map_numbers(object, [&](const Number& number) {
    return keeps(number) ? number : zeros_like(emitter, number);
  });
}

Branch::Branch(Emitter& emitter, Value condition)
    : emitter_(emitter),
      condition_(condition),
      outer_condition_(emitter.condition),
      location_(emitter.location),
      depth_(emitter.depth()),
      has_regions_(emitter.is_in_block()) {
  open_side(condition);
}

void Branch::open_side(Value condition) {
  if (has_regions_) {
    emitter_.enter({});
  } else if (emitter_.site == Site::TopLevel) {
    emitter_.condition = outer_condition_ ? emitter_.both(outer_condition_, condition) : condition;
  }
}

void Branch::otherwise() {
  close();
  open_side(emitter_.negation(condition_));
}

void Branch::close() {
  if (has_regions_) sides_.push_back(emitter_.leave());
  emitter_.condition = outer_condition_;
  emitter_.location = location_;
}

bool Branch::is_outside(const Number& number) const {
  return emitter_.depth_of(number.value) <= depth_ &&
         (!number.precise || emitter_.depth_of(number.precise) <= depth_);
}

Object Branch::stand_in(const Object& object) {
  return placeholder_for(emitter_, object,
                         [&](const Number& number) { return is_outside(number); });
}

bool Branch::can_merge(const Object& first, const Object& second) const {
  return have_same_structure(first, second) &&
         std::ranges::equal(numbers_in(first), numbers_in(second),
                            [&](const auto& a, const auto& b) {
                              return !emitter_.is_tile(a.value) || !emitter_.is_tile(b.value) ||
                                     emitter_.shape_of(a.value) == emitter_.shape_of(b.value);
                            });
}

void Branch::yield(const Number& first, const Number& second) {
  append_parts(sides_[0].yields, first);
  append_parts(sides_[1].yields, second);
  for (const ir::Type& type : part_types(type_of(emitter_, first))) {
    result_types_.push_back(type);
    is_result_loaded_.push_back(emitter_.is_loaded(condition_) || emitter_.is_loaded(first.value) ||
                                emitter_.is_loaded(second.value));
  }
}

/// The common type is known only once both sides are closed. A side whose own value has another
/// type therefore yields it as it is, and a second `If` converts it.
void Branch::plan(Choice& choice) {
  choice.type = common_type(emitter_, std::vector{choice.first, choice.second});
  const bool is_flag = choice.type.type == ir::Type{ir::DType::Bool};
  const bool are_outside = is_outside(choice.first) && is_outside(choice.second);
  if (!has_regions_ || choice.first == choice.second || (is_flag && are_outside)) return;

  const auto is_ready = [&](const Number& number) {
    return is_outside(number) || (emitter_.type_of(number.value) == choice.type.type &&
                                  static_cast<bool>(number.precise) == choice.type.is_weak_float());
  };
  const auto ready = [&](const Number& number) {
    return is_outside(number) ? convert_to_common(emitter_, number, choice.type) : number;
  };
  if (is_ready(choice.first) && is_ready(choice.second)) {
    choice.way = Choice::Way::Yielded;
    const Number first = ready(choice.first);
    yield(first, ready(choice.second));
  } else {
    choice.way = Choice::Way::Converted;
    yield(choice.first, zeros_like(emitter_, choice.first));
    yield(zeros_like(emitter_, choice.second), choice.second);
  }
}

/// Flags become plain logic, which the prover can read as facts.
Number Branch::select(const Choice& choice) {
  const Value first = choice.first.value;
  const Value second = choice.second.value;
  if (choice.first == choice.second) return choice.first;
  if (choice.type.type == ir::Type{ir::DType::Bool}) {
    const Value fails = emitter_.negation(condition_);
    if (emitter_.is_false(second)) return {emitter_.both(condition_, first)};
    if (emitter_.is_true(first)) return {emitter_.either(condition_, second)};
    if (emitter_.is_false(first)) return {emitter_.both(fails, second)};
    if (emitter_.is_true(second)) return {emitter_.either(fails, first)};
  }
  return choose(emitter_, condition_, choice.first, choice.second);
}

/// An `If` hides from proofs that its flag implies the condition, or follows from it.
Number Branch::restate(Choice choice, const Number& result) {
  if (choice.type.type != ir::Type{ir::DType::Bool}) return result;
  if (!emitter_.constant_of(choice.first.value)) choice.first = result;
  if (!emitter_.constant_of(choice.second.value)) choice.second = result;
  return select(choice);
}

Number Branch::convert_inside(const Choice& choice) {
  Branch converter(emitter_, condition_);
  const Number first = convert_to_common(emitter_, choice.first, choice.type);
  converter.otherwise();
  const Number second = convert_to_common(emitter_, choice.second, choice.type);
  converter.close();
  return *converter.merge({{{first}, {second}}})[0].as<Number>();
}

std::vector<Object> Branch::merge(const std::vector<std::pair<Object, Object>>& pairs) {
  std::vector<Choice> choices;
  for (const auto& [first, second] : pairs) {
    if (!can_merge(first, second)) continue;
    const std::vector<Number> seconds = numbers_in(second);
    for (size_t k = 0; const Number& number : numbers_in(first)) {
      plan(choices.emplace_back(Choice{number, seconds[k++]}));
    }
  }

  std::vector<Value> results;
  if (has_regions_ &&
      (!result_types_.empty() || !sides_[0].ops.empty() || !sides_[1].ops.empty())) {
    results = emitter_.add(ir::OpKind::If, {condition_}, result_types_, {}, std::move(sides_));
  }
  for (size_t k = 0; k < results.size(); ++k) {
    if (is_result_loaded_[k]) emitter_.mark_loaded(results[k]);
  }
  std::span<const Value> rest = results;
  for (Choice& choice : choices) {
    if (choice.way == Choice::Way::Converted) {
      choice.first = take_number(rest, type_of(emitter_, choice.first));
      choice.second = take_number(rest, type_of(emitter_, choice.second));
    }
    choice.merged = choice.way == Choice::Way::Selected ? select(choice)
                    : choice.way == Choice::Way::Yielded
                        ? restate(choice, take_number(rest, choice.type))
                        : convert_inside(choice);
  }

  std::vector<Object> merged;
  auto choice = choices.begin();
  for (const auto& [first, second] : pairs) {
    if (can_merge(first, second)) {
      merged.push_back(map_numbers(first, [&](const Number&) { return choice++->merged; }));
    } else {
      merged.push_back(first.as<Unusable>() != nullptr    ? first
                       : second.as<Unusable>() != nullptr ? second
                                                          : Object{kMismatched});
    }
  }
  return merged;
}

}  // namespace tilebound::language
