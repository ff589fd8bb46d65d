// A loop or a branch is *uneven* if its bounds or its condition depend on where the block starts,
// as `range(0, i + BM, BN)` and `if i < n` do. A block of another step holds lanes of several of
// the author's blocks, or a part of one, and each lane must get just what its own block did.
//
// A loop with no effects does nothing but change its carried tiles. So the new block takes every
// trip from its blocks' first to their last, and a lane keeps its old value in those that its own
// does not take. Whatever was computed for it there, NaN included, is dropped. Most trips are
// *shared* by all the blocks and need no such choice, so they get a loop of their own, between the
// *odd* trips:
//
//     first block    . . . . . . .
//     second block     . . . . . . . .
//                   odd|   shared  | odd
//
// A branch is taken if one of the blocks takes it. That is right if it yields nothing, and would
// store nothing in the blocks that skip it.
#pragma once

#include "runtime/compile/retile/lane_flow.h"

namespace tilebound::compile::retile {

/// Bounds are computed for each of the author's blocks that a new one takes in; up to so many.
inline constexpr int64_t kMostBlocksMerged = 16;
/// The proof about a branch takes the range to stop by here, so that a position such as `lo + i`
/// cannot wrap round. The new program requires it.
inline constexpr int64_t kLatestStop = int64_t{1} << 62;

/// The ops that make `scalar` from the coordinate and values with no drift, operands first. It
/// gives nothing if they are too many to repeat for each block.
std::optional<std::vector<const ir::Op*>> drifting_ops(const LaneFlow& flow, ir::Value scalar);
/// The number of the region of an uneven `If` that has its effects.
size_t working_region(const ir::Op& branch);

/// Why the argument above fails for some of `flow.uneven()`, as in `LaneFlow::obstacle`; or empty.
std::string find_uneven_obstacle(const LaneFlow& flow);

/// Which way a scalar goes from one of the author's blocks to the next. False is less than true.
enum class Trend : uint8_t { Unknown, NeverFalls, NeverRises };

Trend find_trend(const LaneFlow& flow, ir::Value scalar);

/// Where an uneven loop may have odd trips.
struct OddTrips {
  bool before = false;
  bool after = false;
};

/// With `step` as the step of the range of `flow`.
OddTrips find_odd_trips(const LaneFlow& flow, const ir::Op& loop, int64_t step);

}  // namespace tilebound::compile::retile
