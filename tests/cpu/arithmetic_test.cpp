// Generated code against the IR's own definition of each operation.
#include <cmath>
#include <random>

#include "tests/cpu/elementwise.h"

namespace tilebound::cpu {
namespace {

using ir::Bits;
using ir::DType;
using enum ir::OpKind;

bool is_same(DType dtype, Bits a, Bits b) {
  const bool is_wide_float = dtype == DType::F32 || dtype == DType::F64;
  return a == b || (is_wide_float && std::isnan(ir::to_double(dtype, a)) &&
                    std::isnan(ir::to_double(dtype, b)));
}

/// Every value of a byte. Of wider dtypes: the limits, and the ties of every narrower one with
/// their neighbours, which is where rounding twice goes wrong.
Column awkward_values(DType dtype) {
  Column values;
  const auto add_with_neighbours = [&](Bits bits) {
    for (const int offset : {-1, 0, 1}) values.push_back(ir::from_memory(dtype, bits + offset));
  };
  for (Bits bits = 0; bits < 256; ++bits) values.push_back(ir::from_memory(dtype, bits));
  if (ir::bits_of(dtype) <= 8) return values;
  for (const double special : {INFINITY, -INFINITY, NAN, -0.0F})
    add_with_neighbours(ir::from_double(dtype, special));
  for (int exponent = ir::is_float(dtype) ? -150 : 0; exponent <= (ir::is_float(dtype) ? 129 : 64);
       ++exponent) {
    for (const int place : {1, 2, 3, 4, 8, 11, 24}) {
      const double tie = std::ldexp(1, -place);
      for (const double mantissa : {1.0, 1 + tie, -1 - 3 * tie, 2 - tie}) {
        add_with_neighbours(ir::from_double(dtype, std::ldexp(mantissa, exponent)));
      }
    }
  }
  return values;
}

class Arithmetic : public OnEachIsa {
 protected:
  void expect_as_defined(ir::OpKind kind, DType operand, DType result,
                         const std::vector<Column>& inputs, const ir::Shape& shape = {250}) {
    const Column got = map(kind, operand, result, inputs, shape);
    for (size_t k = 0; k < got.size(); ++k) {
      const auto input = [&](size_t n) { return n < inputs.size() ? inputs[n][k] : 0; };
      const Bits want = ir::apply(kind, operand, result, input(0), input(1), input(2));
      ASSERT_TRUE(is_same(result, got[k], want))
          << ir::name_of(kind) << ' ' << ir::name_of(operand) << " to " << ir::name_of(result)
          << std::hex << " of " << input(0) << ", " << input(1) << " gives " << got[k] << ", not "
          << want;
    }
  }

  /// Tries all pairs of `numbers`, as tiles and as scalars.
  void expect_pairs_as_defined(std::initializer_list<ir::OpKind> kinds, DType dtype,
                               const Column& numbers) {
    std::vector<Column> inputs(3);
    for (const Bits a : numbers) {
      for (const Bits b : numbers) {
        inputs[0].push_back(a);
        inputs[1].push_back(b);
        inputs[2].push_back(numbers[inputs[2].size() % 7 % numbers.size()]);
      }
    }
    for (const ir::OpKind kind : kinds) {
      const int arity = kind < Add ? 1 : kind == Fma ? 3 : 2;
      for (const ir::Shape& shape : {ir::Shape{50}, ir::Shape{}}) {
        expect_as_defined(kind, dtype, ir::is_comparison(kind) ? DType::Bool : dtype,
                          {inputs.begin(), inputs.begin() + arity}, shape);
      }
    }
  }
};

TEST_P(Arithmetic, CastsAreExact) {
  for (int from = 0; from < ir::kDTypeCount; ++from) {
    const Column values = awkward_values(DType(from));
    for (int to = 0; to < ir::kDTypeCount; ++to) {
      if (from != to) expect_as_defined(Cast, DType(from), DType(to), {values}, {8});
    }
  }
}

TEST_P(Arithmetic, EveryHalfWidensAndComesBack) {
  for (const DType half : {DType::F16, DType::BF16}) {
    Column halves;
    Column singles;
    std::mt19937 random(1);
    for (Bits bits = 0; bits < 65536; ++bits) {
      halves.push_back(bits);
      singles.push_back(ir::convert(half, DType::F32, bits) + random() % 2 * (random() & 0xFFFF));
    }
    expect_as_defined(Cast, half, DType::F32, {halves});
    expect_as_defined(Cast, DType::F32, half, {singles});
  }
}

TEST_P(Arithmetic, IntegersNeverTrap) {
  Column numbers;
  for (const int64_t n : {INT64_MIN, INT64_MAX, -7L, -2L, -1L, 0L, 1L, 2L, 7L, 63L, 64L, 1L << 40})
    numbers.push_back(n);
  for (const DType dtype : {DType::I64, DType::U64}) {
    expect_pairs_as_defined({Abs, FloorDiv, Mod, Min, Max, ShiftLeft, ShiftRight, Less, LessEqual},
                            dtype, numbers);
  }
  expect_pairs_as_defined({NextPow2}, DType::I64, numbers);
  expect_pairs_as_defined({Not, And, Or, Xor, Equal}, DType::Bool, {0, 1});
}

TEST_P(Arithmetic, FloatsKeepNanAndSignedZeros) {
  for (const DType dtype : {DType::F32, DType::F64}) {
    Column numbers;
    for (const float x :
         {-INFINITY, -2.5F, -0.0F, 0.0F, 1e-40F, 0.1F, 0.5F, 1.5F, 3e38F, INFINITY, NAN}) {
      numbers.push_back(ir::from_double(dtype, x));
    }
    expect_pairs_as_defined(
        {Floor, Ceil, Round, Sqrt, Div, Min, Max, Pow, NotEqual, LessEqual, Fma}, dtype, numbers);
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Arithmetic, every_isa(), isa_name);

}  // namespace
}  // namespace tilebound::cpu
