#pragma once

#include "runtime/plan/plan.h"

namespace tilebound::plan {

/// Splits `program` into the host's part and the device's, and numbers its fault sites.
///
/// The host computes the grids' ranges, the tensors' sizes and what is costly, such as a division.
/// A block computes the rest again for itself, which keeps a launch's arguments few.
void outline(ir::Program program, Plan& plan);

/// A program with the same inputs and no tensors, which only computes `scalars` of the top level
/// and yields them. `facts` are `Require`s of the top level to keep as well.
ir::Program host_part(const ir::Program& program, std::vector<ir::Value> scalars,
                      const std::vector<const ir::Op*>& facts = {});

}  // namespace tilebound::plan
