// What the tuner has chosen for a kernel, by device and size class.
#pragma once

#include "runtime/compile/bundle/records.h"
#include "runtime/compile/limits.h"
#include "runtime/host/host.h"

namespace tilebound::compile::bundle {
class HeldKernel;
}

namespace tilebound::launch {

using compile::bundle::Tuned;

/// The default is how an untuned launch runs.
struct Choice {
  /// For each `Const` parameter in order, the place of its value in its `tune(...)`.
  std::array<uint16_t, compile::kMaxParameters> picks{};
  compile::Hints hints{};

  static Choice of(const Tuned& tuned);
  /// Only the first values are retiled. Were the others too, most would become the same kernel, and
  /// the tuner could never find that an author's own tile is the fastest.
  bool keeps_tiles() const { return picks != decltype(picks){}; }
  auto operator<=>(const Choice&) const = default;
};

/// One kernel's results for one target, on every model of device, as one entry of the disk cache.
/// Its key needs no device and no particular build, so `build` and later releases find it.
class TuningStore {
 public:
  TuningStore(const host::Cache& cache, const host::Backend& backend, std::string arch,
              const host::SourceFile& source, const language::Kernel& kernel);

  /// In order.
  std::vector<Tuned> read() const;
  /// Adds those whose model and size class it lacks.
  void add(const std::vector<Tuned>& results) const;
  /// What was stored for `model` in the first format, whose key has the plugin's build in it.
  std::vector<Tuned> read_first_format(const std::string& model) const;

  size_t constant_count() const { return pick_counts_.size(); }

 private:
  std::vector<Tuned> read(const host::Digest& key, std::string_view format) const;

  const host::Cache& cache_;
  const host::Backend& backend_;
  std::string arch_;
  const host::SourceFile& source_;
  const language::Kernel& kernel_;
  std::vector<size_t> pick_counts_;
  host::Digest key_;
};

/// One kernel's choices on one device. They are read once, so that no later launch has to look.
class TuningTable {
 public:
  TuningTable(const host::Device& device, const TuningStore& store);
  /// A bundle's. A model that was not tuned takes the results of another with its architecture.
  TuningTable(const host::Device& device, std::span<const Tuned> results);

  const host::Device& device() const { return device_; }
  /// A bundle's table takes no new choice, since it would need code that the bundle lacks.
  bool is_sealed() const { return !store_; }
  bool is_empty() const {
    return rows_.find([](const Row&) { return true; }) == nullptr;
  }
  const Choice* find(uint64_t size_class) const {
    const Row* row = rows_.find([&](const Row& other) { return other.size_class == size_class; });
    return row != nullptr ? &row->choice : nullptr;
  }

  /// Offers `accepts` each choice that may serve a launch of `size_class`, until it takes one.
  /// Where a class's choice is refused for some of its sizes, those make up a further class. Gives
  /// nothing if one was taken, and otherwise the class to which a new choice would belong.
  template <typename Accepts>
  std::optional<uint64_t> offer(uint64_t size_class, const Accepts& accepts) const {
    for (; const Choice* choice = find(size_class); ++size_class) {
      if (accepts(*choice)) return std::nullopt;
    }
    return size_class;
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

  void take(std::span<const Tuned> results, bool of_any_model) const;

  const host::Device& device_;
  mutable host::AppendList<Row> rows_;
  std::optional<TuningStore> store_;
  mutable std::mutex mutex_;
};

class Tunings {
 public:
  /// `held` is null unless the kernel is a bundle's.
  Tunings(const host::Cache& cache, const host::SourceFile& source, const language::Kernel& kernel,
          const compile::bundle::HeldKernel* held);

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
  const host::SourceFile& source_;
  const language::Kernel& kernel_;
  const compile::bundle::HeldKernel* held_;
  bool has_candidates_ = false;
  mutable host::AppendList<TuningTable> tables_;
  mutable std::mutex mutex_;
};

}  // namespace tilebound::launch
