#include "runtime/plan/whole_tiles.h"

#include <algorithm>

#include "runtime/plan/plan.h"

namespace tilebound::plan {

void WholeTiles::consider(Site& site, const ir::Bound& bound) {
  if (bound.high == ir::Check::Proven || facts_.size() == kMaxSizeFacts) return;
  if (all_.exists() && site.proves(site.goal(bound, Side::High), all_)) return;
  for (const SizeFact& fact : find_size_facts(site, bound, Side::High)) {
    if (std::ranges::count(facts_, fact) != 0 || facts_.size() == kMaxSizeFacts) continue;
    facts_.push_back(fact);
    texts_.push_back(text_of(site.symbolic().structure(), fact));
    const prover::Formula formula = formula_of(site.symbolic(), fact);
    all_ = all_.exists() ? all_ && formula : formula;
  }
}

void WholeTiles::yield_facts(ir::Program& program) const {
  using enum ir::OpKind;
  const auto append = [&](ir::OpKind kind, ir::DType dtype, std::vector<ir::Value> operands,
                          ir::Attribute attribute = {}) {
    const ir::Value value = program.add_value({dtype});
    program.body.ops.push_back({kind, std::move(operands), {value}, std::move(attribute)});
    return value;
  };
  const auto integer = [&](int64_t value) {
    return append(Constant, ir::DType::I64, {}, ir::Literal{static_cast<ir::Bits>(value)});
  };
  for (size_t k = 0; k < facts_.size(); ++k) {
    const SizeFact& fact = facts_[k];
    ir::Value holds;
    if (fact.kind == SizeFact::Kind::AtLeast) {
      holds = append(LessEqual, ir::DType::Bool,
                     {fact.other ? fact.other : integer(fact.number), fact.size});
    } else {
      const ir::Value excess =
          fact.other ? append(Sub, ir::DType::I64, {fact.size, fact.other}) : fact.size;
      holds = append(Equal, ir::DType::Bool,
                     {append(Mod, ir::DType::I64, {excess, integer(fact.number)}), integer(0)});
    }
    program.names[holds.id] = texts_[k];
    program.body.yields.push_back(holds);
  }
}

}  // namespace tilebound::plan
