#include "runtime/ir/builder.h"

#include <gtest/gtest.h>

#include <array>

#include "runtime/ir/arithmetic.h"
#include "runtime/ir/dead_code.h"
#include "runtime/ir/scalar_program.h"
#include "runtime/ir/verifier.h"

namespace tilebound::ir {
namespace {

using enum OpKind;

struct BuilderTest : testing::Test {
  Program program;
  Builder builder{program};
  Value n = builder.input(DType::I64, "n");
  Value m = builder.input(DType::I64, "m");
};

TEST_F(BuilderTest, FoldsAndShares) {
  EXPECT_EQ(builder.integer_of(builder.binary(Mul, builder.integer(6), builder.integer(7))), 42);
  EXPECT_EQ(builder.binary(Add, builder.integer(0), n), n);
  EXPECT_EQ(builder.binary(Add, n, m), builder.binary(Add, n, m));
  EXPECT_NE(builder.binary(Sub, builder.integer(0), n), n);
}

TEST_F(BuilderTest, KeepsATileWhoseEdgesTheResultHas) {
  const Value tile = builder.lane_numbers({8}, 0);
  EXPECT_FALSE(builder.constant_of(builder.binary(Mul, tile, builder.integer(0))));
  EXPECT_FALSE(builder.constant_of(builder.binary(Sub, tile, tile)));
}

TEST_F(BuilderTest, HoistsOnlyInvariantScalars) {
  const Value i = builder.open({Type{}})[0];
  EXPECT_EQ(builder.depth_of(builder.binary(Mul, n, m)), 0);
  EXPECT_EQ(builder.depth_of(builder.binary(Mul, n, i)), 1);
}

TEST_F(BuilderTest, CountsAnyRangeExactly) {
  const Value step = builder.input(DType::I64, "step");
  const ScalarProgram counter(program, {builder.range("i", n, m, step).count});
  const auto count = [&](int64_t start, int64_t stop, int64_t by) {
    const std::array<Bits, 3> inputs = {static_cast<Bits>(start), static_cast<Bits>(stop),
                                        static_cast<Bits>(by)};
    std::array<Bits, 1> output{};
    counter.run(inputs, output);
    return static_cast<int64_t>(output[0]);
  };
  EXPECT_EQ(count(0, 10, 4), 3);
  EXPECT_EQ(count(10, 0, -5), 2);
  EXPECT_EQ(count(10, 0, 1), 0);
  EXPECT_EQ(count(0, 10, 0), 0);
  EXPECT_EQ(count(INT64_MIN, INT64_MAX, INT64_MAX), 3);
}

TEST_F(BuilderTest, TheHostAgreesWithTheDefinitionOfEachOperation) {
  const std::array<int64_t, 7> samples = {INT64_MIN, -7, -1, 0, 2, 9, INT64_MAX};
  for (const DType dtype : {DType::I64, DType::U64}) {
    for (const OpKind kind :
         {Add, Sub, Mul, FloorDiv, Mod, Min, Max, And, Or, Equal, Less, LessEqual}) {
      const Value result = builder.binary(kind, builder.cast(n, dtype), builder.cast(m, dtype));
      const ScalarProgram host(program, {result});
      for (const Bits a : samples) {
        for (const Bits b : samples) {
          std::array<Bits, 1> output{};
          host.run(std::array{a, b}, output);
          EXPECT_EQ(output[0], apply(kind, dtype, builder.dtype_of(result), a, b)) << name_of(kind);
        }
      }
    }
  }
}

TEST_F(BuilderTest, DeadCodeTakesUnusedCarriedValuesWithIt) {
  const Range range = builder.range("i", builder.integer(0), n, builder.integer(1));
  builder.open({Type{}});
  const std::vector<Value> carried = builder.open({Type{}, Type{}, Type{}});
  Region body = builder.close(
      {builder.binary(Mul, carried[1], carried[1]), builder.binary(Add, carried[2], carried[0])});
  const std::vector<Value> sums =
      builder.add(For, {n, m}, {Type{}, Type{}}, range, {std::move(body)});
  builder.add(Print, {builder.boolean(true), sums[1]}, {}, Message{.labels = {"sum"}});
  builder.add(BlockLoop, {}, {}, Grid{.ranges = {range}}, {builder.close({})});

  remove_dead_code(program);
  verify(program);
  const Op& loop = program.body.ops.back().regions[0].ops[0];
  EXPECT_EQ(loop.operands, std::vector{m});
  ASSERT_EQ(loop.regions[0].ops.size(), 1U);
  EXPECT_EQ(loop.regions[0].ops[0].kind, Add);
}

}  // namespace
}  // namespace tilebound::ir
