#include "tests/hip_ir/intrinsics.h"

#include <cmath>
#include <map>

#include "runtime/ir/arithmetic.h"
#include "runtime/support/error.h"

namespace tilebound::amdgpu {
namespace {

using ir::DType;
using Lanes = std::span<Call* const>;

float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

/// Each lane gets the word that is argument `data` of the lane that `source` names.
Intrinsic moving(size_t data, size_t (*source)(const Call&, size_t lane)) {
  return {.of_wave = [=](Lanes lanes) {
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      lanes[lane]->give(lanes[source(*lanes[lane], lane) % lanes.size()]->argument<uint32_t>(data));
    }
  }};
}

size_t dpp_source(const Call& call, size_t lane) {
  const auto control = call.argument<uint32_t>(2);
  ensure(call.argument<uint32_t>(3) == 15 && call.argument<uint32_t>(4) == 15,
         "DPP's masks are not modelled");
  if (control <= 0xFF) return lane / 4 * 4 + (control >> 2 * (lane % 4)) % 4;
  ensure(control >= 0x121 && control <= 0x12F, "only quad_perm and row_ror are modelled");
  return lane / 16 * 16 + (lane - control % 16) % 16;
}

/// D = C + A B, with M = N = 16.
struct Product {
  bool is_wmma = false;
  size_t depth = 0;
  DType input = DType::F32;
  DType output = DType::F32;

  double item(const Call& call, size_t argument, DType dtype, size_t index) const {
    uint64_t bits = 0;
    std::memcpy(&bits, &call.arguments[argument][index * ir::bytes_of(dtype)], ir::bytes_of(dtype));
    return ir::to_double(dtype, ir::from_memory(dtype, bits));
  }

  /// A[outer][k] for side 0, and B[k][outer] for side 1.
  double factor(Lanes lanes, size_t side, size_t outer, size_t k) const {
    if (!is_wmma) {
      const size_t in_lane = depth / 4;
      return item(*lanes[16 * (k / in_lane) + outer], side, input, k % in_lane);
    }
    // A flag for the sign comes before each integer operand.
    const bool is_integer = output == DType::I32;
    const size_t argument = is_integer ? 2 * side + 1 : side;
    const size_t bytes = 16 * static_cast<size_t>(ir::bytes_of(input));
    ensure(std::memcmp(&lanes[outer]->arguments[argument], &lanes[outer + 16]->arguments[argument],
                       bytes) == 0,
           "the halves of a wave give WMMA different operands");
    const bool is_unsigned = is_integer && lanes[outer]->argument<uint8_t>(2 * side) % 2 == 0;
    return item(*lanes[outer], argument, is_unsigned ? DType::U8 : input, k);
  }

  /// The lane and the register of D[i][j].
  std::pair<size_t, size_t> place(size_t i, size_t j) const {
    if (is_wmma) return {16 * i % 32 + j, i / 2};
    if (output == DType::F64) return {16 * (i % 4) + j, i / 4};
    return {16 * (i / 4) + j, i % 4};
  }

  void operator()(Lanes lanes) const {
    ensure(lanes.size() == (is_wmma ? 32 : 64), "a matrix instruction meets another size of wave");
    std::array<std::array<std::array<double, 64>, 16>, 2> factors{};
    for (size_t side = 0; side < 2; ++side) {
      for (size_t n = 0; n < 16 * depth; ++n)
        factors[side][n % 16][n / 16] = factor(lanes, side, n % 16, n / 16);
    }
    const size_t addend = is_wmma && output == DType::I32 ? 4 : 2;
    for (size_t i = 0; i < 16; ++i) {
      for (size_t j = 0; j < 16; ++j) {
        const auto [lane, index] = place(i, j);
        Call& call = *lanes[lane];
        double sum = item(call, addend, output, index);
        for (size_t k = 0; k < depth; ++k) sum += factors[0][i][k] * factors[1][j][k];
        if (output == DType::I32)
          call.give(static_cast<uint32_t>(static_cast<int64_t>(sum)), index);
        if (output == DType::F32) call.give(static_cast<float>(sum), index);
        if (output == DType::F64) call.give(sum, index);
      }
    }
  }
};

/// Such as "mfma.f32.16x16x32.bf16" or "wmma.i32.16x16x16.iu8.v8i32.v4i32".
Product product_named(const std::string& name) {
  constexpr size_t kDepthAt = std::string_view("mfma.f32.16x16x").size();
  ensure(name.substr(8, 7) == ".16x16x", "only products of 16 x 16 are modelled");
  size_t digits = 0;
  Product product{.is_wmma = name.starts_with("wmma"),
                  .depth = std::stoul(name.substr(kDepthAt), &digits),
                  .output = ir::dtype_named(name.substr(5, 3)).value()};
  std::string input = name.substr(kDepthAt + digits);
  if (input.starts_with('.')) input.erase(0, 1);
  input = input.substr(0, input.find('.'));
  static const std::map<std::string, DType> inputs = {
      {"f16", DType::F16}, {"bf16", DType::BF16}, {"f32", DType::F32},    {"f64", DType::F64},
      {"i8", DType::I8},   {"iu8", DType::I8},    {"fp8", DType::F8E4M3}, {"bf8", DType::F8E5M2}};
  product.input = inputs.at(input);
  return product;
}

}  // namespace

Intrinsic intrinsic_named(const std::string& name) {
  if (name == "workitem.id.x")
    return {[](Call& call, const Position& at) { call.give(at.thread); }};
  if (name.starts_with("workgroup.id.")) {
    return {[axis = name.back() - 'x'](Call& call, const Position& at) {
      call.give(at.workgroup.at(axis));
    }};
  }
  if (name == "kernarg.segment.ptr")
    return {[](Call& call, const Position& at) { call.give(at.arguments); }};
  if (name == "exp2.f32") {
    return {[](Call& call, const Position&) {
      call.give(flushed(std::exp2(call.argument<float>(0))));
    }};
  }
  if (name == "rsq.f32") {
    return {[](Call& call, const Position&) {
      call.give(1 / std::sqrt(flushed(call.argument<float>(0))));
    }};
  }
  if (name == "s.barrier") return {.is_barrier = true};
  if (name == "wave.barrier") return {.of_wave = [](Lanes) {}};
  if (name == "readfirstlane.i32")
    return moving(0, [](const Call&, size_t) -> size_t { return 0; });
  if (name == "ds.bpermute") {
    return moving(
        1, [](const Call& call, size_t) -> size_t { return call.argument<uint32_t>(0) / 4; });
  }
  if (name == "update.dpp.i32") return moving(1, dpp_source);
  if (name.starts_with("mfma.") || name.starts_with("wmma."))
    return {.of_wave = product_named(name)};
  throw Error(ErrorCode::Internal, "`llvm.amdgcn.{}` is not modelled", name);
}

}  // namespace tilebound::amdgpu
