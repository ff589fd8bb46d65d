#include "backends/gpu/thread_builder.h"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/gpu/pairs.h"
#include "runtime/ir/arithmetic.h"

namespace tilebound::gpu {
namespace {

using ir::DType;
using ir::OpKind;

/// A vendor's compiler takes tens of seconds over this many.
constexpr size_t kMaxInstructions = 200'000;

/// The registers in which `count` elements travel.
std::vector<DType> carriers(DType element, size_t count) {
  const size_t bits = count * ir::bits_of(element);
  if (count == 1 || ir::bits_of(element) >= 32) return std::vector(count, element);
  if (bits >= 32) return std::vector(bits / 32, DType::U32);
  return {bits == 16 ? DType::U16 : DType::U8};
}

/// The widest range of an i64 stands for any value.
bool is_ranged(DType dtype) { return dtype == DType::I32 || dtype == DType::I64; }

bool commutes(OpKind operation) {
  using enum OpKind;
  return operation == Add || operation == Mul || operation == And || operation == Or ||
         operation == Xor;
}

}  // namespace

ThreadBuilder::ThreadBuilder() : scopes_(1) {}

std::optional<ir::Bits> ThreadBuilder::constant_of(Register value) const {
  const Origin origin = origin_of(value);
  if (origin.code != Code::Constant) return std::nullopt;
  return static_cast<ir::Bits>(origin.immediate);
}

Register ThreadBuilder::constant(DType dtype, ir::Bits bits) {
  const auto value = static_cast<int64_t>(ir::from_memory(dtype, bits));
  const Register result = pure(Code::Constant, dtype, value);
  const bool has_range = is_ranged(dtype) && value == static_cast<int32_t>(value);
  return has_range ? bounded(result, value, value) : result;
}

Register ThreadBuilder::pure(Code code, DType result, int64_t immediate, Registers operands,
                             DType element) {
  return intern(
      {.code = code, .operands = std::move(operands), .immediate = immediate, .element = element},
      result);
}

Register ThreadBuilder::intern(Instruction instruction, DType result) {
  Key key = {static_cast<int64_t>(instruction.code),
             static_cast<int64_t>(instruction.operation),
             static_cast<int64_t>(instruction.rounding),
             static_cast<int64_t>(instruction.element),
             static_cast<int64_t>(result),
             instruction.immediate};
  for (const Register operand : instruction.operands) key.push_back(operand.id);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  const auto operand = [&](size_t k) {
    return k < instruction.operands.size() ? instruction.operands[k] : Register{};
  };
  const Origin origin{instruction.code, instruction.operation, operand(0), operand(1),
                      instruction.immediate};
  const Register value = emit(std::move(instruction), {result})[0];
  facts_[value.id].origin = origin;
  known_.emplace(key, value);
  scopes_.back().keys.push_back(std::move(key));
  return value;
}

Register ThreadBuilder::compute(OpKind operation, DType result, Registers operands,
                                Rounding rounding) {
  const auto is_constant = [&](Register value) { return constant_of(value).has_value(); };
  if (std::ranges::all_of(operands, is_constant)) {
    std::array<ir::Bits, 3> bits = {};
    for (size_t k = 0; k < operands.size(); ++k) bits[k] = *constant_of(operands[k]);
    return constant(
        result, ir::apply(operation, dtype_of(operands.back()), result, bits[0], bits[1], bits[2]));
  }
  if (commutes(operation) && is_constant(operands[0])) std::swap(operands[0], operands[1]);
  if (const Register simpler = simplify(operation, result, operands)) return simpler;

  Range range;
  const DType from = dtype_of(operands[0]);
  if (operation == OpKind::Cast && is_ranged(result) && ir::is_integer(from) &&
      ir::bits_of(from) <= 16) {
    range = {ir::lowest_of(from), static_cast<int64_t>(ir::highest_of(from))};
  } else if (is_ranged(result) && operands.size() == 2) {
    range = range_of(operation, facts_[operands[0].id].range, facts_[operands[1].id].range);
  }
  if (range.lowest == range.highest) return constant(result, static_cast<ir::Bits>(range.lowest));
  const Register value = intern({.code = Code::Compute,
                                 .operands = std::move(operands),
                                 .operation = operation,
                                 .rounding = rounding},
                                result);
  return bounded(value, range.lowest, range.highest);
}

Register ThreadBuilder::simplify(OpKind operation, DType result, const Registers& operands) {
  using enum OpKind;
  const Register a = operands[0];
  // Near 1.5 * 2^23 a float's last place is 1, so a small integer can be added to its bits. Two
  // additions are quicker than the unit that converts.
  const auto [lowest, highest] = facts_[a.id].range;
  if (operation == Cast && ir::is_float(result) && result != DType::F64 && is_ranged(dtype_of(a)) &&
      lowest > -(1 << 22) && highest < 1 << 22) {
    constexpr int64_t kOrigin = 0x4B400000;
    const Register shifted =
        compute(Bitcast, DType::F32, {binary(Add, cast(a, DType::I32), kOrigin)});
    const Register converted = sub(shifted, constant(DType::F32, kOrigin));
    facts_[converted.id].origin = {Code::Compute, Cast, a};
    return cast(converted, result);
  }
  if (operation == Cast || operation == Bitcast) return dtype_of(a) == result ? a : Register{};
  if (operation == Select) {
    if (const auto condition = constant_of(a)) return operands[*condition != 0 ? 1 : 2];
    return operands[1] == operands[2] ? operands[1] : Register{};
  }
  if (operands.size() != 2 || ir::is_float(dtype_of(a))) return {};
  const Register b = operands[1];
  if (ir::is_comparison(operation)) return simplify_comparison(operation, a, b);
  if (a == b && (operation == And || operation == Or)) return a;
  if (a == b && (operation == Sub || operation == Xor)) return constant(result, 0);

  const std::optional<ir::Bits> value = constant_of(b);
  if (lowest >= 0 && value && *value <= INT32_MAX) {
    const auto limit = static_cast<int64_t>(*value);
    if (operation == And && highest <= limit && std::has_single_bit(*value + 1)) return a;
    if ((operation == Min && highest <= limit) || (operation == Max && lowest >= limit)) return a;
  }
  if (value == 0U) {
    if (operation == Mul || operation == And) return b;
    const bool is_neutral = operation == Add || operation == Sub || operation == Or ||
                            operation == Xor || operation == ShiftLeft || operation == ShiftRight;
    if (is_neutral) return a;
  }
  if (value == 1U) {
    if (operation == Mul || operation == FloorDiv) return a;
    if (result == DType::Bool && (operation == And || operation == Or)) {
      return operation == And ? a : b;
    }
  }
  // Division rounds down, so by a power of two it is a shift whatever the sign.
  if (value && static_cast<int64_t>(*value) > 0 && std::has_single_bit(*value)) {
    if (operation == FloorDiv) return binary(ShiftRight, a, std::countr_zero(*value));
    if (operation == Mod) return binary(And, a, static_cast<int64_t>(*value - 1));
  }
  return {};
}

Register ThreadBuilder::simplify_comparison(OpKind operation, Register a, Register b) {
  if (dtype_of(a) != DType::I32) return {};
  if (operation != OpKind::Less && operation != OpKind::LessEqual) return {};
  const Range left = facts_[a.id].range;
  const Range right = facts_[b.id].range;
  const int64_t gap = operation == OpKind::Less ? 1 : 0;
  if (left.highest + gap <= right.lowest) return boolean(true);
  if (left.lowest + gap > right.highest) return boolean(false);
  return {};
}

ThreadBuilder::Range ThreadBuilder::range_of(OpKind operation, Range a, Range b) const {
  const bool are_natural = a.lowest >= 0 && b.lowest >= 0;
  Range range;
  if (operation == OpKind::Add) range = {a.lowest + b.lowest, a.highest + b.highest};
  if (operation == OpKind::Sub) range = {a.lowest - b.highest, a.highest - b.lowest};
  if (operation == OpKind::And && b.lowest >= 0) range = {0, b.highest};
  if (operation == OpKind::Mul && are_natural) range = {a.lowest * b.lowest, a.highest * b.highest};
  if (operation == OpKind::Min && are_natural) {
    range = {std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
  }
  if (operation == OpKind::ShiftRight && are_natural && b.highest < 32) {
    range = {a.lowest >> b.highest, a.highest >> b.lowest};
  }
  const bool may_wrap = range.lowest < INT32_MIN || range.highest > INT32_MAX;
  return may_wrap ? Range{} : range;
}

Register ThreadBuilder::bounded(Register value, int64_t lowest, int64_t highest) {
  Range& range = facts_[value.id].range;
  range = {std::max(range.lowest, lowest), std::min(range.highest, highest)};
  return value;
}

Register ThreadBuilder::binary(OpKind operation, Register a, Register b) {
  return compute(operation, ir::is_comparison(operation) ? DType::Bool : dtype_of(a), {a, b});
}

Register ThreadBuilder::binary(OpKind operation, Register a, int64_t b) {
  return binary(operation, a, constant(dtype_of(a), static_cast<ir::Bits>(b)));
}

Register ThreadBuilder::select(Register condition, Register a, Register b) {
  return compute(OpKind::Select, dtype_of(a), {condition, a, b});
}

Register ThreadBuilder::cast(Register value, DType dtype) {
  return compute(OpKind::Cast, dtype, {value});
}

Register ThreadBuilder::lookup(const std::vector<int32_t>& table, Register index) {
  const int64_t number = std::ranges::find(kernel_.tables, table) - kernel_.tables.begin();
  if (number == std::ssize(kernel_.tables)) kernel_.tables.push_back(table);
  return pure(Code::Lookup, DType::I32, number, {index});
}

Registers ThreadBuilder::pack(const Registers& elements) {
  const std::vector<DType> dtypes = carriers(dtype_of(elements[0]), elements.size());
  const size_t per_word = elements.size() / dtypes.size();
  if (per_word == 1) return elements;
  Registers words;
  for (size_t k = 0; k < elements.size(); k += per_word) {
    words.push_back(cast(pack_word({&elements[k], &elements[k] + per_word}), dtypes[0]));
  }
  return words;
}

Register ThreadBuilder::pack_word(Registers elements) {
  const DType element = dtype_of(elements[0]);
  const Register word = origin_of(elements[0]).first;
  bool is_that_word = element != DType::Bool;  // A stored bool is 0 or 1, whatever was loaded.
  bool is_narrowed = ir::is_float(element);
  for (size_t k = 0; k < elements.size(); ++k) {
    const Origin origin = origin_of(elements[k]);
    is_that_word &= origin.code == Code::Unpack && origin.first == word &&
                    origin.immediate == static_cast<int64_t>(k);
    is_narrowed &= origin.code == Code::Compute && origin.operation == OpKind::Cast &&
                   dtype_of(origin.first) == DType::F32;
  }
  if (is_that_word) return word;
  if (has_pair_arithmetic && ir::is_float(element) && ir::bits_of(element) == 16) {
    if (const Register pair = compute_as_pair(*this, elements[0], elements[1])) return pair;
  }
  // Hardware rounds two floats at once.
  if (is_narrowed) {
    for (Register& value : elements) value = origin_of(value).first;
  }
  return pure(Code::Pack, DType::U32, 0, std::move(elements), element);
}

Registers ThreadBuilder::unpack(const Registers& words, DType element) {
  if (dtype_of(words[0]) == element) return words;
  Registers elements;
  for (const Register word : words) {
    for (int k = 0; k < ir::bits_of(dtype_of(word)) / ir::bits_of(element); ++k) {
      elements.push_back(pure(Code::Unpack, element, k, {cast(word, DType::U32)}));
    }
  }
  return elements;
}

Registers ThreadBuilder::emit(Instruction instruction, const std::vector<DType>& results) {
  if (++instruction_count_ > kMaxInstructions) {
    throw Error(ErrorCode::Limit, "a thread of this block would have more than {} instructions",
                kMaxInstructions)
        .at(location)
        .with_fix("use smaller tiles, or `range` in place of `unroll`");
  }
  Registers values;
  const std::optional<ir::Bits> when = constant_of(instruction.when);
  if (when == 0U) {
    for (const DType dtype : results) values.push_back(constant(dtype, 0));
    return values;
  }
  if (when) instruction.when = {};
  for (const DType dtype : results) {
    values.push_back({static_cast<uint32_t>(facts_.size())});
    instruction.results.push_back(values.back());
    kernel_.dtypes.push_back(dtype);
    facts_.emplace_back();
  }
  instruction.location = location;
  scopes_.back().list.push_back(std::move(instruction));
  return values;
}

Registers ThreadBuilder::load(Instruction access, DType element, size_t count) {
  access.code = Code::Load;
  return emit(std::move(access), carriers(element, count));
}

int ThreadBuilder::add_message(const ir::Message& message) {
  kernel_.messages.push_back(message);
  return static_cast<int>(kernel_.messages.size()) - 1;
}

Registers ThreadBuilder::copy(const Registers& values) {
  Registers copies;
  for (const Register value : values) {
    copies.push_back(emit({.code = Code::Copy, .operands = {value}}, {dtype_of(value)})[0]);
  }
  return copies;
}

void ThreadBuilder::assign(const Registers& variables, const Registers& values) {
  for (size_t k = 0; k < variables.size(); ++k) {
    emit({.code = Code::Copy, .results = {variables[k]}, .operands = {values[k]}});
  }
}

std::vector<Instruction> ThreadBuilder::nested(const Body& body) {
  scopes_.emplace_back();
  if (body) body();
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Key& key : scope.keys) known_.erase(key);
  return std::move(scope.list);
}

void ThreadBuilder::branch(Register condition, const Body& body, const Body& otherwise) {
  if (const auto value = constant_of(condition)) {
    if (const Body& taken = *value != 0 ? body : otherwise) taken();
    return;
  }
  emit({.code = Code::If,
        .operands = {condition},
        .body = nested(body),
        .otherwise = nested(otherwise)});
}

void ThreadBuilder::loop(const Body& body) { emit({.code = Code::Loop, .body = nested(body)}); }

void ThreadBuilder::leave_if(Register condition, Code exit) {
  branch(condition, [&] { emit({.code = exit}); });
}

Kernel ThreadBuilder::finish() {
  kernel_.body = std::move(scopes_.front().list);
  remove_dead_code(kernel_);
  return std::move(kernel_);
}

}  // namespace tilebound::gpu
