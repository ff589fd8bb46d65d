// Linear equations in bounded integers, which is what it takes to tell whether strided views meet.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilebound::launch {

enum class Search : uint8_t { Found, Absent, GaveUp };

/// The sum of `weight * x` over some terms, each with its own `0 <= x <= most`. It allocates
/// nothing.
class BoundedSum {
 public:
  static constexpr size_t kMaxTerms = 17;
  /// Values that one search may try: a few milliseconds' worth.
  static constexpr int64_t kSteps = int64_t{1} << 20;
  using Solution = std::array<int64_t, kMaxTerms>;

  /// Neither is negative, and the whole sum stays below 2^62.
  void add(int64_t weight, int64_t most) { terms_[count_++] = {weight, most}; }

  /// Looks for values that make `total`, and gives them in the order that their terms were added.
  Search solve(int64_t total, Solution& solution) const;

  struct Term {
    int64_t weight;
    int64_t most;
  };

 private:
  std::array<Term, kMaxTerms> terms_;
  size_t count_ = 0;
};

}  // namespace tilebound::launch
