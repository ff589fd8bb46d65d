#include "backends/cuda/emit/prelude.h"

#include <fmt/core.h>

#include <vector>

namespace tilebound::cuda {
namespace {

constexpr std::string_view kTypes = R"(using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
#define INLINE static __device__ __forceinline__
)";

struct Function {
  std::string name;
  std::string source;
};

/// The hardware rounds to bf16 from sm_80 on, and to 8-bit floats from sm_89 on.
void add_narrowing(std::vector<Function>& functions, int architecture) {
  functions.push_back({"round_to_bf16", R"(INLINE u32 round_to_bf16(f32 x) {
  const u32 bits = __float_as_uint(x);
  return x == x ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
})"});
  // Adding a power of two whose last place is the narrow format's makes the adder do the rounding.
  functions.push_back(
      {"round_saturating",
       R"(INLINE u32 round_saturating(f32 x, i32 bits, i32 digits, i32 bias, f32 largest) {
  const f32 size = fmin(fabs(x), largest);
  const u32 least = (128 - bias) << 23;
  const u32 power = max(__float_as_uint(size) & 0x7f800000, least);
  const u32 shifter = power + ((23 - digits) << 23);
  const u32 steps = __float_as_uint(__fadd_rn(size, __uint_as_float(shifter))) - shifter;
  const u32 code = steps + ((power - least) >> (23 - digits));
  return x == x ? code | __float_as_uint(x) >> 31 << (bits - 1) : (1 << (bits - 1)) - 1;
})"});
  const auto add_pair = [&](std::string_view dtype, std::string_view body) {
    const std::string name = fmt::format("to_{}_pair", dtype);
    functions.push_back(
        {name, fmt::format("INLINE u32 {}(f32 low, f32 high) {{\n  {}\n}}", name, body)});
  };
  const auto in_hardware = [](std::string_view format, bool is_16_bits) {
    return fmt::format(
        R"({} r; asm("cvt.rn.{}x2.f32 %0, %1, %2;" : "={}"(r) : "f"(high), "f"(low)); return r;)",
        is_16_bits ? "u32" : "u16", format, is_16_bits ? "r" : "h");
  };
  const auto in_software = [](int bits, std::string_view format) {
    return fmt::format(
        "return round_saturating(low, {0}, {1}) | round_saturating(high, {0}, {1}) << {0};", bits,
        format);
  };
  // An f4e2m1's code rises by 4 from 0 to 2, by 2 up to 4 and by 1 up to 6. At most one of those
  // parts is a fraction, and adding it to a subnormal rounds it to a whole number of last places.
  // That keeps to the units that multiply, which have twice the rate of those that compare.
  functions.push_back({"append_f4", R"(INLINE u32 append_f4(u32 codes, f32 x) {
  const f32 number = fmin(x, 6.0f), size = fabs(number);
  f32 sum = __uint_as_float(__funnelshift_l(__float_as_uint(number), codes, 1) << 3);
  sum = __fmaf_rn(__saturatef(size * 0.5f), 0x1p-147f, sum);
  sum = __fmaf_rn(__saturatef(fma(size, 0.5f, -1.0f)), 0x1p-148f, sum);
  return __float_as_uint(__fmaf_rn(__saturatef(fma(size, 0.5f, -2.0f)), 0x1p-149f, sum));
})"});
  add_pair("f4e2m1", "return append_f4(append_f4(0, high), low);");
  add_pair(
      "f16",
      architecture >= 80
          ? in_hardware("f16", true)
          : R"(u32 r; asm("{ .reg .b16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }" : "=r"(r) : "f"(low), "f"(high)); return r;)");
  add_pair("bf16", architecture >= 80 ? in_hardware("bf16", true)
                                      : "return round_to_bf16(low) | round_to_bf16(high) << 16;");
  add_pair("f8e4m3",
           architecture >= 89 ? in_hardware("satfinite.e4m3", false) : in_software(8, "3, 7, 448"));
  add_pair("f8e5m2", architecture >= 89 ? in_hardware("satfinite.e5m2", false)
                                        : in_software(8, "2, 15, 57344"));

  // An inexact result gets an odd last bit, so that rounding it again cannot meet a false tie.
  for (const auto& [type, prefix] : {std::pair{"f64", "double"}, {"i64", "ll"}, {"u64", "ull"}}) {
    functions.push_back(
        {fmt::format("round_{}_to_odd", type), fmt::format(R"(INLINE f32 round_{0}_to_odd({0} x) {{
  const bool is_inexact = __{1}2float_rd(x) != __{1}2float_ru(x);
  return __uint_as_float(__float_as_uint(__{1}2float_rz(x)) | is_inexact);
}})",
                                                           type, prefix)});
  }
}

void add_widening(std::vector<Function>& functions) {
  functions.push_back({"from_f4e2m1", R"(INLINE f32 from_f4e2m1(u32 x) {
  return __uint_as_float((i32)(x << 28) >> 6 & 0x81c00000) * 0x1p126f;
})"});
  functions.push_back({"from_f16", R"(INLINE f32 from_f16(u16 x) {
  f32 r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(x)); return r;
})"});
  functions.push_back(
      {"from_bf16", "INLINE f32 from_bf16(u16 x) { return __uint_as_float((u32)x << 16); }"});
  functions.push_back({"from_f8e5m2", "INLINE f32 from_f8e5m2(u8 x) { return from_f16(x << 8); }"});
  functions.push_back({"from_f8e4m3", R"(INLINE f32 from_f8e4m3(u8 x) {
  return from_f16((x & 0x80) << 8 | ((x & 0x7f) == 0x7f ? 0x7fff : (x & 0x7f) << 7)) * 256;
})"});
}

void add_pair_arithmetic(std::vector<Function>& functions) {
  const auto add = [&](const std::string& name, std::string_view operation, std::string_view tail) {
    functions.push_back({name, fmt::format(R"(INLINE u32 {}(u32 a, u32 b, u32 c) {{
  u32 r; asm("{} %0, %1, %2, %3{};" : "=r"(r) : "r"(a), "r"(b), "r"(c)); return r;
}})",
                                           name, operation, tail)});
  };
  add("fma_f16_pairs", "fma.rn.f16x2", "");
  add("fma_bf16_pairs", "fma.rn.bf16x2", "");
  add("and_xor", "lop3.b32", ", 0x6a");
}

void add_extremes(std::vector<Function>& functions, int architecture) {
  for (const std::string_view which : {"min", "max"}) {
    for (const std::string_view type : {"f32", "f64"}) {
      const std::string body =
          type == "f32" && architecture >= 80
              ? fmt::format(
                    R"(f32 r; asm("{}.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r;)",
                    which)
              : fmt::format("return a == a && b == b ? f{}(a, b) : a + b;", which);
      functions.push_back(
          {fmt::format("{}_{}", which, type),
           fmt::format("INLINE {1} {0}_{1}({1} a, {1} b) {{\n  {2}\n}}", which, type, body)});
    }
  }
  // The hardware has no atomic minimum or maximum of floats.
  functions.push_back({"atomic_update", R"(template <typename Word, typename T>
INLINE T atomic_update(i64 address, T operand, T (*combine)(T, T)) {
  union { Word bits; T value; } seen{*(volatile Word*)address}, next;
  while (true) {
    next.value = combine(seen.value, operand);
    if (next.bits == seen.bits) return seen.value;
    const Word found = atomicCAS((Word*)address, seen.bits, next.bits);
    if (found == seen.bits) return seen.value;
    seen.bits = found;
  }
})"});
}

void add_arithmetic(std::vector<Function>& functions) {
  // The hardware's own exp2 flushes subnormal results; the square of half the power keeps them.
  functions.push_back({"flushed_exp2", R"(INLINE f32 flushed_exp2(f32 x) {
  f32 r; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x)); return r;
})"});
  functions.push_back({"flushed_inverse", R"(INLINE f32 flushed_inverse(f32 x) {
  f32 r; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x)); return r;
})"});
  functions.push_back({"quick_exp", R"(INLINE f32 quick_exp(f32 x) {
  const f32 root = flushed_exp2(x * 0x1.715476p-1f); return root * root;
})"});
  functions.push_back({"quick_div", R"(INLINE f32 quick_div(f32 a, f32 b) {
  f32 r; asm("div.full.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r;
})"});
  functions.push_back({"next_pow2", R"(INLINE i64 next_pow2(i64 x) {
  return x <= 1 ? 1 : 1ll << min(64 - __clzll(x - 1), 62);
})"});
  functions.push_back({"floor_div", R"(template <typename T> BULKY T floor_div(T a, T b) {
  if (b == 0 || b == -1) return (u64)a * b;
  const T quotient = a / b;
  return quotient - ((a ^ b) < 0 && quotient * b != a);
})"});
  functions.push_back({"floor_mod", R"(template <typename T> INLINE T floor_mod(T a, T b) {
  return b == 0 ? 0 : a - (u64)floor_div(a, b) * b;
})"});
  for (const char* name :
       {"exp", "exp2", "log", "log2", "log1p", "sin", "cos", "tanh", "erf", "pow"}) {
    functions.push_back(
        {fmt::format("bulky_{}", name),
         fmt::format(
             "template <typename... T> BULKY auto bulky_{0}(T... x) {{ return {0}(x...); }}",
             name)});
  }
}

/// An epilogue has a hundred of these in each thread, so they are short and have no branch. The
/// polynomials are minimax fits for the result's relative error, which stays below 5e-7.
void add_activations(std::vector<Function>& functions) {
  // From 0.5 on, the fit is of log2(erfc(x)), and goes on falling past its interval.
  functions.push_back({"quick_erf", R"(INLINE f32 quick_erf(f32 x) {
  const f32 t = fabs(x), s = x * x;
  const f32 near = ((-0x1.8f97b4p-6f * s + 0x1.cc9eeep-4f) * s - 0x1.812248p-2f) * s + 0x1.20dd72p0f;
  f32 far = ((-0x1.43b17ep-9f * t + 0x1.bac83ap-6f) * t - 0x1.25e706p-3f) * t - 0x1.d8bea2p-1f;
  far = 1 - flushed_exp2((far * t - 0x1.a033ecp0f) * t - 0x1.66d4bap-12f);
  return t < 0.5f ? near * x : copysignf(far, x);
})"});
  functions.push_back({"quick_tanh", R"(INLINE f32 quick_tanh(f32 x) {
  const f32 t = fabs(x), s = x * x;
  const f32 near = ((0x1.1a7b82p-6f * s - 0x1.b28c5ap-5f) * s + 0x1.10e9fcp-3f) * s - 0x1.5554d6p-2f;
  const f32 far = flushed_inverse(flushed_exp2(t * 0x1.715476p1f) + 1);
  return t < 0.5f ? (near * s + 1) * x : copysignf(1 - 2 * far, x);
})"});
  // Next to 1, a small result's relative error does not show, so one formula serves throughout.
  functions.push_back({"activation_erf", R"(INLINE f32 activation_erf(f32 x) {
  const f32 t = fabs(x);
  const f32 fit = ((-0x1.30c5bp-9f * t + 0x1.b39a76p-6f) * t - 0x1.26562cp-3f) * t - 0x1.d7e5d6p-1f;
  return copysignf(1 - flushed_exp2((fit * t - 0x1.a09494p0f) * t), x);
})"});
  functions.push_back({"activation_tanh", R"(INLINE f32 activation_tanh(f32 x) {
  return 2 * flushed_inverse(flushed_exp2(x * -0x1.715476p1f) + 1) - 1;
})"});
  // The inverse of a quarter of any finite divisor is a normal number.
  functions.push_back({"activation_div", R"(INLINE f32 activation_div(f32 a, f32 b) {
  return a * 0.25f * flushed_inverse(b * 0.25f);
})"});
}

}  // namespace

std::string prelude_for(std::string_view kernels, int architecture, bool outlines_bulky) {
  std::vector<Function> functions;
  add_narrowing(functions, architecture);
  add_widening(functions);
  add_pair_arithmetic(functions);
  add_extremes(functions, architecture);
  add_arithmetic(functions);
  add_activations(functions);
  functions.push_back({"cluster_size", R"(INLINE i32 cluster_size() {
  i32 r; asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(r)); return r;
})"});
  functions.push_back({"is_elected", R"(INLINE bool is_elected() {
  u32 r; asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(r));
  return r;
})"});
  functions.push_back({"TensorMap", "struct alignas(64) TensorMap { u8 opaque[128]; };"});

  // Each comes after those that it calls, so one pass from the end finds all that are needed.
  std::string used;
  for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
    if (kernels.find(function->name) != std::string_view::npos ||
        used.find(function->name) != std::string::npos) {
      used.insert(0, function->source + "\n");
    }
  }
  return fmt::format("{}#define BULKY {}\n{}", kTypes,
                     outlines_bulky ? "static __device__ __noinline__" : "INLINE", used);
}

}  // namespace tilebound::cuda
