// The error of the transcendental functions, against the C library's in a wider type.
#include <cmath>
#include <limits>
#include <random>

#include "tests/cpu/elementwise.h"

namespace tilebound::cpu {
namespace {

using ir::DType;
using enum ir::OpKind;
using Wide = long double;

struct Function {
  ir::OpKind kind;
  Wide (*exact)(Wide);
  double ulps;
};

constexpr Function kFunctions[] = {
    {Exp, expl, 1.5},   {Exp2, exp2l, 1.5},
    {Log, logl, 1.5},   {Log2, log2l, 2.5},
    {Log1p, log1pl, 2}, {Sin, sinl, 2},
    {Cos, cosl, 2},     {Tanh, tanhl, 3},
    {Erf, erfl, 6.5},   {Rsqrt, [](Wide x) { return 1 / sqrtl(x); }, 1.5}};

/// Special values, any bits at all, and the ranges in which the functions do their work.
Column arguments(DType dtype) {
  Column values;
  for (const double x :
       {0.0F, 1.0F, 1e-45F, 3.92F, 88.72F, 103.9F, 709.7F, 745.0F, 0x1p20F, INFINITY, NAN}) {
    values.insert(values.end(), {ir::from_double(dtype, x), ir::from_double(dtype, -x)});
  }
  std::mt19937_64 random(1);
  for (int k = 0; k < 20000; ++k) {
    values.push_back(ir::from_memory(dtype, random()));
    for (const double reach : {1.0, 5.0, 150.0, 1100.0}) {
      values.push_back(
          ir::from_double(dtype, std::uniform_real_distribution(-reach, reach)(random)));
    }
    values.push_back(ir::from_double(dtype, k * 33 * M_PI_2));
  }
  return values;
}

template <typename T>
double ulps_between(T got, Wide exact) {
  const T nearest = static_cast<T>(exact);
  if (std::isnan(nearest)) return std::isnan(got) ? 0 : INFINITY;
  if (std::isnan(got) || std::signbit(got) != std::signbit(nearest)) return INFINITY;
  if (std::isinf(nearest) || exact == 0) return got == nearest ? 0 : INFINITY;
  const Wide ulp =
      std::max<Wide>(std::ldexp(Wide{std::numeric_limits<T>::epsilon()}, std::ilogb(exact)),
                     std::numeric_limits<T>::denorm_min());
  return static_cast<double>(std::abs(got - exact) / ulp);
}

class Math : public OnEachIsa {
 protected:
  template <typename T>
  void expect_accurate(DType dtype) {
    const Column inputs = arguments(dtype);
    for (const auto& [kind, exact, allowed] : kFunctions) {
      const Column got = map(kind, dtype, dtype, {inputs});
      std::pair<double, double> worst;
      for (size_t k = 0; k < inputs.size(); ++k) {
        const double x = ir::to_double(dtype, inputs[k]);
        worst = std::max(worst,
                         {ulps_between(static_cast<T>(ir::to_double(dtype, got[k])), exact(x)), x});
      }
      RecordProperty(ir::name_of(kind), std::to_string(worst.first));
      EXPECT_LE(worst.first, allowed) << ir::name_of(kind) << " at " << worst.second;
    }
  }
};

TEST_P(Math, SinglesAreWithinAFewUlps) { expect_accurate<float>(DType::F32); }
TEST_P(Math, DoublesAreWithinAFewUlps) { expect_accurate<double>(DType::F64); }

TEST_P(Math, TanhAndErfReachOne) {
  const ir::Bits one = ir::from_double(DType::F32, 1);
  const Column large = {ir::from_double(DType::F32, 9.1), ir::from_double(DType::F32, INFINITY)};
  for (const ir::OpKind kind : {Tanh, Erf}) {
    EXPECT_EQ(map(kind, DType::F32, DType::F32, {large}), Column(2, one)) << ir::name_of(kind);
  }
}

// Otherwise `t == max(t)` could be false in every lane of a tile that is computed twice.
TEST_P(Math, ALaneDoesNotDependOnHowItIsVectorised) {
  Column inputs = arguments(DType::F32);
  std::erase_if(inputs, [](ir::Bits x) { return !(ir::to_double(DType::F32, x) > 0); });
  for (const Function& function : kFunctions) {
    Column tiles = map(function.kind, DType::F32, DType::F32, {inputs});
    EXPECT_TRUE(tiles == map(function.kind, DType::F32, DType::F32, {inputs}, {}))
        << ir::name_of(function.kind);
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Math, every_isa(), isa_name);

}  // namespace
}  // namespace tilebound::cpu
