// Remembers sizes that the solver has accepted.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

namespace tilebound::plan {

/// A table of fixed size, in which a new key replaces an old one. Each slot is a sequence lock: its
/// first word is odd while it is written and rises each time, so a reader never waits and never
/// takes a mixture of two keys for a third.
class SizeMemo {
 public:
  explicit SizeMemo(size_t key_length) : width_(1 + key_length), words_(kSlots * width_) {}

  bool contains(std::span<const uint64_t> key) const {
    const std::atomic<uint64_t>* slot = &words_[start_of(key)];
    const uint64_t version = slot->load();
    if (version == 0 || version % 2 != 0) return false;
    for (size_t k = 0; k < key.size(); ++k) {
      if (slot[1 + k].load() != key[k]) return false;
    }
    return slot->load() == version;
  }

  void insert(std::span<const uint64_t> key) {
    std::atomic<uint64_t>* slot = &words_[start_of(key)];
    uint64_t version = slot->load();
    if (version % 2 != 0 || !slot->compare_exchange_strong(version, version + 1)) return;
    for (size_t k = 0; k < key.size(); ++k) slot[1 + k].store(key[k]);
    slot->store(version + 2);
  }

 private:
  static constexpr int kSlotBits = 8;
  static constexpr size_t kSlots = size_t{1} << kSlotBits;

  size_t start_of(std::span<const uint64_t> key) const {
    uint64_t hash = 0;
    for (const uint64_t word : key) hash = (hash ^ (hash >> 32) ^ word) * 0x9e3779b97f4a7c15;
    return (hash >> (64 - kSlotBits)) * width_;
  }

  size_t width_;
  std::vector<std::atomic<uint64_t>> words_;
};

}  // namespace tilebound::plan
