#include "runtime/prover/prover.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace tilebound::prover {
namespace {

using testing::ElementsAre;
using Facts = std::vector<Formula>;

class Prover : public testing::Test {
 protected:
  Term size(const char* name) { return context.variable(name, {0, (Integer{1} << 48) - 1}); }
  Term any(const char* name) { return context.variable(name, {INT64_MIN, INT64_MAX}); }
  Term lane(int extent) { return context.variable("lane", {0, extent - 1}); }

  static bool proves(const Facts& facts, Formula goal) { return prove(facts, goal).is_proved(); }
  static bool refutes(const Facts& facts, Formula goal) {
    return prove(facts, goal, {.find_witness = true}).verdict == Verdict::Refuted;
  }

  /// Whether no two block numbers below `count` give the same positions.
  bool is_injective(Term count, const std::function<std::vector<Term>(Term)>& positions,
                    Facts facts = {}) {
    const Term p = size("p");
    const Term q = size("q");
    facts.insert(facts.end(), {p < q, q < count});
    const std::vector<Term> first = positions(p);
    const std::vector<Term> second = positions(q);
    for (size_t k = 0; k < first.size(); ++k) facts.push_back(equal(first[k], second[k]));
    return prove_impossible(facts).is_proved();
  }

  Context context;
  Term m = size("M");
  Term k = size("K");
  Term n = size("n");
  Term r = size("r");
};

TEST_F(Prover, EqualPolynomialsAreOneTerm) {
  EXPECT_EQ((m + k) * (m - k), m * m - k * k);
  EXPECT_EQ(floor_div(8 * m + 4 * k + 9, 8), m + floor_div(k, 2) + 1);
  EXPECT_EQ(floor_mod(8 * m + 3, 4).constant(), 3);
  EXPECT_EQ(2 * m < 2 * k + 1, m <= k);
  EXPECT_TRUE(equal(2 * m, 2 * k + 1).is_false());
}

TEST_F(Prover, PrintsPython) {
  EXPECT_EQ(to_string(equal(floor_mod(2 * k, 2048), 0)), "K % 1024 == 0");
  EXPECT_EQ(to_string(m * k <= 2147483647), "M * K <= 2147483647");
  EXPECT_EQ(to_string(m - 2 * floor_div(k + 1, n) - 3), "M - 2 * ((K + 1) // n) - 3");
  EXPECT_EQ(to_string(-floor_div(k, 2)), "-(K // 2)");
  EXPECT_EQ(to_string(r < m), "M > r");
}

TEST_F(Prover, SplitsAnAffineTerm) {
  const auto split = split_affine(r * k + 2 * r + m, r);
  ASSERT_TRUE(split);
  EXPECT_EQ(split->coefficient, k + 2);
  EXPECT_EQ(split->rest, m);
  EXPECT_FALSE(split_affine(floor_div(r, 2), r));
  EXPECT_FALSE(split_affine(r * r, r));
}

TEST_F(Prover, AWholeTileNeedsTheMultiple) {
  const Term j = 1024 * n;
  const Facts facts = {m >= 3, j < k, equal(floor_mod(k, 1024), 0)};
  EXPECT_THAT(prove(facts, j + 1024 <= k).facts_used, ElementsAre(1, 2));
  EXPECT_TRUE(refutes({j < k}, j + 1024 <= k));
}

TEST_F(Prover, ARelationBoundsAnOffset) {
  const Term stride = any("stride");
  const Term j = 1024 * n + lane(1024);
  const Formula fits = r * stride + j <= INT32_MAX;
  const Facts facts = {r < m, equal(stride, k), m * k <= INT32_MAX, j < k,
                       equal(floor_mod(k, 1024), 0)};
  EXPECT_THAT(prove(facts, fits, {.fewest_facts = true}).facts_used, ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(proves({r < m, stride <= k, m * k <= INT32_MAX, j < k}, fits));
  EXPECT_TRUE(refutes({r < m, m * k <= INT32_MAX, j < k}, fits));
}

TEST_F(Prover, ARelationMayBeAProductAQuotientOrADifference) {
  const Term ldc = any("ldc");
  const Term sb = any("sb");
  const Term batches = size("B");
  const Term b = size("b");
  for (const Formula relation : {sb >= m * ldc, floor_div(sb, ldc) >= m, sb - m * ldc >= 0}) {
    const Facts facts = {relation, ldc >= k, r < m, n < k, b < batches, batches * sb <= INT32_MAX};
    EXPECT_TRUE(proves(facts, r * ldc + n < sb));
    EXPECT_TRUE(proves(facts, b * sb + r * ldc + n <= INT32_MAX));
  }
}

TEST_F(Prover, ADivisorMayBeZeroOrNegative) {
  const Term d = any("d");
  EXPECT_TRUE(refutes({}, floor_mod(m, d) < d));
  EXPECT_TRUE(refutes({d >= 0}, equal(d * floor_div(m, d) + floor_mod(m, d), m)));
  EXPECT_TRUE(proves({d >= 1}, floor_mod(m, d) < d));
  EXPECT_TRUE(proves({d <= -1}, floor_mod(m, d) > d && floor_div(m, d) <= 0));
}

TEST_F(Prover, ASplitBlockNumberStaysInside) {
  const Term across = floor_div(k + 15, 16);
  const Facts facts = {n < floor_div(m + 7, 8) * across};
  EXPECT_TRUE(proves(facts, floor_div(n, across) * 8 < m));
  EXPECT_TRUE(proves(facts, floor_mod(n, across) * 16 < k));
  EXPECT_TRUE(proves({n < floor_div(m + r - 1, r), r >= 1}, n * r < m));
}

TEST_F(Prover, SplitBlockNumbersDoNotMeet) {
  for (const Term across : {k, floor_div(k + 15, 16), k - 2, k - r}) {
    const auto tile = [&](Term p) {
      return std::vector{floor_div(p, across) * 8 + lane(8), floor_mod(p, across) * 16 + lane(16)};
    };
    EXPECT_TRUE(is_injective(m * across, tile)) << to_string(across);
  }
}

TEST_F(Prover, GroupedBlockOrdersDoNotMeet) {
  const Term rows = -floor_div(-m, 64);
  const Term columns = floor_div(k + 31, 32);
  for (const Term group : {context.constant(3), context.constant(8)}) {
    for (const bool wraps_first : {false, true}) {
      const auto tile = [&](Term p) {
        const Term first = floor_div(p, group * columns) * group;
        const Term height = min(rows - first, group);
        const Term within = floor_mod(p, group * columns);
        return std::vector{(first + floor_mod(wraps_first ? within : p, height)) * 64 + lane(64),
                           floor_div(within, height) * 32 + lane(32)};
      };
      EXPECT_TRUE(is_injective(rows * columns, tile)) << to_string(group) << wraps_first;
    }
  }
}

TEST_F(Prover, GridStrideLoopsDoNotMeet) {
  EXPECT_TRUE(is_injective(k, [&](Term p) { return std::vector{p + k * size("trip")}; }));
  EXPECT_TRUE(is_injective(
      k, [&](Term p) { return std::vector{(p + k * size("trip")) * 128 + lane(128)}; }));
  EXPECT_FALSE(is_injective(k + 1, [&](Term p) { return std::vector{p + k * size("trip")}; }));
}

TEST_F(Prover, RowsOfAPackedTriangleDoNotMeet) {
  const Term i = size("i");
  const auto start = [](Term row) { return floor_div(row * (row + 1), 2); };
  EXPECT_TRUE(proves({i < r, n <= i}, start(i) + n < start(r)));
}

TEST_F(Prover, WithNumbersItFindsTheOnlyWitness) {
  const Facts facts = {m < 1000, k < 1000, m <= k, m >= 2, equal(m * k, 991 * 997)};
  const Outcome outcome = prove_impossible(facts, {.find_witness = true});
  ASSERT_EQ(outcome.verdict, Verdict::Refuted);
  EXPECT_EQ(outcome.witness.value_of(m), 991);
}

TEST_F(Prover, HandlesTheLimitsOfAWord) {
  EXPECT_TRUE(proves({r < m}, r * 4096 + k <= INT64_MAX));
  EXPECT_TRUE(refutes({}, m * k <= INT64_MAX));
  EXPECT_TRUE(proves({m <= INT32_MAX, k <= INT32_MAX, r < m}, r * k <= INT64_MAX));
  EXPECT_TRUE(refutes({}, any("a") + any("b") + any("c") <= UINT64_MAX));
}

TEST_F(Prover, ATermThatOutgrowsTheLimitsProvesNothing) {
  Term huge = m + 1;
  Term deep = m;
  for (int step = 0; step < 5000; ++step) {
    huge = huge * INT64_MAX + 1;
    deep = floor_mod(deep * 31 + k, n);
  }
  EXPECT_FALSE(proves({}, huge <= 0));
  EXPECT_FALSE(proves({}, equal(deep, substitute(deep, m, r))));
  EXPECT_TRUE(mentions(deep, m));
  EXPECT_LT(to_string(deep).size(), 10'000);
}

TEST_F(Prover, FindsResidues) {
  const Term stride = any("stride");
  const Facts facts = {m >= 1, equal(floor_mod(k, 8), 0), equal(stride, 2 * k)};
  const Residue found = residue(facts, r * stride + 32 * n + 3);
  EXPECT_EQ(found.modulus, 16);
  EXPECT_EQ(found.remainder, 3);
  EXPECT_THAT(found.facts_used, ElementsAre(1, 2));
  EXPECT_EQ(residue(facts, min(k, 4 * n)).divisor(), 4);
  EXPECT_EQ(residue(facts, floor_div(k, 2)).divisor(), 4);
  EXPECT_EQ(residue(Facts{equal(floor_mod(k, 4 * n), 0)}, k).divisor(), 1);
  EXPECT_EQ(residue(Facts{equal(floor_mod(k, 4 * n), 0), n >= 1}, k).divisor(), 4);
}

TEST_F(Prover, FindsTheResidueOfALargeTermThatRepeatsItsParts) {
  Term stride = 8 * k;
  for (int bit = 4; bit < 24; ++bit)
    stride = select(m < (1 << bit), stride, floor_div(m, 1 << bit) * (1 << bit) + stride);
  EXPECT_EQ(residue(Facts{}, r * stride + n * n * stride).divisor(), 8);
}

}  // namespace
}  // namespace tilebound::prover
