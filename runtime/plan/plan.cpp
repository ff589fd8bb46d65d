#include "runtime/plan/plan.h"

#include "runtime/ir/verifier.h"
#include "runtime/plan/confinement.h"
#include "runtime/plan/edges.h"
#include "runtime/plan/normalize.h"
#include "runtime/plan/outline.h"
#include "runtime/plan/safety/packed_points.h"
#include "runtime/plan/safety/safety.h"
#include "runtime/plan/stray_scalars.h"
#include "runtime/plan/variant.h"
#include "runtime/plan/whole_tiles.h"

namespace tilebound::plan {
namespace {

/// Decides each side from the stated facts alone, which settles the edges that exist.
void decide_stated_bounds(ir::Program& program) {
  WholeTiles whole_tiles;
  prover::Context context;
  Symbolic symbolic(program, context);
  bool is_in_helper = false;
  ir::for_each_op(program.body, [&](ir::Op& op) {
    if (op.kind == ir::OpKind::BlockLoop) is_in_helper = op.as<ir::Grid>().is_helper;
    if (!ir::is_access(op.kind)) return;
    Site site(symbolic, op);
    for (ir::AccessAxis& axis : op.as<ir::Access>().axes) {
      site.decide(axis.bound, &axis);
      if (!is_in_helper) whole_tiles.consider(site, axis.bound);
    }
  });
  whole_tiles.yield_facts(program);
}

}  // namespace

Checked check_program(ir::Program lowered) {
  ir::verify(lowered);
  ir::Program program = normalize(std::move(lowered));
  decide_stated_bounds(program);
  Checked checked{.program = resolve_edges(check_stray_scalars(std::move(program)))};
  checked.launch_checks = prove_safety(checked.program);
  checked.program = stage_packed_points(std::move(checked.program));
  place_barriers(checked.program);
  return checked;
}

Plan make_plan(const Checked& checked, const Observed& observed, Reporting reporting) {
  Plan plan;
  plan.report.kernel = checked.program.name;
  plan.report.launch_checks = checked.launch_checks->descriptions();
  ir::Program decided = decide_variant(checked, observed, reporting, plan.report);
  decided.body.yields.clear();
  if (checked.is_confined) decided = confine(decided, observed.reach_fits_32_bits);
  outline(std::move(decided), plan);
  return plan;
}

}  // namespace tilebound::plan
