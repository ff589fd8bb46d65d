// Products on a target that has no roles. All threads load the operands, put those that several
// waves need in shared memory, and multiply after a barrier. The wait for memory is hidden by the
// other waves and blocks of the multiprocessor.
#pragma once

#include "backends/gpu/matrix/pipeline.h"

namespace tilebound::gpu::matrix {

/// The threads that suit the products of `block_loop`.
int lockstep_threads(const Dataflow& dataflow, const ir::Op& block_loop, const Target& target);

/// Lays out the block, once `pipeline` has its products and the layouts of their results, and says
/// which operands are shared.
void plan_lockstep(const Dataflow& dataflow, const Nesting& nesting, const ir::Region& body,
                   const Target& target, Pipeline& pipeline);

/// Gives `addend + a @ b`. An operand that is not shared has its `fragment_layout`. `note` gets
/// the line for the schedule report.
Tile lockstep_product(Block& block, const ProductPlan& product, std::array<Tile, 2> operands,
                      Tile addend, std::string& note);

}  // namespace tilebound::gpu::matrix
