#include "runtime/plan/steady_edge.h"

#include <algorithm>

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using prover::Term;

/// Builds a polynomial in the program's scalars; of any other term, no value.
ir::Value build(Symbolic& symbolic, Term term, ir::Builder& builder,
                const std::function<ir::Value(ir::Value)>& mapped) {
  if (!interval_of(ir::DType::I64).contains(term.interval())) return {};
  if (const auto number = term.constant()) return builder.integer(static_cast<int64_t>(*number));
  const std::vector<Term> variables = variables_of(term);
  const auto line = variables.empty() ? std::nullopt : split_affine(term, variables.back());
  if (!line) return {};
  const ir::Value source = symbolic.describe(variables.back()).value;
  // A value that was translated inside a branch or an earlier loop may be out of scope here.
  const Structure& structure = symbolic.structure();
  const ir::Range* range = structure.range_of(source);
  if (range == nullptr && !structure.is_top_level(source)) return {};
  ir::Value variable = builder.cast(mapped(source), ir::DType::I64);
  if (range != nullptr && structure.integer_of(range->step) != 1) {
    variable = builder.binary(FloorDiv, builder.binary(Sub, variable, mapped(range->start)),
                              mapped(range->step));
  }
  const ir::Value coefficient = build(symbolic, line->coefficient, builder, mapped);
  const ir::Value rest = build(symbolic, line->rest, builder, mapped);
  return coefficient && rest ? builder.binary(Add, builder.binary(Mul, coefficient, variable), rest)
                             : ir::Value{};
}

}  // namespace

ir::Value steady_distance(Site& site, const ir::Bound& bound, Side side, ir::Builder& builder,
                          const std::function<ir::Value(ir::Value)>& mapped) {
  constexpr size_t kMostLimits = 8;
  Symbolic& symbolic = site.symbolic();
  const Term start = symbolic.integer(bound.start);
  // A view's limit is the tightest of its own and its parents'.
  std::vector<ir::Value> limits = {limit_of(bound, side)};
  for (size_t k = 0; k < std::min(limits.size(), kMostLimits); ++k) {
    const ir::Op* op = symbolic.structure().definition(limits[k]);
    if (op != nullptr && (op->kind == Min || op->kind == Max)) {
      limits.insert(limits.end(), op->operands.begin(), op->operands.end());
      continue;
    }
    const Term limit = symbolic.integer(limits[k]);
    const bool is_steadier = std::ranges::any_of(variables_of(start), [&](Term variable) {
      return symbolic.describe(variable).loop != nullptr && !mentions(limit - start, variable);
    });
    if (is_steadier && site.proves(equal(limit, symbolic.integer(limits[0])))) {
      return build(symbolic, limit - start, builder, mapped);
    }
  }
  return {};
}

}  // namespace tilebound::plan
