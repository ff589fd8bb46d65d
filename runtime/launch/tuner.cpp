// The search is a list of rounds. Each round tries some changes to the best choice so far: first
// every combination of the `tune(...)` values, or if those are many then one parameter at a time,
// twice over; then one hint at a time.
#include "runtime/launch/tuner.h"

#include <algorithm>

#include "runtime/launch/placement.h"

namespace tilebound::launch {
namespace {

constexpr size_t kMostCombinations = 64;
constexpr size_t kMostRefusals = 4096;
/// A choice must beat an earlier one by this factor, so that noise leaves the author's first
/// choice.
constexpr double kMargin = 0.98;
constexpr double kClose = 1.2;
constexpr double kHopeless = 1.5;

/// Returns false if it does not apply.
using Change = std::function<bool(Choice&)>;
using Round = std::vector<Change>;

bool prints(const ir::Program& program) {
  bool found = false;
  ir::for_each_op(program.body, [&](const ir::Op& op) { found |= op.kind == ir::OpKind::Print; });
  return found;
}

class Tuner {
 public:
  Tuner(const Kernel& kernel, const host::Device& device, host::Stream stream,
        const Binding& binding, Arguments arguments)
      : kernel_(kernel),
        device_(device),
        stream_(stream),
        binding_(binding),
        arguments_(arguments) {}

  /// Gives nothing if no other choice could be tried, or none could run.
  std::optional<Choice> search(const TimingOptions& options) {
    std::vector<Round> rounds = rounds_of_constants();
    for (Round& round : rounds_of_hints()) rounds.push_back(std::move(round));
    size_t total = 0;
    for (const Round& round : rounds) total += round.size();

    best_ = first_accepted();
    size_t done = 0;
    for (const Round& round : rounds) {
      const Choice start = best_;
      for (const Change& change : round) {
        if (Choice choice = start; change(choice)) {
          attempt(start, options.seconds);
          attempt(choice, options.seconds);
        }
        if (options.progress) options.progress(++done, total);
      }
    }
    return best_seconds_ < kNever ? std::optional(best_) : std::nullopt;
  }

  bool accepts(const Choice& choice) const { return program_for(choice) != nullptr; }

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  /// A search of one parameter at a time must start from values that go together.
  Choice first_accepted() const {
    Choice choice;
    for (size_t tries = 0; tries < kMostRefusals; ++tries) {
      if (accepts(choice)) return choice;
      const auto steps = [&](const Binding::OpenConstant& open) {
        uint16_t& pick = choice.picks[open.number];
        pick = (pick + 1) % open.parameter->tune_keys.size();
        return pick != 0;
      };
      if (std::ranges::none_of(binding_.open_constants.items(), steps)) break;
    }
    return {};
  }

  std::vector<Round> rounds_of_constants() const {
    std::vector<Round> singly;
    Round jointly = {[](Choice&) { return true; }};
    for (const Binding::OpenConstant& open : binding_.open_constants.items()) {
      Round& round = singly.emplace_back();
      for (size_t pick = 0; pick < open.parameter->tune_keys.size(); ++pick) {
        round.emplace_back([=](Choice& choice) { return choice.picks[open.number] = pick, true; });
      }
      if (jointly.size() > kMostCombinations) continue;
      for (const Change& earlier : std::exchange(jointly, {})) {
        for (const Change& last : round) {
          jointly.emplace_back([=](Choice& choice) { return earlier(choice) && last(choice); });
        }
      }
    }
    if (singly.empty()) return {};
    if (jointly.size() <= kMostCombinations) return {jointly};
    std::vector<Round> twice = singly;
    twice.insert(twice.end(), singly.begin(), singly.end());
    return twice;
  }

  std::vector<Round> rounds_of_hints() const {
    std::vector<Round> rounds;
    const host::Plugin& plugin = device_.backend.plugin();
    for (const tb_plugin_hint& hint : std::span(plugin->hints, plugin->hint_count)) {
      const auto* kind = std::ranges::find(compile::kHintKinds, std::string_view(hint.name),
                                           &compile::HintKind::name);
      if (kind == compile::kHintKinds.end()) continue;
      Round& round = rounds.emplace_back();
      for (const int32_t value : std::span(hint.values, hint.value_count)) {
        round.emplace_back([this, kind, value](Choice& choice) {
          const ir::Program* program = program_for(choice);
          choice.hints[kind - compile::kHintKinds.begin()] = value;
          return program != nullptr && compile::is_open(*program, *kind);
        });
      }
    }
    return rounds;
  }

  /// Null if the launch is refused with `choice`.
  const ir::Program* program_for(const Choice& choice) const {
    try {
      const CheckedLaunch checked(kernel_, &device_, arguments_, {.choice = &choice});
      return &checked.specialisation().checked().program;
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      return nullptr;
    }
  }

  void attempt(const Choice& choice, double seconds) {
    if (std::ranges::count(tried_, choice) > 0) return;
    tried_.push_back(choice);
    const ir::Program* program = program_for(choice);
    if (program == nullptr || prints(*program)) return;

    double taken = time(choice, seconds);
    // A GPU's clock drifts by more than the margin, so a winner meets the best once more.
    if (taken < kMargin * best_seconds_ && best_seconds_ < kClose * taken) {
      best_seconds_ = time(best_, seconds);
      taken = time(choice, seconds);
    }
    if (taken >= kMargin * best_seconds_) return;
    best_ = choice;
    best_seconds_ = taken;
  }

  /// Gives `kNever` if the launch is refused.
  double time(const Choice& choice, double seconds) {
    if (copies_) {
      copies_->restore();
    } else {
      copies_.emplace(binding_, arguments_, device_, stream_);
    }
    const TimingOptions options = {.seconds = seconds,
                                   .hopeless_seconds = kHopeless * best_seconds_};
    try {
      const CheckedLaunch trial(kernel_, &device_, copies_->arguments(), {.choice = &choice});
      return time_runs(trial, stream_, options).median_seconds;
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      return kNever;
    }
  }

  const Kernel& kernel_;
  const host::Device& device_;
  host::Stream stream_;
  const Binding& binding_;
  Arguments arguments_;
  std::optional<Copies> copies_;
  std::vector<Choice> tried_;
  Choice best_;
  double best_seconds_ = kNever;
};

}  // namespace

void tune(const Kernel& kernel, const host::Device* named, host::Stream stream, Arguments arguments,
          const TimingOptions& options) {
  Binding binding(kernel, arguments, Purpose::Run);
  const host::Device& device = *check_placement(kernel, named, binding, Purpose::Run);
  const TuningTable* table = kernel.tunings.on(device);
  if (table == nullptr || table->is_sealed()) return;
  Tuner tuner(kernel, device, stream, binding, arguments);
  const auto untuned_class = [&] {
    return table->offer(binding.size_class(kernel),
                        [&](const Choice& choice) { return tuner.accepts(choice); });
  };
  if (!untuned_class() || device.is_capturing(stream)) return;
  table->refresh();
  const std::optional<uint64_t> size_class = untuned_class();
  if (!size_class) return;

  // Timing nothing waits for the stream: an earlier launch's fault must not pass for a trial's.
  device.time(stream, [] {});
  device.raise_pending_fault();
  try {
    if (const std::optional<Choice> best = tuner.search(options)) table->add(*size_class, *best);
  } catch (const Error& error) {
    // The tensors may not hold their data yet, or there may be no room for copies.
    const auto* placed = dynamic_cast<const host::FileError*>(&error);
    const bool is_own_fault =
        error.code == ErrorCode::Fault && placed != nullptr && placed->file == kernel.source;
    if (!is_own_fault && error.code != ErrorCode::Limit) throw;
    kernel.host.log().warn(
        fmt::format("`{}` was not tuned: {}", kernel.declared.name, error.message));
  }
}

Prepared prepare(const Kernel& kernel, const host::Device* device, host::Stream stream,
                 Arguments arguments, const TimingOptions& options) {
  tune(kernel, device, stream, arguments, options);
  const CheckedLaunch checked(kernel, device, arguments);
  const Slots& slots = checked.slots();
  Prepared prepared = {
      .device = &checked.device(),
      .hints = checked.specialisation().hints(),
      .workspace_bytes = slots.scratch_bytes + checked.program().workspace_size(slots.values)};
  if (prepared.workspace_bytes > 0 && !checked.device().is_capturing(stream)) {
    const host::Temporary reserved(checked.device(), stream, prepared.workspace_bytes);
  }
  for (const language::Parameter& parameter : kernel.declared.parameters) {
    if (parameter.kind != language::Parameter::Kind::Const) continue;
    const compile::ConstantKey key = checked.binding().constants[prepared.constants.size()];
    prepared.constants.emplace_back(parameter.name, compile::constant_of(key, parameter));
  }
  return prepared;
}

}  // namespace tilebound::launch
