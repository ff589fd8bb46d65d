#include "tests/prover/generator.h"

#include <algorithm>
#include <bit>
#include <random>

namespace tilebound::prover::generated {
namespace {

using enum Op;

Tree number(int64_t value) { return {Number, value}; }
Tree make(Op op, const Tree& a, const Tree& b) { return {op, 0, {a, b}}; }
Tree operator+(const Tree& a, const Tree& b) { return make(Add, a, b); }
Tree operator-(const Tree& a, const Tree& b) { return make(Sub, a, b); }
Tree operator*(const Tree& a, const Tree& b) { return make(Mul, a, b); }
Tree operator/(const Tree& a, const Tree& b) { return make(Div, a, b); }
Tree operator%(const Tree& a, const Tree& b) { return make(Mod, a, b); }
Tree operator<(const Tree& a, const Tree& b) { return make(Less, a, b); }
Tree operator<=(const Tree& a, const Tree& b) { return make(LessEqual, a, b); }
Tree same(const Tree& a, const Tree& b) { return make(Equal, a, b); }

Integer rounded_down(Integer a, Integer b) {
  return a / b - (a % b != 0 && (a % b < 0) != (b < 0));
}

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  Obligation obligation() {
    Obligation result = below(2) == 0 ? arbitrary() : typical();
    const bool is_bounded = below(3) == 0;
    for (Interval& range : result.ranges) {
      const std::array<Interval, 6> choices = {
          {{0, 4}, {-3, 3}, {-1, 4}, {0, (Integer{1} << 48) - 1}, {INT64_MIN, INT64_MAX}, {}}};
      range = choices[below(is_bounded ? 3 : 6)];
    }
    return result;
  }

 private:
  int below(size_t count) { return static_cast<int>(random_() % count); }
  Op one_of(Op first, Op last) {
    return static_cast<Op>(static_cast<int>(first) +
                           below(static_cast<int>(last) - static_cast<int>(first) + 1));
  }

  Tree leaf() {
    constexpr std::array kLarge = {INT64_MAX, INT64_MIN, int64_t{INT32_MAX}, int64_t{1} << 48};
    if (below(3) != 0) return {Variable, below(kVariables)};
    return number(below(30) == 0 ? kLarge[below(4)] : below(10) - 3);
  }

  Tree term(int depth) {
    if (depth == 0 || below(4) == 0) return leaf();
    const Op op = below(3) == 0 ? one_of(Add, Mul) : one_of(Add, Select);
    Tree tree{op, 0, {term(depth - 1), term(depth - 1)}};
    if (op == Select) tree.operands.push_back(formula(0));
    return tree;
  }

  Tree formula(int depth) {
    if (depth == 0 || below(3) != 0) return {one_of(Less, NotEqual), 0, {term(depth + 1), term(1)}};
    const Op op = one_of(And, Not);
    return op == Not ? Tree{Not, 0, {formula(depth - 1)}}
                     : Tree{op, 0, {formula(depth - 1), formula(depth - 1)}};
  }

  Obligation arbitrary() {
    Obligation result{.goal = formula(1)};
    for (int count = 1 + below(5); count > 0; --count) result.facts.push_back(formula(below(2)));
    return result;
  }

  Obligation theorem() {
    const Tree a{Variable, 0}, b{Variable, 1}, c{Variable, 2}, d{Variable, 3}, e{Variable, 4};
    const Tree zero = number(0), one = number(1), tile = number(2 + below(3));
    const auto row = [&](const Tree& p) {
      const Tree first = p / (tile * c) * tile;
      const Tree height = make(Min, d - first, tile);
      return std::pair{first + p % (tile * c) % height, p % (tile * c) / height};
    };
    switch (below(12)) {
      case 0: return {{}, {a * tile < b, same(b % tile, zero)}, a * tile + tile <= b};
      case 1: return {{}, {a < b, zero <= c, c < d, b * d <= e}, a * d + c < e};
      case 2: return {{}, {one <= c, same(a / c, b / c), same(a % c, b % c)}, same(a, b)};
      case 3: return {{}, {zero <= a, zero <= c, a < b * c}, a / c < b};
      case 4: return {{}, {one <= c, a < (b + c - one) / c}, a * c < b};
      case 5: return {{}, {zero <= a, a < b, b < c}, make(NotEqual, a + c * d, b + c * e)};
      case 6: return {{}, {one <= c, b <= a / c, d < b, e < c}, d * c + e < a};
      case 7: return {{}, {zero <= a, a <= b, zero <= c, c <= d}, a * c <= b * d};
      case 8: return {{}, {c < zero}, make(And, c < a % c, a % c <= zero)};
      case 9:
        return {{},
                {zero <= a, a < b, c <= a},
                a * (a + one) / number(2) + c < b * (b + one) / number(2)};
      case 10:
        return {{},
                {same(a * tile + b * number(6), c * number(5)), same(c, d * tile)},
                same(b * number(6) % tile, zero)};
      default:
        return {{},
                {zero <= a, a < b, b < c * d, zero <= c, same(row(a).first, row(b).first)},
                make(NotEqual, row(a).second, row(b).second)};
    }
  }

  void mutate(Tree& tree) {
    if (!tree.operands.empty() && below(3) != 0) {
      mutate(tree.operands[below(tree.operands.size())]);
    } else if (tree.op >= Less && tree.op <= NotEqual) {
      tree.op = one_of(Less, NotEqual);
    } else if (tree.op >= Add && tree.op <= Max && below(2) == 0) {
      tree.op = one_of(Add, Max);
    } else if (tree.op < Less) {
      tree = below(2) == 0 ? leaf() : tree + number(below(2) * 2 - 1);
    }
  }

  Obligation typical() {
    Obligation result = theorem();
    for (int count = below(3); count > 0; --count) {
      const int place = below(result.facts.size() + 1);
      if (place == std::ssize(result.facts)) {
        mutate(result.goal);
      } else if (below(4) == 0) {
        result.facts.erase(result.facts.begin() + place);
      } else {
        mutate(result.facts[place]);
      }
    }
    return result;
  }

  std::mt19937_64 random_;
};

std::string literal(Integer value) {
  return value < 0 ? "(- " + to_string(-value) + ")" : to_string(value);
}

std::string smtlib_of(const Tree& tree) {
  constexpr std::array kNames = {
      "",     "",  "+",  "-", "*",        "fdiv", "fmod", "least", "most",
      "pick", "<", "<=", "=", "distinct", "and",  "or",   "not"};
  if (tree.op == Number) return literal(tree.number);
  if (tree.op == Variable) return "v" + std::to_string(tree.number);
  std::string text = std::string("(") + kNames[static_cast<size_t>(tree.op)];
  for (const Tree& operand : tree.operands) text += " " + smtlib_of(operand);
  return text + ")";
}

/// A bit for each variable that the tree mentions.
unsigned variables_in(const Tree& tree) {
  unsigned bits = tree.op == Variable ? 1U << tree.number : 0;
  for (const Tree& operand : tree.operands) bits |= variables_in(operand);
  return bits;
}

/// Tests each premise as soon as its variables have values.
class BruteForce {
 public:
  BruteForce(const Obligation& obligation, int radius) {
    std::vector<Tree> premises = obligation.facts;
    premises.push_back({Not, 0, {obligation.goal}});
    unsigned mentioned = 0;
    for (const Tree& premise : premises) {
      mentioned |= variables_in(premise);
      ready_[std::bit_width(variables_in(premise))].push_back(premise);
    }
    for (int k = 0; k < kVariables; ++k) {
      const bool matters = (mentioned >> k & 1) != 0;
      ranges_[k] =
          matters ? intersection(obligation.ranges[k], {-radius, radius + 1}) : Interval{0, 0};
    }
  }

  bool can_complete(int known) {
    for (const Tree& premise : ready_[known]) {
      bool overflowed = false;
      if (value_of(premise, point_, overflowed) == 0 || overflowed) return false;
    }
    if (known == kVariables) return true;
    for (point_[known] = ranges_[known].low; point_[known] <= ranges_[known].high;
         ++point_[known]) {
      if (can_complete(known + 1)) return true;
    }
    return false;
  }

 private:
  std::array<std::vector<Tree>, kVariables + 1> ready_;
  std::array<Interval, kVariables> ranges_;
  Point point_{};
};

}  // namespace

Integer value_of(const Tree& tree, const Point& point, bool& overflowed) {
  if (tree.op == Number) return tree.number;
  if (tree.op == Variable) return point[tree.number];
  const Integer a = value_of(tree.operands[0], point, overflowed);
  if (tree.op == Not) return 1 - a;
  const Integer b = value_of(tree.operands[1], point, overflowed);
  Integer product = 0;
  switch (tree.op) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul:
      overflowed |= __builtin_mul_overflow(a, b, &product) || (product >> 120) + 1 > 1 ||
                    (product >> 120) < -1;
      return overflowed ? 0 : product;
    case Div: return b == 0 ? 0 : rounded_down(a, b);
    case Mod: return b == 0 ? 0 : a - b * rounded_down(a, b);
    case Min:
    case And: return std::min(a, b);
    case Max:
    case Or: return std::max(a, b);
    case Select: return value_of(tree.operands[2], point, overflowed) != 0 ? a : b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    case Equal: return a == b;
    default: return a != b;
  }
}

std::optional<bool> is_counterexample(const Obligation& obligation, const Point& point) {
  bool overflowed = false;
  const auto holds = [&](const Tree& tree) { return value_of(tree, point, overflowed) != 0; };
  const bool result = std::ranges::all_of(obligation.facts, holds) && !holds(obligation.goal);
  return overflowed ? std::nullopt : std::optional(result);
}

bool has_small_counterexample(const Obligation& obligation, int radius) {
  return BruteForce(obligation, radius).can_complete(0);
}

Term term_of(const Tree& tree, const std::vector<Term>& variables) {
  if (tree.op == Number) return variables[0].context().constant(tree.number);
  if (tree.op == Variable) return variables[tree.number];
  const Term a = term_of(tree.operands[0], variables);
  const Term b = term_of(tree.operands[1], variables);
  switch (tree.op) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return floor_div(a, b);
    case Mod: return floor_mod(a, b);
    case Min: return min(a, b);
    case Max: return max(a, b);
    default: return select(formula_of(tree.operands[2], variables), a, b);
  }
}

Formula formula_of(const Tree& tree, const std::vector<Term>& variables) {
  const auto part = [&](size_t k) { return formula_of(tree.operands[k], variables); };
  if (tree.op == Not) return !part(0);
  if (tree.op == And) return part(0) && part(1);
  if (tree.op == Or) return part(0) || part(1);
  const Term a = term_of(tree.operands[0], variables);
  const Term b = term_of(tree.operands[1], variables);
  if (tree.op == Less) return a < b;
  if (tree.op == LessEqual) return a <= b;
  return tree.op == Equal ? equal(a, b) : not_equal(a, b);
}

std::string smtlib_of(const Obligation& obligation) {
  std::string text =
      "(define-fun fdiv ((a Int) (b Int)) Int"
      "  (ite (= b 0) 0 (- (div a b) (ite (and (< b 0) (> (mod a b) 0)) 1 0))))"
      "(define-fun fmod ((a Int) (b Int)) Int (ite (= b 0) 0 (- a (* b (fdiv a b)))))"
      "(define-fun least ((a Int) (b Int)) Int (ite (< a b) a b))"
      "(define-fun most ((a Int) (b Int)) Int (ite (< a b) b a))"
      "(define-fun pick ((a Int) (b Int) (c Bool)) Int (ite c a b))\n";
  for (int k = 0; k < kVariables; ++k) {
    const std::string name = "v" + std::to_string(k);
    const auto [low, high] = obligation.ranges[k];
    text += "(declare-const " + name + " Int)";
    if (is_finite(low))
      text += "(assert (<= " + literal(low) + " " + name + " " + literal(high) + "))\n";
  }
  for (const Tree& fact : obligation.facts) text += "(assert " + smtlib_of(fact) + ")\n";
  return text + "(assert (not " + smtlib_of(obligation.goal) + "))\n(check-sat)\n";
}

Obligation generate(uint64_t seed) { return Generator(seed).obligation(); }

}  // namespace tilebound::prover::generated
