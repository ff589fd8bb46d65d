#include "backends/gpu/matrix/instruction.h"

#include <algorithm>

namespace tilebound::gpu::matrix {
namespace {

using ir::DType;
using Instructions = std::vector<WaveInstruction>;

bool is_f8(DType dtype) { return ir::is_float(dtype) && ir::bits_of(dtype) == 8; }

/// `count` lanes along `axis`.
std::vector<int> elements(int axis, int64_t count) { return std::vector(bits_for(count), axis); }

WaveInstruction mma(DType element) {
  const int64_t depth = kProductBytes / ir::bytes_of(element);
  WaveInstruction instruction{
      .family = MatrixFamily::Mma,
      .element = element,
      .rows = 16,
      .columns = 8,
      .depth = depth,
      .least_tile = {16, 8},
      .operands = {{{{{1, 0}, {1, 1}, {0, 0}, {0, 1}, {0, 2}}, elements(1, depth / 4)},
                    {{{0, 0}, {0, 1}, {1, 0}, {1, 1}, {1, 2}}, elements(0, depth / 4)}}},
      .sums = {{{1, 1}, {1, 2}, {0, 0}, {0, 1}, {0, 2}}, {1}}};
  if (element != DType::F64) {  // A thread has two rows, between which its words alternate.
    std::vector<int>& axes = instruction.operands[0].element_axes;
    axes.insert(axes.end() - 1, 0);
    instruction.sums.element_axes.push_back(0);
  }
  return instruction;
}

// AMD's instructions give a thread several rows of one column. With the operands swapped it has
// neighbouring columns of one row instead, which it can store as a vector, fold with few shuffles,
// and give to the next product as they are.
WaveInstruction mfma(DType element, int64_t depth) {
  const int run_bits = element == DType::F64 ? 0 : 2;
  return {
      .family = MatrixFamily::Mfma,
      .element = element,
      .rows = 16,
      .columns = 16,
      .depth = depth,
      .least_tile = {8, 8},
      .operands = {{{{{0, 0}, {0, 1}, {0, 2}, {0, 3}, {1, 0}, {1, 1}}, elements(1, depth / 4)},
                    {{{1, 0}, {1, 1}, {1, 2}, {1, 3}, {0, 0}, {0, 1}}, elements(0, depth / 4)}}},
      .sums = {{{0, 0}, {0, 1}, {0, 2}, {0, 3}, {1, run_bits}, {1, run_bits + 1}}, elements(1, 4)},
      .swaps_operands = true};
}

// The halves of a wave get alternate columns. So the threads take the columns of `b` out of order,
// such that those of each half come in runs of four.
WaveInstruction wmma(DType element) {
  return {.family = MatrixFamily::Wmma,
          .element = element,
          .rows = 16,
          .columns = 16,
          .depth = 16,
          .least_tile = {8, 8},
          .operands = {{{{{0, 0}, {0, 1}, {0, 2}, {0, 3}, {}}, elements(1, 16)},
                        {{{1, 2}, {1, 0}, {1, 1}, {1, 3}, {}}, elements(0, 16)}}},
          .sums = {{{0, 0}, {0, 1}, {0, 2}, {0, 3}, {1, 2}}, elements(1, 8)},
          .swaps_operands = true};
}

Instructions of_nvidia(MatrixCores cores, DType dtype, bool allow_tf32) {
  if (dtype == DType::F32 && !allow_tf32) return {};
  if (ir::is_packed(dtype) || (is_f8(dtype) && cores == MatrixCores::Sm80)) return {};
  return {mma(dtype)};
}

// The 8-bit floats of gfx942 have another bias, and no negative zero, so they are never used. bf16
// has every value of ours as a normal number; in f16 some are subnormal, which gfx90a flushes.
Instructions of_cdna(MatrixCores cores, DType dtype) {
  const bool is_gfx950 = cores == MatrixCores::Gfx950;
  Instructions found;
  const auto add = [&](bool exists, DType element, int64_t depth) {
    if (exists) found.push_back(mfma(element, depth));
  };
  if (is_f8(dtype)) {
    add(is_gfx950, dtype, 32);
    add(true, DType::BF16, 16);
  } else if (dtype == DType::F16 || dtype == DType::BF16) {
    add(is_gfx950, dtype, 32);
    add(true, dtype, 16);
  } else if (dtype == DType::F32 || dtype == DType::F64) {
    add(true, dtype, 4);
  } else if (dtype == DType::I8) {
    add(is_gfx950, dtype, 64);
    add(true, dtype, cores == MatrixCores::Gfx90a ? 16 : 32);
  }
  return found;
}

Instructions of_rdna(DType dtype) {
  if (is_f8(dtype)) return {wmma(DType::BF16)};
  if (ir::is_packed(dtype) || ir::bits_of(dtype) > 16) return {};
  return {wmma(dtype)};
}

}  // namespace

int64_t LaneMap::threads_along(int axis) const {
  return int64_t{1} << std::ranges::count(threads, axis, &LaneBit::axis);
}

size_t LaneMap::elements_along(int axis) const {
  return size_t{1} << std::ranges::count(element_axes, axis);
}

Instructions instructions_for(MatrixCores cores, DType dtype, bool allow_tf32) {
  switch (cores) {
    case MatrixCores::None: break;
    case MatrixCores::Sm80:
    case MatrixCores::Sm89: return of_nvidia(cores, dtype, allow_tf32);
    case MatrixCores::Gfx90a:
    case MatrixCores::Gfx942:
    case MatrixCores::Gfx950: return of_cdna(cores, dtype);
    case MatrixCores::Gfx1100: return of_rdna(dtype);
  }
  return {};
}

std::string name_of(const WaveInstruction& instruction) {
  return fmt::format("{} {}x{}x{} {}", instruction.family == MatrixFamily::Mfma ? "mfma" : "wmma",
                     instruction.rows, instruction.columns, instruction.depth,
                     ir::name_of(instruction.element));
}

std::string_view name_of(MatrixCores cores) {
  return cores >= MatrixCores::Gfx90a ? "matrix cores" : "tensor cores";
}

}  // namespace tilebound::gpu::matrix
