#include "runtime/ir/arithmetic.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tilebound::ir {
namespace {

using enum DType;

int64_t on_i64(OpKind kind, int64_t a, int64_t b = 0) {
  return static_cast<int64_t>(apply(kind, I64, I64, a, b));
}

double rounded(DType dtype, double value) { return to_double(dtype, from_double(dtype, value)); }

TEST(Arithmetic, DivisionRoundsDownAndIsTotal) {
  EXPECT_EQ(on_i64(OpKind::FloorDiv, -7, 2), -4);
  EXPECT_EQ(on_i64(OpKind::FloorDiv, 7, -2), -4);
  EXPECT_EQ(on_i64(OpKind::Mod, -7, 2), 1);
  EXPECT_EQ(on_i64(OpKind::Mod, 7, -2), -1);
  EXPECT_EQ(on_i64(OpKind::FloorDiv, 5, 0), 0);
  EXPECT_EQ(on_i64(OpKind::Mod, 5, 0), 0);
  EXPECT_EQ(on_i64(OpKind::FloorDiv, INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(apply(OpKind::FloorDiv, U64, U64, UINT64_MAX, 2), UINT64_MAX / 2);
}

TEST(Arithmetic, LongShiftsLoseEveryBit) {
  EXPECT_EQ(on_i64(OpKind::ShiftLeft, 1, 64), 0);
  EXPECT_EQ(on_i64(OpKind::ShiftLeft, 1, -1), 0);
  EXPECT_EQ(on_i64(OpKind::ShiftRight, -5, 100), -1);
}

TEST(Arithmetic, NextPow2StartsAtOne) {
  EXPECT_EQ(on_i64(OpKind::NextPow2, -3), 1);
  EXPECT_EQ(on_i64(OpKind::NextPow2, 0), 1);
  EXPECT_EQ(on_i64(OpKind::NextPow2, 4096), 4096);
  EXPECT_EQ(on_i64(OpKind::NextPow2, 4097), 8192);
}

TEST(Arithmetic, MaxAndMinPropagateNaN) {
  const Bits nan = from_double(F32, NAN);
  const Bits one = from_double(F32, 1);
  for (const OpKind kind : {OpKind::Max, OpKind::Min}) {
    EXPECT_TRUE(std::isnan(to_double(F32, apply(kind, F32, F32, nan, one))));
    EXPECT_TRUE(std::isnan(to_double(F32, apply(kind, F32, F32, one, nan))));
  }
}

TEST(Conversion, EveryFiniteSmallFloatSurvivesAndHalfwayGoesToEven) {
  for (const DType dtype : {F16, BF16, F8E4M3, F8E5M2, F4E2M1}) {
    for (Bits code = 0; code + 1 < Bits{1} << (bits_of(dtype) - 1); ++code) {
      const double here = to_double(dtype, code);
      const double next = to_double(dtype, code + 1);
      if (!std::isfinite(next)) break;
      const double halfway = (here + next) / 2;
      ASSERT_EQ(from_double(dtype, here), code) << name_of(dtype);
      ASSERT_EQ(from_double(dtype, halfway), code + code % 2) << name_of(dtype);
      ASSERT_EQ(from_double(dtype, std::nextafter(halfway, next)), code + 1) << name_of(dtype);
    }
  }
}

TEST(Conversion, WideFloatsOverflowAndNarrowOnesSaturate) {
  EXPECT_EQ(rounded(F16, 65519), 65504);
  EXPECT_EQ(rounded(F16, 65520), INFINITY);
  EXPECT_EQ(rounded(F8E4M3, 1e9), 448);
  EXPECT_EQ(rounded(F8E5M2, -INFINITY), -57344);
  EXPECT_EQ(rounded(F4E2M1, 100), 6);
  EXPECT_TRUE(std::isnan(rounded(F8E4M3, NAN)));
}

TEST(Conversion, FloatToIntegerTruncatesAndSaturates) {
  EXPECT_EQ(static_cast<int64_t>(from_double(I8, -1.9)), -1);
  EXPECT_EQ(static_cast<int64_t>(from_double(I8, -1000)), -128);
  EXPECT_EQ(from_double(U8, -1), 0U);
  EXPECT_EQ(from_double(I64, 1e30), static_cast<Bits>(INT64_MAX));
  EXPECT_EQ(from_double(I32, NAN), 0U);
}

TEST(Conversion, AnIntegerIsRoundedOnlyOnce) {
  const Bits just_past_halfway = (Bits{1} << 60) + (Bits{1} << 36) + 1;
  EXPECT_EQ(to_double(F32, convert(I64, F32, just_past_halfway)),
            std::ldexp(1 + std::ldexp(1, -23), 60));
}

}  // namespace
}  // namespace tilebound::ir
