#include "backends/hip/emit/wave.h"

#include <llvm-c/Core.h>

#include <algorithm>
#include <array>
#include <optional>

namespace tilebound::hip {
namespace {

using gpu::MatrixCores;
using ir::DType;
using llvm::Element;
using llvm::Val;

/// The hardware moves 32 bits at a time.
template <typename Move>
Val move_words(Val value, const Move& move) {
  const Element element = value.element();
  if (bits_of(element) < 32) return cast(move(unsigned_cast(value, Element::I32)), element);
  Val words = bitcast(value, Element::I32);
  for (int k = 0; k < words.width(); ++k) words = insert(words, k, move(extract(words, k)));
  return bitcast(words, element);
}

/// The DPP control that exchanges lanes which differ by `bits`, where there is one. It moves them
/// within their row of 16, without a trip to the LDS unit.
std::optional<int> exchange_in_row(int bits) {
  constexpr int kRotateRight = 0x120;
  if (bits == 8) return kRotateRight + 8;
  if (bits >= 4) return std::nullopt;
  int sources = 0;  // Two bits for each lane of a quad.
  for (int lane = 0; lane < 4; ++lane) sources |= (lane ^ bits) << 2 * lane;
  return sources;
}

constexpr unsigned bit(MatrixCores cores) { return 1U << static_cast<int>(cores); }
constexpr unsigned kGfx90a = bit(MatrixCores::Gfx90a);
constexpr unsigned kGfx942 = bit(MatrixCores::Gfx942);
constexpr unsigned kGfx950 = bit(MatrixCores::Gfx950);
constexpr unsigned kGfx1100 = bit(MatrixCores::Gfx1100);
constexpr unsigned kCdna = kGfx90a | kGfx942 | kGfx950;

struct MatrixInstruction {
  DType element;
  int depth;
  unsigned cores;  ///< Those that have it. LLVM cannot recover from meeting it on any other.
  const char* intrinsic;
  Element carrier;  ///< What its operands are vectors of.
};

// gfx942 has the fp8 instructions too, but there they take formats that are not OCP's.
constexpr auto kMatrixInstructions = std::to_array<MatrixInstruction>({
    {DType::F16, 16, kCdna, "llvm.amdgcn.mfma.f32.16x16x16f16", Element::F16},
    {DType::F16, 32, kGfx950, "llvm.amdgcn.mfma.f32.16x16x32.f16", Element::F16},
    {DType::BF16, 16, kCdna, "llvm.amdgcn.mfma.f32.16x16x16bf16.1k", Element::I16},
    {DType::BF16, 32, kGfx950, "llvm.amdgcn.mfma.f32.16x16x32.bf16", Element::BF16},
    {DType::F32, 4, kCdna, "llvm.amdgcn.mfma.f32.16x16x4f32", Element::F32},
    {DType::F64, 4, kCdna, "llvm.amdgcn.mfma.f64.16x16x4f64", Element::F64},
    {DType::I8, 16, kGfx90a, "llvm.amdgcn.mfma.i32.16x16x16i8", Element::I32},
    {DType::I8, 32, kGfx942 | kGfx950, "llvm.amdgcn.mfma.i32.16x16x32.i8", Element::I64},
    {DType::I8, 64, kGfx950, "llvm.amdgcn.mfma.i32.16x16x64.i8", Element::I32},
    {DType::F8E4M3, 32, kGfx950, "llvm.amdgcn.mfma.f32.16x16x32.fp8.fp8", Element::I64},
    {DType::F8E5M2, 32, kGfx950, "llvm.amdgcn.mfma.f32.16x16x32.bf8.bf8", Element::I64},
    {DType::F16, 16, kGfx1100, "llvm.amdgcn.wmma.f32.16x16x16.f16", Element::F16},
    {DType::BF16, 16, kGfx1100, "llvm.amdgcn.wmma.f32.16x16x16.bf16", Element::I16},
    {DType::I8, 16, kGfx1100, "llvm.amdgcn.wmma.i32.16x16x16.iu8", Element::I32},
    {DType::U8, 16, kGfx1100, "llvm.amdgcn.wmma.i32.16x16x16.iu8", Element::I32},
});

}  // namespace

Val shuffle(Val value, Val lane) {
  const Val byte = lane << 2;
  return move_words(value, [&](Val word) {
    return word.function->call_intrinsic("llvm.amdgcn.ds.bpermute", {}, {byte, word});
  });
}

Val shuffle_xor(Val value, int bits, Val own_lane) {
  const std::optional<int> control = exchange_in_row(bits);
  if (!control) return shuffle(value, own_lane ^ bits);
  llvm::Function& code = *value.function;
  return move_words(value, [&](Val word) {
    const Val every = like(word, 0xF);  // Row, and bank of a row.
    return code.call_intrinsic(
        "llvm.amdgcn.update.dpp", {code.type(Element::I32)},
        {like(word, 0), word, like(word, *control), every, every, code.boolean(true)});
  });
}

void barrier(llvm::Function& code, gpu::Scope scope) {
  const bool is_wave = scope == gpu::Scope::Wave;
  ensure(is_wave || scope == gpu::Scope::Block, "an AMD GPU has no such barrier");
  const std::string threads = is_wave ? "wavefront" : "workgroup";
  code.fence(llvm::Ordering::Release, threads);
  code.call_intrinsic(is_wave ? "llvm.amdgcn.wave.barrier" : "llvm.amdgcn.s.barrier", {}, {});
  code.fence(llvm::Ordering::Acquire, threads);
}

Val wave_product(const gpu::Instruction& product, MatrixCores cores, Val c, Val a, Val b) {
  const auto* found = std::ranges::find_if(kMatrixInstructions, [&](const MatrixInstruction& each) {
    return each.element == product.element && each.depth == product.form.depth &&
           (each.cores & bit(cores)) != 0;
  });
  ensure(found != kMatrixInstructions.end(), "the processor lacks a matrix instruction");
  llvm::Function& code = *c.function;
  a = bitcast(a, found->carrier);
  b = bitcast(b, found->carrier);
  if (product.form.family == gpu::MatrixFamily::Mfma) {
    const Val no_broadcast = code.constant(Element::I32, 0);
    return code.call_intrinsic(found->intrinsic, {},
                               {a, b, c, no_broadcast, no_broadcast, no_broadcast});
  }
  const std::vector overloads = {LLVMTypeOf(c.handle), LLVMTypeOf(a.handle)};
  if (ir::is_float(product.element))
    return code.call_intrinsic(found->intrinsic, overloads, {a, b, c});
  const Val is_signed = code.boolean(ir::is_signed_integer(product.element));
  const Val saturates = code.boolean(false);
  return code.call_intrinsic(found->intrinsic, overloads,
                             {is_signed, a, is_signed, b, c, saturates});
}

}  // namespace tilebound::hip
