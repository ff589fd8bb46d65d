#include "runtime/compile/retile/overhang.h"

#include <algorithm>

#include "runtime/plan/bounds.h"
#include "runtime/prover/prover.h"

namespace tilebound::compile::retile {
namespace {

using enum ir::OpKind;
using Slices = std::set<LaneFlow::Slice>;

/// What a tile holds in the overhang.
enum class Filling : uint8_t { Unknown, Zero, Absent };

/// `@` leaves out a lane that is absent in either operand. A 0 needs another, since the other
/// operand might hold a NaN. The slices of `ending` are absent in the overhang.
bool adds_nothing(const LaneFlow& flow, const Slices& ending) {
  std::map<ir::Value, Filling> fillings;
  for (const LaneFlow::Slice& slice : ending) fillings[slice.op->result()] = Filling::Absent;
  for (const ir::Op& op : flow.loop().regions[0].ops) {
    if (op.kind == Pad) {
      const ir::Op* filler = flow.structure().definition(op.operands[1]);
      const bool is_zero =
          filler != nullptr && filler->kind == Constant && filler->as<ir::Literal>().bits == 0;
      if (is_zero && fillings[op.operands[0]] != Filling::Unknown)
        fillings[op.result()] = Filling::Zero;
    } else if (op.kind == Cast || ir::moves_lanes(op.kind)) {
      fillings[op.result()] = fillings[op.operands[0]];
    } else if (ir::is_elementwise(op.kind)) {
      for (const ir::Value operand : op.operands) {
        if (fillings[operand] == Filling::Absent) fillings[op.result()] = Filling::Absent;
      }
    }
  }
  return std::ranges::all_of(flow.summed(), [&](const ir::Op* dot) {
    const auto [least, most] = std::minmax(fillings[dot->operands[0]], fillings[dot->operands[1]]);
    return most == Filling::Absent || least == Filling::Zero;
  });
}

/// Those that decide what the overhang does: a grid's writes, or the loads of a `For`.
Slices deciding_slices(const LaneFlow& flow) {
  Slices slices;
  for (const LaneFlow::Slice& slice : flow.slices()) {
    if (slice.bound().step > 0 && (flow.loop().kind == For || slice.op->kind != Load))
      slices.insert(slice);
  }
  return slices;
}

/// A side that is proven makes no edge. With an overhang it makes one, which a tile keeps when it
/// leaves its branch or loop, even where that did not run and its facts are false.
void refuse_new_edges(const LaneFlow& flow, plan::Symbolic& symbolic) {
  const plan::Facts of_block = symbolic.facts_at(flow.loop().regions[0].ops.front());
  for (const LaneFlow::Slice& slice : flow.slices()) {
    if (slice.op->kind == Store || flow.structure().scope_of(*slice.op).owner == &flow.loop())
      continue;
    plan::Site site(symbolic, *slice.op);
    const ir::Bound& bound = slice.bound();
    const prover::Formula inside =
        site.goal(bound, bound.step > 0 ? plan::Side::High : plan::Side::Low);
    if (site.proves(inside) && !prover::prove(of_block.formulas, inside).is_proved()) {
      throw Error(ErrorCode::Contract, "the tile of line {} would gain an edge",
                  slice.op->location.line);
    }
  }
}

}  // namespace

bool can_cut_overhang(const LaneFlow& flow) { return adds_nothing(flow, deciding_slices(flow)); }

Slices slices_to_cut(const LaneFlow& flow) {
  prover::Context context;
  plan::Symbolic symbolic(flow.structure().program(), context);
  const bool is_grid = flow.loop().kind == BlockLoop;
  if (is_grid) refuse_new_edges(flow, symbolic);

  const prover::Term left =
      symbolic.integer(flow.range().stop) - symbolic.integer(flow.coordinate());
  Slices ending;
  Slices open;
  for (const LaneFlow::Slice& slice : deciding_slices(flow)) {
    const ir::Bound& bound = slice.bound();
    const prover::Term at_stop =
        symbolic.integer(bound.start) + left * (flow.drift(bound.start) / flow.step());
    const bool ends =
        plan::Site(symbolic, *slice.op).proves(symbolic.integer(bound.upper) <= at_stop);
    (ends ? ending : open).insert(slice);
  }
  return !is_grid && adds_nothing(flow, ending) ? Slices{} : open;
}

}  // namespace tilebound::compile::retile
