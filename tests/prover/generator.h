// Random obligations, as trees that are evaluated with none of the prover's code.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/prover/term.h"

namespace tilebound::prover::generated {

/// Those from `Less` on are truth values, 0 or 1.
enum class Op : uint8_t {
  Number,
  Variable,
  Add,
  Sub,
  Mul,
  Div,
  Mod,
  Min,
  Max,
  Select,
  Less,
  LessEqual,
  Equal,
  NotEqual,
  And,
  Or,
  Not,
};

struct Tree {
  Op op = Op::Number;
  int64_t number = 0;
  std::vector<Tree> operands;
};

inline constexpr int kVariables = 5;
using Point = std::array<Integer, kVariables>;

struct Obligation {
  std::array<Interval, kVariables> ranges;
  std::vector<Tree> facts;
  Tree goal;
};

/// Sets `overflowed` where a value leaves 120 bits.
Integer value_of(const Tree& tree, const Point& point, bool& overflowed);
/// Whether the facts hold and the goal does not; nothing if that overflows.
std::optional<bool> is_counterexample(const Obligation& obligation, const Point& point);
/// Tries every point of the ranges whose coordinates lie from `-radius` to `radius + 1`.
bool has_small_counterexample(const Obligation& obligation, int radius);

Term term_of(const Tree& tree, const std::vector<Term>& variables);
Formula formula_of(const Tree& tree, const std::vector<Term>& variables);
std::string smtlib_of(const Obligation& obligation);

/// Half are random. The others are true statements of the kinds that kernels need, most of them
/// then mutated, which makes them false in the ways that a careless rule would miss.
Obligation generate(uint64_t seed);

}  // namespace tilebound::prover::generated
