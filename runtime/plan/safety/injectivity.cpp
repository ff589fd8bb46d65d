// No two positions share an element if, in some order of the axes, each stride exceeds the reach of
// those before it.

#include "runtime/plan/safety/injectivity.h"

#include <algorithm>
#include <set>

#include "runtime/prover/prover.h"

namespace tilebound::plan {
namespace {

using prover::Term;

struct Axis {
  Term length;
  Term stride;
};

class OrderSearch {
 public:
  explicit OrderSearch(const Facts& facts) : facts_(facts) {}

  /// Tries the last axes first, as rows are usually the innermost.
  bool extend(const std::vector<Axis>& axes, Term reach) {
    for (size_t k = axes.size(); k-- > 0 && proofs_left_-- > 0;) {
      const auto [length, stride] = axes[k];
      const prover::Outcome outcome =
          prove(facts_.formulas, length <= 1 || stride > reach, {.fewest_facts = true});
      std::vector<Axis> rest = axes;
      rest.erase(rest.begin() + static_cast<ptrdiff_t>(k));
      if (outcome.is_proved() && extend(rest, reach + (length - 1) * stride)) {
        used.insert(outcome.facts_used.begin(), outcome.facts_used.end());
        return true;
      }
    }
    return axes.empty();
  }

  std::set<size_t> used;

 private:
  const Facts& facts_;
  int proofs_left_ = 100;
};

}  // namespace

std::optional<std::vector<std::string>> prove_injective(Symbolic& symbolic,
                                                        const ir::Tensor& tensor) {
  Facts facts = symbolic.launch_facts();
  std::vector<Axis> axes;
  for (int k = 0; k < tensor.rank(); ++k) {
    const Axis axis{symbolic.integer(tensor.lengths[k]), symbolic.integer(tensor.strides[k])};
    const auto is_about_stride = [&](prover::Formula fact) { return mentions(fact, axis.stride); };
    if (std::ranges::none_of(facts.formulas, is_about_stride)) return std::nullopt;
    axes.push_back(axis);
    facts.add(axis.length >= 1);  // An empty tensor has nothing to share.
  }
  OrderSearch search(facts);
  if (!search.extend(axes, symbolic.context().constant(0))) return std::nullopt;
  std::vector<std::string> texts;
  for (const size_t place : search.used) {
    const std::string_view text = facts.texts[place];
    if (!text.empty() && std::ranges::count(texts, text) == 0) texts.emplace_back(text);
  }
  return texts;
}

}  // namespace tilebound::plan
