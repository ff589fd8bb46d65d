// What the tuner has chosen for a kernel, by device and size class.
#pragma once

#include "runtime/compile/hints.h"
#include "runtime/compile/limits.h"
#include "runtime/host/host.h"
#include "runtime/language/module.h"

namespace tilebound::launch {

/// The default is how an untuned launch runs.
struct Choice {
  /// For each `Const` parameter in order, the place of its value in its `tune(...)`.
  std::array<uint16_t, compile::kMaxParameters> picks{};
  compile::Hints hints{};

  auto operator<=>(const Choice&) const = default;
};

/// One kernel's choices on one device. They are read from disk once, as one entry of the cache, so
/// that no later launch has to look there.
class TuningTable {
 public:
  TuningTable(const host::Cache& cache, const host::Device& device, const language::Module& module,
              const language::Kernel& kernel);

  const host::Device& device() const { return device_; }
  bool is_empty() const {
    return rows_.find([](const Row&) { return true; }) == nullptr;
  }
  const Choice* find(uint64_t size_class) const {
    const Row* row = rows_.find([&](const Row& other) { return other.size_class == size_class; });
    return row != nullptr ? &row->choice : nullptr;
  }

  /// Takes in what other processes have stored since. A size class never changes its choice within
  /// a process, since a prepared launch relies on it.
  void refresh() const;
  void add(uint64_t size_class, const Choice& choice) const;

 private:
  struct Row {
    uint64_t size_class = 0;
    Choice choice;
  };

  void read_disk() const;

  const host::Cache& cache_;
  const host::Device& device_;
  mutable host::AppendList<Row> rows_;
  std::vector<size_t> pick_counts_;
  host::Digest key_;
  mutable std::mutex mutex_;
};

class Tunings {
 public:
  Tunings(const host::Cache& cache, const language::Module& module, const language::Kernel& kernel);

  /// Null where there is nothing to tune. After the first time, no lock.
  const TuningTable* on(const host::Device& device) const {
    if (device.is_diagnostic) return nullptr;
    if (!has_candidates_ && device.backend.plugin()->hint_count == 0) return nullptr;
    const TuningTable* table = find(device);
    return table != nullptr ? table : &add(device);
  }

 private:
  const TuningTable* find(const host::Device& device) const {
    return tables_.find([&](const TuningTable& table) { return &table.device() == &device; });
  }
  const TuningTable& add(const host::Device& device) const;

  const host::Cache& cache_;
  const language::Module& module_;
  const language::Kernel& kernel_;
  bool has_candidates_ = false;
  mutable host::AppendList<TuningTable> tables_;
  mutable std::mutex mutex_;
};

}  // namespace tilebound::launch
