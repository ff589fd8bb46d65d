// A launch picks its specialisation by dtypes, constants, the values of `const(e)`, the tuner's
// choice and which arguments are one view. An instance fixes the first three, and every combination
// of the rest is built. Each gets the variant with no facts, which is right for all its launches,
// and then those that dense launches would pick. So do the forms that it is retiled as, for large
// tensors and for those of the instance.
#include "runtime/launch/build/coverage.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/compile/retile/forms.h"
#include "runtime/language/lower.h"
#include "runtime/launch/build/dense.h"
#include "runtime/launch/checked_launch.h"
#include "runtime/plan/safety/launch_checks.h"
#include "runtime/plan/safety/obligation.h"

namespace tilebound::launch {
namespace {

using compile::Specialisation;
using compile::TensorKey;

constexpr int64_t kLargestSweptSize = 16384;
/// Two sizes that any rounding takes for the same.
constexpr std::array<int64_t, 2> kRaggedSizes = {127, 115};
constexpr size_t kMostPatterns = 64;

/// Which arguments are the very same view.
struct Pattern {
  /// By tensor: the first written tensor that is the same view, or else itself.
  std::vector<uint8_t> leaders;
  size_t next = 0;  ///< No tensor from here on has joined another yet.
  int joins = 0;

  std::vector<TensorKey> keys(const Binding& binding) const {
    std::vector<TensorKey> keys;
    for (size_t k = 0; k < leaders.size(); ++k) {
      const auto first = std::ranges::find(leaders, leaders[k]) - leaders.begin();
      keys.push_back({binding.keys[k].dtype, static_cast<uint8_t>(first)});
    }
    return keys;
  }
};

/// Those with the fewest joins first. It stops soon after `kMostPatterns`.
std::vector<Pattern> in_place_patterns(const Binding& binding) {
  const size_t count = binding.tensors.size();
  std::vector<Pattern> patterns(1);
  for (size_t k = 0; k < count; ++k) patterns[0].leaders.push_back(k);
  for (size_t done = 0; done < patterns.size() && patterns.size() <= kMostPatterns; ++done) {
    const Pattern base = patterns[done];
    for (size_t joiner = base.next; joiner < count; ++joiner) {
      if (std::ranges::count(base.leaders, joiner) > 1) continue;
      const View& view = binding.tensors[joiner].view;
      for (size_t leader = 0; leader < (view.is_written ? joiner : count); ++leader) {
        const View& other = binding.tensors[leader].view;
        if (!other.is_written || base.leaders[leader] != leader || other.rank != view.rank ||
            binding.keys[leader].dtype != binding.keys[joiner].dtype) {
          continue;
        }
        patterns.push_back({base.leaders, joiner + 1, base.joins + 1});
        patterns.back().leaders[joiner] = leader;
      }
    }
  }
  return patterns;
}

/// As a product in place does, for all but the smallest sizes.
bool races_for_some_sizes(const Specialisation& specialisation) {
  return std::ranges::count(specialisation.checked().launch_checks->deferred().derived,
                            ErrorCode::Race, &plan::Obligation::code) != 0;
}

plan::Observed facts_of(const Specialisation& form, const BoundSample& sample, bool with_sizes) {
  const std::span<const Binding::Tensor> tensors = sample.binding().tensors.items();
  compile::Facts facts(tensors.size());
  facts.set_reach_fits_32_bits();
  for (size_t k = 0; k < tensors.size(); ++k) {
    observe_layout(tensors[k].view, form.private_strides(k), k, facts);
  }
  std::vector<ir::Bits> values(form.sizes().output_count());
  form.sizes().run(sample.inputs(), values);
  for (size_t k = 0; with_sizes && k < form.checked().size_facts().size(); ++k) {
    if (values[k] != 0) facts.set_size_fact(k);
  }
  return facts.to_observed();
}

class Coverer {
 public:
  Coverer(const Kernel& kernel, std::span<const host::Target> targets, bool with_shares)
      : kernel_(kernel), targets_(targets), with_shares_(with_shares) {
    for (size_t target = 0; target < targets.size(); ++target) {
      const TuningStore store(kernel.host.cache(), *targets[target].backend, targets[target].arch,
                              *kernel.source, kernel.declared);
      choices_[{}].insert(target);
      for (const Tuned& tuned : coverage.tunings.emplace_back(store.read())) {
        choices_[Choice::of(tuned)].insert(target);
      }
    }
  }

  void add_instance(size_t number, Arguments given) {
    const std::vector<Sample> samples = samples_of(given);
    for (const auto& [choice, targets] : choices_) {
      const bool is_untuned = choice == Choice{};
      for (const Sample& sample : samples) {
        add_patterns({sample, choice, targets, false},
                     is_untuned ? std::optional(number) : std::nullopt);
        // All ranks must cut one grid, so a share takes the tuner's hints but not its constants.
        if (with_shares_)
          add_patterns({sample, {.hints = choice.hints}, targets, true}, std::nullopt);
      }
      if (!is_whole_launch(given)) continue;
      for (const size_t target : targets) {
        try {
          add_exactly(given, choice, target);
        } catch (const Error& error) {
          if (is_untuned || !is_refusal(error)) throw;
        }
      }
    }
  }

  Coverage coverage;

 private:
  struct Case {
    const Sample& sample;
    const Choice& choice;
    const std::set<size_t>& targets;
    bool is_confined;
  };

  const Specialisation& find(const Binding& binding, std::span<const TensorKey> tensors,
                             const Choice& choice = {}, bool is_confined = false) const {
    return kernel_.specialisations.find({.tensors = tensors,
                                         .constants = binding.constants.items(),
                                         .inputs = binding.inputs.items(),
                                         .hints = choice.hints,
                                         .is_confined = is_confined,
                                         .has_made_up_inputs = true});
  }

  /// Null where no launch could be safe, so that a node refuses it from the source.
  template <typename... Args>
  const Specialisation* find_unless_refused(const Args&... args) const {
    try {
      return &find(args...);
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      return nullptr;
    }
  }

  bool is_whole_launch(Arguments given) const {
    for (size_t k = 0; k < kernel_.parameters.size(); ++k) {
      const Parameter& parameter = kernel_.parameters[k];
      const tb_arg_kind kind = k < given.size() ? given[k].kind : TB_ARG_DEFAULT;
      if (parameter.declared.is_tensor() ? kind != TB_ARG_TENSOR
                                         : kind == TB_ARG_DEFAULT && !parameter.info.has_default) {
        return false;
      }
    }
    return true;
  }

  /// One for each value of `const(e)` to build. Where no size is given and `e` rounds its sizes, as
  /// `next_pow2` does, the powers of two and the sizes just below them stand for all. A size that
  /// is pinned exactly has too many values to guess.
  std::vector<Sample> samples_of(Arguments given) const {
    const Sample stand_in(kernel_, given, language::kStandInSize);
    const BoundSample bound(kernel_, stand_in);
    const compile::Pins& pins = find(bound.binding(), bound.binding().keys.items()).pins();
    if (pins.list().empty() || std::ranges::count(given, TB_ARG_TENSOR, &tb_arg::kind) != 0) {
      return {stand_in};
    }
    const auto specialisation_at = [&](int64_t size) {
      const BoundSample sized(kernel_, {kernel_, given, size});
      return find_unless_refused(sized.binding(), sized.binding().keys.items());
    };
    const Specialisation* ragged = specialisation_at(kRaggedSizes[0]);
    if (ragged == nullptr || ragged != specialisation_at(kRaggedSizes[1])) {
      for (const compile::Pins::Pin& pin : pins.list()) {
        kernel_.host.log().warn(
            fmt::format("`{}` is built only where {}: name an instance with shapes for other sizes",
                        kernel_.declared.name, pin.to_string()));
      }
      return {stand_in};
    }
    std::vector<Sample> samples;
    std::set<const Specialisation*> seen = {nullptr};
    for (int64_t power = kLargestSweptSize; power > 0; power /= 2) {
      for (const int64_t size : {power, std::max<int64_t>(power - 1, 1)}) {
        if (seen.insert(specialisation_at(size)).second) samples.emplace_back(kernel_, given, size);
      }
    }
    return samples;
  }

  void add_patterns(const Case& each, std::optional<size_t> instance) {
    const BoundSample bound(kernel_, each.sample, each.choice);
    std::vector<Pattern> patterns = in_place_patterns(bound.binding());
    if (patterns.size() > kMostPatterns) {
      patterns.resize(kMostPatterns);
      kernel_.host.log().warn(fmt::format(
          "`{}` can be launched in place in more than {} ways; the rest need a compiler",
          kernel_.declared.name, kMostPatterns - 1));
    }
    for (const Pattern& pattern : patterns) {
      const Specialisation* plain = find_unless_refused(
          bound.binding(), pattern.keys(bound.binding()), each.choice, each.is_confined);
      if (plain == nullptr) continue;
      const bool is_in_place = pattern.joins > 0;
      instance_ = is_in_place ? std::nullopt : instance;
      for (const size_t target : each.targets) add_general(*plain, *plain, target);
      if (pattern.joins > 1 || (is_in_place && races_for_some_sizes(*plain))) continue;
      const std::vector<DenseLaunch> launches =
          dense_launches(kernel_, *plain, each.sample, is_in_place);
      for (const size_t target : each.targets) {
        for (const DenseLaunch& launch : launches) add_dense(*plain, *plain, launch, target);
        if (each.choice.keeps_tiles()) continue;
        add_retiled(*plain, launches[0].sample, true, launches, target);
        add_retiled(*plain, each.sample, false, launches, target);
      }
    }
    instance_.reset();
  }

  /// Forms that only suit some grids better than a fast tile does would multiply a bundle's size.
  bool wants_other_tiles(const Specialisation& plain, size_t target) const {
    return plain.retiled_forms() != nullptr && kernel_.retiles != compile::retile::When::Never &&
           plain.retiled_forms()->has_slow_tile(targets_[target].backend->plugin().table());
  }

  /// The form that `sample` takes, if that is a retiled one.
  void add_retiled(const Specialisation& plain, const Sample& sample, bool is_typical,
                   std::span<const DenseLaunch> launches, size_t target) {
    if (!wants_other_tiles(plain, target)) return;
    const BoundSample bound(kernel_, sample);
    const Specialisation* retiled = nullptr;
    try {
      retiled =
          plain.retiled_forms()->find({bound.inputs(), targets_[target].backend->plugin().table(),
                                       kernel_.retiles, 0, is_typical});
      if (retiled == nullptr) return;
      retiled->raise_refusal();
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      return;
    }
    add_general(plain, *retiled, target);
    for (const DenseLaunch& launch : launches) add_dense(plain, *retiled, launch, target);
  }

  /// `tiled` is `plain`, or a retiled form of it.
  void add_dense(const Specialisation& plain, const Specialisation& tiled,
                 const DenseLaunch& launch, size_t target) {
    const BoundSample bound(kernel_, launch.sample);
    const Specialisation& form = tiled.with_paying_repacks(
        bound.inputs(), {targets_[target].backend->plugin()->product_row_alignment});
    if (&form != &tiled) {
      add_general(plain, form, target);
      add(plain, form, facts_of(form, bound, launch.has_whole_tiles), target);
    }
    // Small tensors are never repacked.
    if (!launch.is_only_for_repacking) {
      add(plain, tiled, facts_of(tiled, bound, launch.has_whole_tiles), target);
    }
  }

  void add_exactly(Arguments given, const Choice& choice, size_t target) {
    CheckOptions options = {.purpose = Purpose::Explain,
                            .backend = targets_[target].backend,
                            .choice = &choice,
                            .is_for_bundle = true,
                            .keeps_tiles = true};
    const CheckedLaunch written(kernel_, nullptr, given, options);
    const Binding& binding = written.binding();
    const Specialisation& plain = find(binding, binding.keys.items(), choice);
    options.keeps_tiles = !wants_other_tiles(plain, target);
    const CheckedLaunch checked(kernel_, nullptr, given, options);
    add_general(plain, plain, target);
    add_general(plain, checked.specialisation(), target);
    add(plain, checked.specialisation(), checked.variant().facts().to_observed(), target);
  }

  void add_general(const Specialisation& plain, const Specialisation& form, size_t target) {
    add(plain, form, {}, target);
  }

  void add(const Specialisation& plain, const Specialisation& form, plan::Observed facts,
           size_t target) {
    // A plan makes no use of facts about scratch.
    facts.tensors.resize(plain.key().tensors.size());
    const auto is_same = [&](const Need& other) {
      return other.form == &form && other.target == target && other.facts == facts;
    };
    if (std::ranges::any_of(coverage.needs, is_same)) return;
    // Code for other tiles does not serve small launches, so it cannot stand for an instance.
    coverage.needs.push_back({&plain, &form, std::move(facts), target,
                              form.retiling() == nullptr ? instance_ : std::nullopt});
  }

  const Kernel& kernel_;
  std::span<const host::Target> targets_;
  bool with_shares_;
  std::map<Choice, std::set<size_t>> choices_;  ///< With the targets that might make each.
  std::optional<size_t> instance_;
};

}  // namespace

Coverage cover(const Kernel& kernel, std::span<const Arguments> instances,
               std::span<const host::Target> targets, bool with_shares) {
  Coverer coverer(kernel, targets, with_shares);
  for (size_t k = 0; k < instances.size(); ++k) coverer.add_instance(k, instances[k]);
  return std::move(coverer.coverage);
}

}  // namespace tilebound::launch
