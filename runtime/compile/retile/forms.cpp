#include "runtime/compile/retile/forms.h"

#include <numeric>

#include "runtime/compile/bundle/bundle.h"
#include "runtime/compile/retile/estimate.h"

namespace tilebound::compile::retile {

Forms::Forms(const Specialisation& plain, ir::Program lowered)
    : plain_(plain), lowered_(std::move(lowered)) {}

Forms::Forms(const Specialisation& plain, const Specialisation::Origin& origin) : plain_(plain) {
  for (const bundle::Form& form : origin.stored->forms) {
    if (form.retiling == 0 || !form.repacks.empty()) continue;
    auto retiling = std::make_shared<const bundle::Retiling>(origin.kernel->read_retiling(form));
    ir::ScalarProgram savings(retiling->savings, retiling->savings.body.yields);
    held_.push_back(
        {{origin.kernel, origin.stored, &form}, std::move(retiling), std::move(savings)});
  }
}

const Specialisation& Forms::find_or_make(const void* maker, const Retiler::Picks& picks,
                                          const auto& make) const {
  const auto matches = [&](const Made& other) {
    return other.maker == maker && other.picks == picks;
  };
  return made_.find_or_add(mutex_, matches, [&] { return Made{maker, picks, make()}; }).form;
}

const Retiler& Forms::retiler_for(const tb_plugin& backend) const {
  const auto matches = [&](const ForBackend& other) { return other.backend == &backend; };
  const auto make = [&] { return ForBackend{&backend, Retiler(lowered_.value(), backend)}; };
  return retilers_.find_or_add(mutex_, matches, make).retiler;
}

const Specialisation* Forms::find(const Occasion& occasion) const {
  if (!lowered_) return find_held(occasion);
  const Retiler& retiler = retiler_for(occasion.backend);
  const Retiler::Picks picks = retiler.choose(occasion);
  if (picks == Retiler::Picks{}) return nullptr;
  return &find_or_make(&retiler, picks, [&] {
    auto retiling = std::make_shared<const bundle::Retiling>(
        bundle::Retiling{retiler.describe(picks), retiler.savings(picks)});
    return Specialisation(plain_, std::move(retiling), [&] { return retiler.rewrite(picks); });
  });
}

const Specialisation* Forms::find_held(const Occasion& occasion) const {
  const Held* best = occasion.when == When::Always && !held_.empty() ? held_.data() : nullptr;
  double most = 0;
  for (const Held& held : held_) {
    std::array<double, kMaxRetiledLoops> room;
    const std::span savings(room.data(), held.savings.output_count());
    run_estimate(held.savings, occasion, savings);
    const double total = std::reduce(savings.begin(), savings.end());
    if (total <= most || !std::ranges::all_of(savings, [](double saved) { return saved > 0; }))
      continue;
    best = &held;
    most = total;
  }
  if (best == nullptr) return nullptr;
  return &find_or_make(best, {},
                       [&] { return Specialisation(best->origin, Pins(), best->retiling); });
}

bool Forms::has_slow_tile(const tb_plugin& backend) const {
  return retiler_for(backend).has_slow_tile();
}

std::vector<std::string> Forms::describe_as_written(const tb_plugin& backend) const {
  if (!lowered_) return {"the tiles stay as written, because none that the bundle holds pays"};
  return retiler_for(backend).describe({});
}

}  // namespace tilebound::compile::retile
