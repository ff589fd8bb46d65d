// What the matrix instructions of the thread IR compute, and where their lanes lie.
#pragma once

#include <cstdint>

namespace tilebound::gpu {

/// The threads of four neighbouring waves of 32, the first of which is a multiple of this.
inline constexpr int kWaveGroupThreads = 128;
/// The unit that the copy engine, the swizzles and `LoadMatrices` move.
inline constexpr int kChunkBytes = 16;
/// A product of the `Mma` family contracts this many bytes of each row of `a`.
inline constexpr int kProductBytes = 32;

/// Where the byte with this plain shared address lies in rows of 32, 64 or 128 bytes. Chunks change
/// places within their row, so that those of one column of eight rows lie in different banks.
inline constexpr int64_t swizzled(int64_t address, int row_bytes) {
  return address ^ (address >> 3 & (row_bytes - kChunkBytes));
}

/// An operand in shared memory. With `f` its lane along the free axis (a row of `a`, or a column of
/// `b`), `k` that along the contracted one, `s` an element's bytes, and `start` the instruction's
/// address plus `offset`, an element lies at `swizzled(start + x, row_bytes)`:
///     rows along k:   x = f * row_bytes + k * s
///     rows along f:   x = k * row_bytes + f * s % row_bytes + f * s / row_bytes * panel_bytes
/// The row that holds `start` is a multiple of eight rows from address 0. Only elements of 16 bits
/// may have their rows along `f`.
struct SharedOperand {
  int offset = 0;
  int row_bytes = 0;  ///< 0 where the operand is in registers.
  int panel_bytes = 0;
  bool has_rows_along_k = true;
};

/// The instructions that lay out a product's lanes in one way.
enum class MatrixFamily : uint8_t {
  /// NVIDIA's. With `g = thread % 32 / 4`, `t = thread % 4`, and `e` elements in a word:
  ///     c, d  register r:        row g + 8 * (r / 2 % 2)    column 8 * (r / 4) + 2 * t + r % 2
  ///     a     word r, element i: row g + 8 * (r % 2)        k = e * (4 * (r / 2) + t) + i
  ///     b     word r, element i: column g                   k = e * (4 * r + t) + i
  /// So `a` is 16 x 8e in four words, and `b` is 8e x 8 in two. Wave `w` of a wave group has the
  /// same lanes of `a`, `c` and `d`, in rows that are `16 * w` further down.
  /// For f64, `a` is 8 x 4 and `b` 4 x 8, in one register each, and `c` has two.
  /// Of an f32's fraction only the top 10 bits count.
  Mma,
  /// AMD's 16 x 16 x `depth`, for waves of 64. With `g = thread / 16`, `t = thread % 16`, and
  /// `n = depth / 4` elements of each operand in a thread:
  ///     c, d  register r < 4:    row 4 * g + r, or for f64 g + 4 * r    column t
  ///     a, b  element i < n:     row or column t                        k = n * g + i
  /// An f32 counts in full.
  Mfma,
  /// AMD's 16 x 16 x 16, for waves of 32. With `g` and `t` likewise:
  ///     c, d  register r < 8:    row 2 * r + g      column t
  ///     a, b  element i < 16:    row or column t    k = i
  /// Both halves of the wave must hold the same `a` and the same `b`.
  Wmma,
};

/// `d = c + a @ b`, where `a` and `b` have the instruction's `element`: f16, bf16, f32, f64, or an
/// 8-bit float or integer. `c` and `d` are f32, i32 or f64. Elements narrower than a u32 are packed
/// in u32 words, the first in the low bits.
struct MatrixForm {
  SharedOperand a;
  SharedOperand b;
  bool has_addend = true;  ///< Otherwise `c` is 0, and is not among the operands.
  MatrixFamily family = MatrixFamily::Mma;
  int depth = 0;  ///< The lanes that a `WaveProduct` contracts.
};

}  // namespace tilebound::gpu
