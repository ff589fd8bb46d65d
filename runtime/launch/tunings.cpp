// On disk results are text: a line that names the format, then a line for each size class with its
// number, its hints, its picks and the model of device.
#include "runtime/launch/tunings.h"

#include <algorithm>
#include <sstream>

#include "runtime/compile/bundle/bundle.h"

namespace tilebound::launch {
namespace {

/// It rises when a line, or a size class, changes its meaning. Earlier formats are still read.
constexpr std::string_view kFormat = "tilebound tuning 2";
/// An entry was for one model, which its lines left out.
constexpr std::string_view kFirstFormat = "tilebound tuning 1";
static_assert(compile::kHintKinds.size() == 4, "a line of either format has four hints");

}  // namespace

Choice Choice::of(const Tuned& tuned) {
  Choice choice = {.hints = tuned.hints};
  std::ranges::copy(tuned.picks, choice.picks.begin());
  return choice;
}

TuningStore::TuningStore(const host::Cache& cache, const host::Backend& backend, std::string arch,
                         const host::SourceFile& source, const language::Kernel& kernel)
    : cache_(cache),
      backend_(backend),
      arch_(std::move(arch)),
      source_(source),
      kernel_(kernel),
      key_(host::digest_of({kFormat, backend.name(), arch_, source.text, kernel.name})) {
  for (const language::Parameter& parameter : kernel.parameters) {
    if (parameter.kind != language::Parameter::Kind::Const) continue;
    pick_counts_.push_back(std::max<size_t>(parameter.candidates.size(), 1));
  }
}

std::vector<Tuned> TuningStore::read(const host::Digest& key, std::string_view format) const {
  const std::optional<host::Code> stored = cache_.find_on_disk(key);
  if (!stored) return {};
  std::istringstream text(stored->artifact);
  if (std::string first; !std::getline(text, first) || first != format) return {};
  std::vector<Tuned> results;
  for (Tuned row; text >> row.size_class; results.push_back(std::exchange(row, {}))) {
    for (int32_t& hint : row.hints) text >> hint;
    for (const size_t count : pick_counts_) {
      if (!(text >> row.picks.emplace_back()) || row.picks.back() >= count) return results;
    }
    if (!std::getline(text, row.model)) break;
    row.model.erase(0, 1);
  }
  return results;
}

std::vector<Tuned> TuningStore::read() const { return read(key_, kFormat); }

// Of two processes that store at once, one's result is lost, and is tuned again some other time.
void TuningStore::add(const std::vector<Tuned>& results) const {
  std::vector<Tuned> all = read();
  const size_t known = all.size();
  for (const Tuned& result : results) {
    const auto is_same = [&](const Tuned& other) {
      return other.model == result.model && other.size_class == result.size_class;
    };
    if (std::ranges::none_of(all, is_same)) all.push_back(result);
  }
  if (all.size() == known) return;
  std::ranges::sort(all);
  std::string text(kFormat);
  for (const Tuned& row : all) {
    text += fmt::format("\n{}", row.size_class);
    for (const int32_t hint : row.hints) text += fmt::format(" {}", hint);
    for (const uint16_t pick : row.picks) text += fmt::format(" {}", pick);
    text += ' ' + row.model;
  }
  cache_.store_on_disk(key_, {text + '\n', ""});
}

std::vector<Tuned> TuningStore::read_first_format(const std::string& model) const {
  std::vector<Tuned> results = read(host::digest_of({kFirstFormat, backend_.fingerprint(), arch_,
                                                     model, source_.text, kernel_.name}),
                                    kFirstFormat);
  for (Tuned& result : results) result.model = model;
  return results;
}

TuningTable::TuningTable(const host::Device& device, const TuningStore& store)
    : device_(device), store_(store) {
  const std::vector<Tuned> earlier = store.read_first_format(device.description);
  if (!earlier.empty()) store.add(earlier);
  take(store.read(), false);
  take(earlier, false);
}

TuningTable::TuningTable(const host::Device& device, std::span<const Tuned> results)
    : device_(device) {
  take(results, false);
  take(results, true);
}

void TuningTable::take(std::span<const Tuned> results, bool of_any_model) const {
  for (const Tuned& result : results) {
    if (!of_any_model && result.model != device_.description) continue;
    if (find(result.size_class) == nullptr) rows_.add(Row{result.size_class, Choice::of(result)});
  }
}

void TuningTable::refresh() const {
  const std::lock_guard lock(mutex_);
  take(store_.value().read(), false);
}

void TuningTable::add(uint64_t size_class, const Choice& choice) const {
  const std::lock_guard lock(mutex_);
  if (find(size_class) != nullptr) return;
  rows_.add(Row{size_class, choice});
  const TuningStore& store = store_.value();
  std::vector<Tuned> results;
  rows_.for_each([&](const Row& row) {
    const auto picks = std::span(row.choice.picks).first(store.constant_count());
    results.push_back(
        {device_.description, row.size_class, {picks.begin(), picks.end()}, row.choice.hints});
  });
  store.add(results);
}

Tunings::Tunings(const host::Cache& cache, const host::SourceFile& source,
                 const language::Kernel& kernel, const compile::bundle::HeldKernel* held)
    : cache_(cache), source_(source), kernel_(kernel), held_(held) {
  for (const language::Parameter& parameter : kernel.parameters) {
    has_candidates_ |= parameter.candidates.size() > 1;
  }
}

const TuningTable& Tunings::add(const host::Device& device) const {
  const std::lock_guard lock(mutex_);
  if (const TuningTable* table = find(device)) return *table;
  if (held_ != nullptr) return tables_.add(device, held_->shelf_for(device)->tunings);
  const host::Backend& backend = device.backend;
  return tables_.add(device,
                     TuningStore(cache_, backend, backend.arch_for(&device), source_, kernel_));
}

}  // namespace tilebound::launch
