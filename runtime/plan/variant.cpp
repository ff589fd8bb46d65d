#include "runtime/plan/variant.h"

#include <algorithm>
#include <deque>

#include "runtime/plan/addressing.h"
#include "runtime/plan/fixes.h"
#include "runtime/plan/masks.h"
#include "runtime/plan/rewriter.h"
#include "runtime/plan/safety/launch_checks.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;
using prover::Term;

/// The scalars that `condition` is the conjunction of.
std::vector<const ir::Op*> conjuncts_of(const Structure& structure, ir::Value condition) {
  std::vector<const ir::Op*> parts;
  std::vector<ir::Value> pending = {condition};
  constexpr size_t kMostParts = 256;
  for (size_t visited = 0; !pending.empty() && visited < kMostParts; ++visited) {
    const ir::Op* op = structure.definition(pending.back());
    pending.pop_back();
    if (op != nullptr && op->kind == And) {
      pending.insert(pending.end(), op->operands.rbegin(), op->operands.rend());
    } else if (op != nullptr) {
      parts.push_back(op);
    }
  }
  return parts;
}

std::optional<AxisReport::Tiling> tiling_of(Symbolic& symbolic, ir::Value start) {
  if (!symbolic.program().type_of(start).is_scalar()) return std::nullopt;
  const Term position = symbolic.integer(start);
  const prover::Interval words = interval_of(ir::DType::I64);
  const std::vector<Term> variables = variables_of(position);
  prover::Affine line{symbolic.context().constant(0), position};
  if (variables.size() == 1 && symbolic.describe(variables[0]).kind == Variable::Kind::Trip) {
    line = split_affine(position, variables[0]).value_or(line);
  }
  const auto origin = line.rest.constant();
  const auto pitch = line.coefficient.constant();
  if (!origin || !pitch || !words.contains(*origin) || !words.contains(*pitch)) return std::nullopt;
  return AxisReport::Tiling{static_cast<int64_t>(*origin), static_cast<int64_t>(*pitch)};
}

class VariantDecider : public Rewriter {
 public:
  VariantDecider(const Checked& checked, const Observed& observed, Reporting reporting,
                 plan::Report& report)
      : Rewriter(checked.program),
        checked_(checked),
        observed_(observed),
        reporting_(reporting),
        report_(report),
        symbolic_(checked.program, context_) {
    for (size_t k = 0; k < std::min(observed.tensors.size(), source().tensors.size()); ++k) {
      observe_layout(source().tensors[k], observed.tensors[k]);
    }
    for (size_t k = 0; k < checked.size_facts().size(); ++k) {
      const ir::Value fact = checked.size_facts()[k];
      if ((observed.size_facts >> k & 1U) != 0)
        observe(symbolic_.truth(fact), source().names[fact.id]);
    }
    report.observed.assign(observed_texts_.begin(), observed_texts_.end());
    if (observed.reach_fits_32_bits) report.observed.emplace_back(kReachFact);
  }

 private:
  static constexpr const char* kReachFact = "every offset fits 32 bits";

  void observe(prover::Formula fact, std::string text) {
    symbolic_.assume(fact, observed_texts_.emplace_back(std::move(text)));
  }

  void observe_layout(const ir::Tensor& tensor, const Observed::Layout& layout) {
    if (!tensor.is_parameter()) return;
    const int bits = ir::bits_of(tensor.dtype);
    const auto observe_multiple = [&](ir::Value size, const char* part, int axis, int bytes) {
      const int elements = 8 * bytes / bits;
      observe(equal(floor_mod(symbolic_.integer(size), elements), 0),
              fmt::format("{}.{}[{}] % {} == 0", tensor.name, part, axis, elements));
    };
    const int bytes = layout.row_alignment;
    const bool is_aligned = 8 * bytes > bits;  // Every tensor is aligned to its elements.
    if (is_aligned) {
      const int units = ir::is_packed(tensor.dtype) ? 2 * bytes : bytes;
      observe(equal(floor_mod(symbolic_.integer(tensor.address), units), 0),
              fmt::format("aligned({}, {})", tensor.name, bytes));
    }
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (axis != layout.unit_axis) {
        if (is_aligned) observe_multiple(tensor.strides[axis], "strides", axis, bytes);
        continue;
      }
      observe(equal(symbolic_.integer(tensor.strides[axis]), 1),
              fmt::format("{}.strides[{}] == 1", tensor.name, axis));
      unit_strides_.push_back(tensor.strides[axis]);
      if (layout.has_whole_vectors) observe_multiple(tensor.lengths[axis], "shape", axis, 16);
    }
  }

  /// Gives inputs that the facts make equal one value, or a constant: accesses then share masks.
  void enter(const ir::Op* owner) override {
    if (owner != nullptr) return;
    for (const ir::Value stride : unit_strides_) bind(stride, builder().integer(1));
    const Structure& structure = symbolic_.structure();
    const auto known = [&](ir::Value value) {
      if (source().type_of(value) != ir::Type{}) return ir::Value{};
      if (const auto number = structure.integer_of(value)) return builder().integer(*number);
      return structure.definition(value) == nullptr ? mapped(value) : ir::Value{};
    };
    for (const ir::Op& op : source().body.ops) {
      if (op.kind != Require) continue;
      for (const ir::Op* part : conjuncts_of(structure, op.operands[0])) {
        if (part->kind != Equal) continue;
        auto [kept, dropped] = std::pair<ir::Value, ir::Value>(
            std::minmax({known(part->operands[0]), known(part->operands[1])}));
        if (!kept) continue;
        if (builder().constant_of(dropped)) std::swap(kept, dropped);
        for (const ir::Value input : source().body.arguments) {
          if (mapped(input) == dropped) bind(input, kept);
        }
      }
    }
  }

  void rewrite(const ir::Op& op) override {
    if (op.kind == Content) {
      const auto& fact = op.as<ir::ContentFact>();
      (fact.is_assumed ? report_.assumed : report_.device_checks).push_back(fact.text);
    } else if (ir::is_access(op.kind)) {
      rewrite_access(op);
    } else if (op.kind == Pad) {
      rewrite_pad(op);
    } else if (op.kind != Require) {
      if (op.kind == BlockLoop) is_in_helper_ = op.as<ir::Grid>().is_helper;
      if (op.kind == Check) note_device_check(op.as<ir::Message>().text);
      copy(op);
    }
  }

  void note_device_check(const std::string& text) {
    if (!is_in_helper_ && std::ranges::count(report_.device_checks, text) == 0)
      report_.device_checks.push_back(text);
  }

  /// Decides `bound`, one of the site's, and narrows `mask` by what is left to test.
  /// `translated` is the same bound in the new program.
  void decide(Site& site, ir::Bound bound, ir::Bound& translated, ir::Mask& mask,
              const ir::AccessAxis* axis = nullptr) {
    site.decide(bound, axis);
    translated.low = bound.low;
    translated.high = bound.high;
    for (const Side side : {Side::Low, Side::High}) {
      if (!limit_of(bound, side)) continue;
      const ir::Check check = observed_.distrust_proofs
                                  ? check_without_proof(source(), bound, site.shape())
                                  : check_of(bound, side);
      int64_t multiple = 1;
      if (check == ir::Check::Lane && (bound.step == 1 || bound.step == -1)) {
        multiple = static_cast<int64_t>(
            prover::gcd(site.divisor_of_distance(bound, side), site.shape()[bound.lane_axis]));
      }
      add_test(builder(), mask, site.shape(), translated, side, check, multiple);
    }
  }

  void rewrite_pad(const ir::Op& op) {
    Site site(symbolic_, op);
    ir::Op translated = translate(op);
    auto& padding = translated.as<ir::Padding>();
    for (size_t k = 0; k < padding.edges.size(); ++k)
      decide(site, op.as<ir::Padding>().edges[k], padding.edges[k], padding.mask);
    if (padding.mask.is_whole()) return bind(op.result(), translated.operands[0]);
    add(op, std::move(translated));
  }

  void rewrite_access(const ir::Op& op) {
    Site site(symbolic_, op);
    ir::Access original = op.as<ir::Access>();
    ir::Op translated = translate(op);
    auto& access = translated.as<ir::Access>();
    for (size_t k = 0; k < access.inherited.size(); ++k)
      decide(site, original.inherited[k], access.inherited[k], access.mask);
    const ir::Mask wanted = access.mask;
    for (size_t k = 0; k < access.axes.size(); ++k) {
      const ir::Bound& bound = access.axes[k].bound;
      decide(site, original.axes[k].bound, access.axes[k].bound, access.mask, &original.axes[k]);
      if (!access.axes[k].faults ||
          (bound.low == ir::Check::Proven && bound.high == ir::Check::Proven))
        continue;
      const std::string text = fmt::format("a loaded index falls outside axis {} of `{}`", k,
                                           source().tensors[access.tensor].name);
      note_device_check(fmt::format("each loaded index lies inside axis {} of `{}`", k,
                                    source().tensors[access.tensor].name));
      report_stray_index(builder(), bound, wanted, access.shape, varying_axes(original, k), text);
    }
    decide_addressing(site, original, observed_.reach_fits_32_bits);
    access.index_bits = original.index_bits;
    access.vector_axis = original.vector_axis;
    access.align = original.align;
    access.vector = original.vector;
    if (!is_in_helper_ && reporting_ == Reporting::Whole) {
      report_.accesses.push_back(describe(site, access));
    }
    add(op, std::move(translated));
  }

  /// The tile's axes along which the index of axis `k`, or whether it is wanted, may vary.
  unsigned varying_axes(const ir::Access& access, size_t k) const {
    unsigned axes = 0;
    std::vector<ir::Bound> bounds = access.inherited;
    bounds.push_back(access.axes[k].bound);
    bounds.push_back({.start = access.mask.lanes});
    for (const ir::Bound& bound : bounds) {
      for (int axis = 0; axis < std::ssize(access.shape); ++axis) {
        if (bound.lane_axis == axis || symbolic_.structure().varies_along(bound.start, axis))
          axes |= 1U << axis;
      }
    }
    return axes;
  }

  AccessReport describe(Site& site, const ir::Access& decided) {
    const ir::Op& op = site.op();
    AccessReport entry{.tensor = source().tensors[decided.tensor].name,
                       .dtype = source().tensors[decided.tensor].dtype,
                       .kind = op.kind,
                       .location = op.location,
                       .shape = decided.shape,
                       .is_reshaped = static_cast<bool>(decided.offset),
                       .placement = decided.placement,
                       .index_bits = decided.index_bits,
                       .vector = decided.vector,
                       .align = decided.align,
                       .facts_used = site.facts_used()};
    const auto& injective = checked_.launch_checks->injectivity_proof(decided.tensor);
    for (const std::string& fact :
         op.kind != Load && injective ? *injective : std::vector<std::string>{}) {
      if (std::ranges::count(entry.facts_used, fact) == 0) entry.facts_used.push_back(fact);
    }
    for (size_t k = 0; k < decided.axes.size(); ++k) {
      ir::Bound bound = op.as<ir::Access>().axes[k].bound;
      bound.low = decided.axes[k].bound.low;
      bound.high = decided.axes[k].bound.high;
      const bool has_lanes = bound.lane_axis != ir::kNoAxis;
      if (has_lanes && bound.lane_axis == decided.vector_axis)
        entry.vector_axis = static_cast<int>(k);
      const int64_t lone_extent = source().type_of(bound.start).is_scalar() ? 1 : 0;
      entry.axes.push_back({.low = bound.low,
                            .high = bound.high,
                            .low_fix = suggest_fix(site, bound, Side::Low),
                            .high_fix = suggest_fix(site, bound, Side::High),
                            .position = symbolic_.structure().spell(bound.start),
                            .extent = has_lanes ? decided.shape[bound.lane_axis] : lone_extent,
                            .step = bound.step,
                            .lane_axis = bound.lane_axis,
                            .tiling = tiling_of(symbolic_, bound.start)});
    }
    return entry;
  }

  const Checked& checked_;
  const Observed& observed_;
  Reporting reporting_;
  plan::Report& report_;
  prover::Context context_;
  Symbolic symbolic_;
  std::deque<std::string> observed_texts_;  ///< Facts point into these, so they must not move.
  std::vector<ir::Value> unit_strides_;
  bool is_in_helper_ = false;
};

}  // namespace

ir::Program decide_variant(const Checked& checked, const Observed& observed, Reporting reporting,
                           plan::Report& report) {
  return VariantDecider(checked, observed, reporting, report).run();
}

}  // namespace tilebound::plan
