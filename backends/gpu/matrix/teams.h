// Deals the trips of a loop round a small product out to teams of waves.
//
// Waves that share a small product each get a sliver of it. All of them read the whole of the other
// operand, and pay a trip's waits for a few instructions of work. But where a loop only adds to its
// sums, the order of its trips is free. So each team takes whole trips, through stages and a loader
// of its own, and the teams' sums are added after the loop.
//
// In a layout, the thread bits that tell teams apart give no lane. Outside such a loop the teams
// are therefore replicas, and inside it no lane may cross between threads.
#pragma once

#include "backends/gpu/matrix/product.h"
#include "backends/gpu/matrix/slice.h"
#include "backends/gpu/schedule.h"

namespace tilebound::gpu::matrix {

/// One for each wave of the loaders.
inline constexpr int kTeams = 4;

/// An operand that is computed from narrower elements, which lie along the contracted axis.
struct Widening {
  int operand = 0;
  int bits = 0;  ///< Of those elements.
};

std::optional<Widening> find_widening(const Dataflow& dataflow, const ir::Op& dot);

/// Gives each thread runs of the contracted axis that suit the narrow elements.
void lengthen_runs(ProductShape& shape, const Widening& widening);

/// Fills in the threads, teams and dealt loops of `schedule`, if every product of the block is
/// small, has a widened operand, and lies in a loop that can be dealt out.
void form_teams(const Dataflow& dataflow, const Nesting& nesting, const ir::Op& block_loop,
                const Target& target, Schedule& schedule);

/// As `accumulator_layout`. The waves of a team widen different lanes.
Layout team_layout(const ProductShape& shape, const Widening& widening, const Schedule& schedule);

/// Lays out the results of a dealt `loop` so that each thread adds up a few lanes. They lie along
/// the free axis of the widened operand, as the output of a layer does.
void pin_totals(const Dataflow& dataflow, const ir::Op& loop, const Widening& widening,
                Schedule& schedule);

}  // namespace tilebound::gpu::matrix
