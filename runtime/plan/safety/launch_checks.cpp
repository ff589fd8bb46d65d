// A launch passes in three ways, each tried only if the one before it fails: one flat formula over
// the sizes; a memo of the sizes that passed before; the solver, with the sizes as numbers.

#include "runtime/plan/safety/launch_checks.h"

#include <algorithm>

#include "runtime/ir/scalar_program.h"
#include "runtime/plan/outline.h"
#include "runtime/plan/safety/obligation.h"
#include "runtime/prover/flat_formula.h"
#include "runtime/support/memo.h"

namespace tilebound::plan {
namespace {

using prover::FlatFormula;

constexpr size_t kMaxSizes = 1024;
constexpr int kMemoSlotBits = 8;

FlatFormula flatten(const Deferred& deferred, const std::vector<Obligation>& obligations) {
  std::vector<prover::Term> inputs;
  for (const Deferred::Size& size : deferred.sizes) inputs.push_back(size.variable);
  std::vector<prover::Formula> shortcuts;
  for (const Obligation& obligation : obligations) shortcuts.push_back(obligation.shortcut);
  return {inputs, shortcuts};
}

}  // namespace

class LaunchChecks::Checker {
 public:
  Checker(const ir::Program& program, Deferred left) : deferred(std::move(left)) {
    if (deferred.sizes.size() > kMaxSizes) {
      throw Error(ErrorCode::Limit, "the checks of a launch of `{}` read {} sizes; the limit is {}",
                  program.name, deferred.sizes.size(), kMaxSizes);
    }
    std::vector<ir::Value> values;
    std::vector<ir::Value> computed;
    const std::vector<ir::Value>& inputs = program.body.arguments;
    for (const auto& [variable, value, is_lowest_bit] : deferred.sizes) {
      const auto input = std::ranges::find(inputs, value);
      const bool is_input = input != inputs.end();
      const auto is_read_by = [&](const Obligation& o) {
        return std::ranges::count(o.sizes, variable) != 0;
      };
      if (std::ranges::any_of(deferred.derived, is_read_by)) key_sizes_.push_back(sources_.size());
      sources_.push_back({is_input ? static_cast<size_t>(input - inputs.begin()) : computed.size(),
                          is_input, program.type_of(value).dtype == ir::DType::U64,
                          is_lowest_bit ? 1 : ~ir::Bits{0}});
      if (!is_input) computed.push_back(value);
      values.push_back(value);
    }
    sizes_program = host_part(program, std::move(values));
    computed_ = ir::ScalarProgram(program, computed);
    stated_ = flatten(deferred, deferred.stated);
    shortcuts_ = flatten(deferred, deferred.derived);
    if (!deferred.derived.empty()) accepted_.emplace(kMemoSlotBits, key_sizes_.size());
    for (const auto* list : {&deferred.stated, &deferred.derived}) {
      for (const Obligation& obligation : *list) describe(obligation.description);
    }
  }

  void run(std::span<const ir::Bits> inputs) const {
    std::array<ir::Bits, kMaxSizes> words;
    if (computed_.output_count() > 0) computed_.run(inputs, words);
    FlatFormula::Registers sizes;
    for (size_t k = 0; k < sources_.size(); ++k) {
      const Source& source = sources_[k];
      const ir::Bits bits =
          (source.is_input ? inputs[source.place] : words[source.place]) & source.mask;
      sizes[k] = source.is_unsigned ? prover::Integer{bits} : static_cast<int64_t>(bits);
    }
    if (!stated_.holds(sizes)) solve(deferred.stated, sizes);
    if (shortcuts_.holds(sizes)) return;

    const std::span key(words.data(), key_sizes_.size());
    for (size_t k = 0; k < key.size(); ++k) key[k] = static_cast<uint64_t>(sizes[key_sizes_[k]]);
    if (accepted_->find(key)) return;
    solve(deferred.derived, sizes);
    accepted_->insert(key);
  }

  Deferred deferred;
  ir::Program sizes_program;
  std::vector<std::string> descriptions;

 private:
  struct Source {
    size_t place = 0;  ///< Among the launch inputs, or the outputs of `computed_`.
    bool is_input = false;
    bool is_unsigned = false;
    ir::Bits mask = 0;
  };

  void describe(const std::string& text) {
    if (!text.empty() && std::ranges::count(descriptions, text) == 0) descriptions.push_back(text);
  }

  void solve(const std::vector<Obligation>& obligations,
             const FlatFormula::Registers& values) const {
    prover::Assignment sizes;
    for (size_t k = 0; k < sources_.size(); ++k) {
      sizes.values.emplace_back(deferred.sizes[k].variable, values[k]);
    }
    for (const Obligation& obligation : obligations) {
      if (evaluate(obligation.shortcut, sizes) != true) enforce(obligation, sizes);
    }
  }

  std::vector<Source> sources_;
  std::vector<size_t> key_sizes_;
  ir::ScalarProgram computed_;
  FlatFormula stated_;
  FlatFormula shortcuts_;
  mutable std::optional<Memo> accepted_;
};

LaunchChecks::LaunchChecks(const ir::Program& program, Deferred deferred)
    : checker_(std::make_unique<Checker>(program, std::move(deferred))) {}
LaunchChecks::~LaunchChecks() = default;

void LaunchChecks::run(std::span<const ir::Bits> launch_inputs) const {
  checker_->run(launch_inputs);
}

const Deferred& LaunchChecks::deferred() const { return checker_->deferred; }
const ir::Program& LaunchChecks::sizes() const { return checker_->sizes_program; }

const std::vector<std::string>& LaunchChecks::descriptions() const {
  return checker_->descriptions;
}

const std::optional<std::vector<std::string>>& LaunchChecks::injectivity_proof(int tensor) const {
  static const std::optional<std::vector<std::string>> kNone;
  const auto& proofs = checker_->deferred.injectivity_proofs;
  return tensor < std::ssize(proofs) ? proofs[tensor] : kNone;
}

}  // namespace tilebound::plan
