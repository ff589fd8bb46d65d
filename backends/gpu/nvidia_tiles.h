// The tiles that the runtime may give a kernel's products on an NVIDIA GPU.
#pragma once

#include "plugins/abi/tilebound_plugin.h"

namespace tilebound::gpu {

/// The speeds are an H100's, in TFLOP/s on 4096 cubed, but two kinds are listed lower. A block of
/// 64 rows is that fast only where it shares its multiprocessor, and the special tiles of 176 rows
/// or 128 columns lose more than the others on unaligned rows and short grids. The depth of 8-bit
/// floats is left to the author, because the hardware sums each product of them in few bits.
// clang-format off
inline constexpr tb_plugin_tile kNvidiaTiles[] = {
    // dtypes, rows, columns, depth, speed, parts, features
    {"f16 bf16", 128, 256, 64, 789, 4},
    {"f16 bf16", 256, 128, 64, 766, 2},
    {"f16 bf16", 128, 192, 64, 732, 3},
    {"f16 bf16", 128, 128, 64, 640, 2},
    {"f16 bf16", 64, 256, 64, 500, 4},
    {"f16 bf16", 128, 64, 64, 353},
    {"f16 bf16", 64, 128, 64, 330, 2},
    {"f16 bf16", 64, 64, 64, 175},
    {"f16 bf16", 144, 256, 64, 812, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 136, 256, 64, 785, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 176, 256, 32, 765, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 120, 256, 64, 760, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 224, 128, 64, 745, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 208, 128, 64, 735, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 192, 128, 64, 720, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 160, 128, 64, 700, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 152, 128, 64, 690, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 144, 128, 64, 680, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 96, 128, 64, 500, 0, TB_PLUGIN_TILE_SPECIAL},
    {"f16 bf16", 80, 128, 64, 430, 0, TB_PLUGIN_TILE_SPECIAL},
    {"tf32", 128, 256, 32, 399, 4},
    {"tf32", 128, 128, 32, 308, 2},
    {"tf32", 64, 128, 32, 160, 2},
    {"tf32", 64, 64, 32, 90},
    {"i8 u8", 128, 256, 128, 1342, 4},
    {"i8 u8", 128, 128, 128, 1228, 2},
    {"i8 u8", 64, 128, 128, 600, 2},
    {"i8 u8", 64, 64, 128, 340},
    {"f8e4m3 f8e5m2", 128, 128, 0, 1219},
    {"f8e4m3 f8e5m2", 128, 256, 0, 1200},
    {"f8e4m3 f8e5m2", 64, 128, 0, 600},
    {"f8e4m3 f8e5m2", 64, 64, 0, 300},
    {"f64", 128, 128, 16, 31},
    {"f64", 64, 64, 16, 26},
    {"f32", 64, 64, 32, 27, 0, TB_PLUGIN_TILE_OR_LARGER},
};
// clang-format on
/// An H100's.
inline constexpr size_t kNvidiaMultiprocessors = 132;

}  // namespace tilebound::gpu
