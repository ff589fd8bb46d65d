// What generated code and the host call each other by.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilebound::cpu {

/// Bundles keep generated code, so this rises whenever anything below changes its form or meaning,
/// and the host goes on serving each earlier version. A new function for code to call raises it
/// too.
inline constexpr int kLinkageVersion = 1;

/// One launch in progress. Generated code only passes it back.
struct Run;

/// The one function that an object exports. It calls `kRunBlocks` for each block loop.
inline constexpr char kEntry[] = "tilebound_entry";
using Entry = void(Run* run, const uint64_t* slots);

/// Runs the blocks `first <= n < end` of a block loop, which are numbered in row-major order.
using Blocks = void(Run* run, const uint64_t* slots, std::byte* arena, int64_t first, int64_t end);
inline constexpr int64_t kArenaAlignment = 64;

/// (run, blocks, counts of the ranges, how many, estimated nanoseconds a block, arena bytes)
inline constexpr char kRunBlocks[] = "tilebound_run_blocks";
/// (run, a `tb_plugin_fault` that lacks its program)
inline constexpr char kFault[] = "tilebound_fault";
/// (the words, `ir::Bits` of each value, how many). The words are each label and then the text,
/// each after a `WordHeader`.
inline constexpr char kPrint[] = "tilebound_print";

struct WordHeader {
  uint32_t size;
  uint32_t dtype;  ///< Of the value that follows a label.
};

}  // namespace tilebound::cpu
