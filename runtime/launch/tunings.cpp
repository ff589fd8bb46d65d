// On disk a table is text: a line that names the format, then a line for each size class with its
// number, its hints and its picks.
#include "runtime/launch/tunings.h"

#include <sstream>

namespace tilebound::launch {
namespace {

/// It rises when a line, or a size class, changes its meaning. Other versions are passed over.
constexpr std::string_view kFormat = "tilebound tuning 1";

}  // namespace

TuningTable::TuningTable(const host::Cache& cache, const host::Device& device,
                         const language::Module& module, const language::Kernel& kernel)
    : cache_(cache),
      device_(device),
      key_(host::digest_of({kFormat, device.backend.fingerprint(), device.backend.arch_for(&device),
                            device.description, module.source, kernel.name})) {
  for (const language::Parameter& parameter : kernel.parameters) {
    if (parameter.kind != language::Parameter::Kind::Const) continue;
    pick_counts_.push_back(std::max<size_t>(parameter.candidates.size(), 1));
  }
  read_disk();
}

void TuningTable::read_disk() const {
  const std::optional<host::Code> stored = cache_.find_on_disk(key_);
  if (!stored) return;
  std::istringstream text(stored->artifact);
  if (std::string format; !std::getline(text, format) || format != kFormat) return;
  for (Row row; text >> row.size_class;) {
    for (int32_t& hint : row.choice.hints) text >> hint;
    for (size_t k = 0; k < pick_counts_.size(); ++k) {
      if (!(text >> row.choice.picks[k]) || row.choice.picks[k] >= pick_counts_[k]) return;
    }
    if (text && find(row.size_class) == nullptr) rows_.add(row);
  }
}

void TuningTable::refresh() const {
  const std::lock_guard lock(mutex_);
  read_disk();
}

// Of two processes that store at once, one's row is lost, and is tuned again some other time.
void TuningTable::add(uint64_t size_class, const Choice& choice) const {
  const std::lock_guard lock(mutex_);
  if (find(size_class) != nullptr) return;
  rows_.add(Row{size_class, choice});
  read_disk();
  std::string text(kFormat);
  rows_.for_each([&](const Row& row) {
    text += fmt::format("\n{}", row.size_class);
    for (const int32_t hint : row.choice.hints) text += fmt::format(" {}", hint);
    for (size_t k = 0; k < pick_counts_.size(); ++k)
      text += fmt::format(" {}", row.choice.picks[k]);
  });
  cache_.store_on_disk(key_, {text + '\n', ""});
}

Tunings::Tunings(const host::Cache& cache, const language::Module& module,
                 const language::Kernel& kernel)
    : cache_(cache), module_(module), kernel_(kernel) {
  for (const language::Parameter& parameter : kernel.parameters) {
    has_candidates_ |= parameter.candidates.size() > 1;
  }
}

const TuningTable& Tunings::add(const host::Device& device) const {
  const std::lock_guard lock(mutex_);
  const TuningTable* table = find(device);
  return table != nullptr ? *table : tables_.add(cache_, device, module_, kernel_);
}

}  // namespace tilebound::launch
