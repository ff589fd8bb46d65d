// The difference is kept as a polynomial over IR values, whose latest value is replaced by its
// definition until nothing but a constant is left. Latest first means that the two sides cancel as
// soon as they reach a common value, however long its own history. Coefficients wrap as the
// arithmetic does, so the result is exact.
#include "runtime/language/difference.h"

#include <algorithm>
#include <set>

namespace tilebound::language {
namespace {

using ir::OpKind;
using ir::Value;

constexpr int kMostExpansions = 256;
constexpr size_t kMostTerms = 64;
constexpr size_t kHighestDegree = 8;

using Monomial = std::vector<Value>;  ///< Sorted.
using Polynomial = std::map<Monomial, uint64_t>;

void add_term(Polynomial& sum, const Monomial& monomial, uint64_t coefficient) {
  uint64_t& total = sum[monomial];
  total += coefficient;
  if (total == 0) sum.erase(monomial);
}

Polynomial plus_multiple(Polynomial sum, const Polynomial& other, int64_t factor) {
  for (const auto& [monomial, coefficient] : other) add_term(sum, monomial, coefficient * factor);
  return sum;
}

Polynomial product(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      Monomial monomial(left.size() + right.size());
      std::ranges::merge(left, right, monomial.begin());
      add_term(result, monomial, left_coefficient * right_coefficient);
    }
  }
  return result;
}

Polynomial substituted(const Polynomial& polynomial, Value value, const Polynomial& replacement) {
  Polynomial result;
  for (const auto& [monomial, coefficient] : polynomial) {
    Monomial others = monomial;
    const size_t power = std::erase(others, value);
    Polynomial term = {{others, coefficient}};
    for (size_t k = 0; k < power; ++k) term = product(term, replacement);
    result = plus_multiple(std::move(result), term, 1);
  }
  return result;
}

Polynomial polynomial_of(const Emitter& emitter, Value value) {
  const std::optional<ir::Bits> bits = emitter.constant_of(value);
  Polynomial result;
  add_term(result, bits ? Monomial{} : Monomial{value}, bits.value_or(1));
  return result;
}

std::optional<Polynomial> expansion_of(const Emitter& emitter, Value value) {
  if (const Value equal = emitter.representative(value); equal != value) {
    return polynomial_of(emitter, equal);
  }
  const ir::Op* op = emitter.definition(value);
  if (op == nullptr) return std::nullopt;
  const auto operand = [&](size_t k) { return polynomial_of(emitter, op->operands[k]); };
  switch (op->kind) {
    case OpKind::Add: return plus_multiple(operand(0), operand(1), 1);
    case OpKind::Sub: return plus_multiple(operand(0), operand(1), -1);
    case OpKind::Negate: return plus_multiple({}, operand(0), -1);
    case OpKind::Mul: return product(operand(0), operand(1));
    case OpKind::ShiftLeft: {
      const std::optional<ir::Bits> count = emitter.constant_of(op->operands[1]);
      if (!count || *count > 62) return std::nullopt;
      return plus_multiple({}, operand(0), int64_t{1} << *count);
    }
    case OpKind::Cast:
    case OpKind::Bitcast: {
      const ir::DType from = emitter.dtype_of(op->operands[0]);
      if (from != ir::DType::I64 && from != ir::DType::U64) return std::nullopt;
      if (ir::bits_of(emitter.dtype_of(value)) != 64) return std::nullopt;
      return operand(0);
    }
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<int64_t> constant_difference(const Emitter& emitter, Value a, Value b) {
  Polynomial difference = plus_multiple(polynomial_of(emitter, a), polynomial_of(emitter, b), -1);
  std::set<Value> opaque;
  for (int round = 0; round < kMostExpansions && difference.size() <= kMostTerms; ++round) {
    if (difference.empty()) return 0;
    if (difference.rbegin()->first.empty()) return static_cast<int64_t>(difference.begin()->second);
    Value latest;
    for (const auto& [monomial, coefficient] : difference) {
      if (monomial.size() > kHighestDegree) return std::nullopt;
      for (const Value value : monomial) {
        if (!opaque.contains(value)) latest = std::max(latest, value);
      }
    }
    if (!latest) break;
    if (const std::optional<Polynomial> expansion = expansion_of(emitter, latest)) {
      difference = substituted(difference, latest, *expansion);
    } else {
      opaque.insert(latest);
    }
  }
  return std::nullopt;
}

}  // namespace tilebound::language
