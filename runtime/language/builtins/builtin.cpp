#include "runtime/language/builtins/builtin.h"

#include <algorithm>
#include <limits>

#include "runtime/language/tiles.h"
#include "runtime/support/spelling.h"

namespace tilebound::language {
namespace {

using Kind = Parameter::Kind;

const std::map<std::string_view, Object>& globals() {
  static const auto table = [] {
    std::map<std::string_view, Object> all = {
        {"In", {Annotation{Kind::In}}},
        {"Out", {Annotation{Kind::Out}}},
        {"InOut", {Annotation{Kind::InOut}}},
        {"Index", {Annotation{Kind::Index}}},
        {"Const", {Annotation{Kind::Const}}},
        {"Float", {DTypeClass::Float}},
        {"Int", {DTypeClass::Int}},
        {"Any", {DTypeClass::Any}},
        {"tb", {Package{}}},
        {"tilebound", {Package{}}},
    };
    for (uint8_t code = 0; code < ir::kDTypeCount; ++code) {
      all[ir::name_of(ir::DType{code})] = {ir::DType{code}};
    }
    for (const Builtins family :
         {math_builtins(), tile_builtins(), fold_builtins(), kernel_builtins(), fact_builtins()}) {
      for (const Builtin& builtin : family) all[builtin.name] = {BoundBuiltin{&builtin}};
    }
    return all;
  }();
  return table;
}

}  // namespace

Signature Signature::parse(std::string_view text) {
  Signature signature;
  bool is_by_name = false;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (word == "*" || word == "...") {
      is_by_name = true;
      signature.is_variadic = word == "...";
    } else {
      signature.slots.push_back({word.substr(0, word.find('?')), word.ends_with('?')});
      signature.positional += is_by_name ? 0 : 1;
    }
  }
  return signature;
}

Call::Call(Evaluator& evaluator, std::string_view name, Signature signature,
           const std::vector<Argument>& arguments)
    : evaluator(evaluator),
      emitter(evaluator.emitter),
      name(name),
      signature_(std::move(signature)),
      slots_(signature_.slots.size()) {
  const std::vector<Signature::Slot>& slots = signature_.slots;
  for (size_t k = 0; k < arguments.size(); ++k) {
    const std::string_view keyword = arguments[k].keyword;
    if (keyword.empty() && k >= signature_.positional) {
      if (signature_.is_variadic) {
        rest.push_back(&arguments[k]);
        continue;
      }
      throw Error(ErrorCode::Type, "`{}` takes at most {} by position", name,
                  k == 1 ? "1 argument" : fmt::format("{} arguments", k))
          .with_fix(k < slots.size() ? fmt::format("pass `{}=` by name", slots[k].name) : "");
    }
    const size_t slot =
        keyword.empty() ? k
                        : std::ranges::find(slots, keyword, &Signature::Slot::name) - slots.begin();
    if (slot == slots.size()) refuse_keyword(keyword);
    if (slots_[slot] != nullptr)
      throw Error(ErrorCode::Type, "{} is given twice", subject(keyword));
    slots_[slot] = &arguments[k];
  }
  for (size_t k = 0; k < slots.size(); ++k) {
    if (slots_[k] != nullptr || slots[k].is_optional) continue;
    throw Error(ErrorCode::Type, "`{}` needs the argument `{}`", name, slots[k].name);
  }
}

void Call::refuse_keyword(std::string_view keyword) const {
  std::vector<std::string_view> names;
  for (const Signature::Slot& slot : signature_.slots) names.push_back(slot.name);
  Error error(ErrorCode::Type, "`{}` has no option `{}`", name, keyword);
  if (!names.empty()) error.notes.push_back("it takes " + list_names(names));
  throw std::move(error).with_fix(suggest_spelling(keyword, names));
}

const Argument* Call::argument(std::string_view slot) const {
  const auto found = std::ranges::find(signature_.slots, slot, &Signature::Slot::name);
  return slots_.at(found - signature_.slots.begin());
}

const Object& Call::operator[](std::string_view slot) const {
  static const Object none;
  const Argument* given = argument(slot);
  return given != nullptr ? given->object : none;
}

std::string Call::subject(std::string_view slot) const {
  return fmt::format("`{}` of `{}`", slot, name);
}

Number Call::number(std::string_view slot) const {
  return expect_number(emitter, (*this)[slot], subject(slot));
}

Number Call::tile(std::string_view slot) const {
  const Number given = number(slot);
  if (!emitter.is_tile(given.value)) refuse_object(emitter, {given}, subject(slot), "a tile");
  return given;
}

int64_t Call::constant(std::string_view slot) const {
  return expect_constant(emitter, (*this)[slot], subject(slot));
}

ir::Shape Call::shape(std::string_view slot) const {
  return expect_extents(emitter, items_or_self((*this)[slot]), subject(slot));
}

bool Call::flag(std::string_view slot) const {
  if (!has(slot)) return false;
  const std::optional<WideInteger> value = integer_constant(emitter, number(slot));
  if (!value) refuse_object(emitter, (*this)[slot], subject(slot), "True or False");
  return *value != 0;
}

ir::DType Call::dtype(std::string_view slot) const {
  return expect_dtype(emitter, (*this)[slot], subject(slot));
}

const View& Call::view(std::string_view slot) const {
  const auto* view = (*this)[slot].as<Shared<View>>();
  if (view == nullptr) refuse_object(emitter, (*this)[slot], subject(slot), "a tensor");
  return **view;
}

std::vector<Object> Call::spread() const {
  if (rest.size() == 1) return items_or_self(rest[0]->object);
  std::vector<Object> objects;
  for (const Argument* argument : rest) objects.push_back(argument->object);
  return objects;
}

const Builtin* find_builtin(std::string_view name) {
  const auto found = globals().find(name);
  const auto* bound = found == globals().end() ? nullptr : found->second.as<BoundBuiltin>();
  return bound != nullptr ? bound->builtin : nullptr;
}

std::optional<Object> find_global(Emitter& emitter, std::string_view name) {
  using Limits = std::numeric_limits<double>;
  if (name == "inf" || name == "nan") {
    return Object{weak_float(emitter, name == "inf" ? Limits::infinity() : Limits::quiet_NaN())};
  }
  const auto found = globals().find(name);
  if (found == globals().end()) return std::nullopt;
  return found->second;
}

std::vector<std::string_view> global_names() {
  std::vector<std::string_view> names = {"inf", "nan"};
  for (const auto& [name, object] : globals()) names.push_back(name);
  return names;
}

std::vector<Object> items_or_self(const Object& object) {
  return object.items() != nullptr ? *object.items() : std::vector{object};
}

std::vector<int64_t> permutation_of(const Call& call, int rank) {
  std::vector<int64_t> order;
  for (const Object& axis : call.spread()) {
    order.push_back(checked_axis(expect_constant(call.emitter, axis, "an axis"), rank));
  }
  if (!std::ranges::is_permutation(order, reversed_axes(rank))) {
    throw Error(ErrorCode::Type, "`permute` must name each of the {} axes once", rank);
  }
  return order;
}

}  // namespace tilebound::language
