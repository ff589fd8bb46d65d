// Remembers the answers to recent questions, for any number of threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

namespace tilebound {

/// A table of fixed size from words to words, in which a new key replaces an old one. Each slot is
/// a sequence lock: its version is odd while it is written and rises each time, so a reader never
/// waits and never takes a mixture of two entries for a third.
class Memo {
 public:
  /// Every key has `key_length` words, and no answer more than `longest_answer`.
  Memo(int slot_bits, size_t key_length, size_t longest_answer = 0)
      : slot_bits_(slot_bits),
        width_(kHeader + key_length + longest_answer),
        words_(width_ << slot_bits) {}

  /// `answer` has room for the longest. What it holds means nothing unless this returns true.
  bool find(std::span<const uint64_t> key, uint64_t* answer = nullptr) const {
    const Word* slot = &words_[start_of(key)];
    const uint64_t version = slot[kVersion].load(kAcquire);
    if (version == 0 || version % 2 != 0) return false;
    const Word* next = slot + kHeader;
    for (const uint64_t word : key) {
      if ((next++)->load(kAcquire) != word) return false;
    }
    const uint64_t length = slot[kAnswerLength].load(kAcquire);
    for (size_t k = 0; k < length; ++k) answer[k] = next[k].load(kAcquire);
    return slot[kVersion].load(kAcquire) == version;
  }

  /// Does nothing if another thread is writing the same slot.
  void insert(std::span<const uint64_t> key, std::span<const uint64_t> answer = {}) {
    Word* slot = &words_[start_of(key)];
    uint64_t version = slot[kVersion].load(kAcquire);
    if (version % 2 != 0 || !slot[kVersion].compare_exchange_strong(version, version + 1)) return;
    slot[kAnswerLength].store(answer.size(), kRelease);
    Word* next = slot + kHeader;
    for (const uint64_t word : key) (next++)->store(word, kRelease);
    for (const uint64_t word : answer) (next++)->store(word, kRelease);
    slot[kVersion].store(version + 2, kRelease);
  }

 private:
  using Word = std::atomic<uint64_t>;
  static constexpr auto kAcquire = std::memory_order_acquire;
  static constexpr auto kRelease = std::memory_order_release;
  static constexpr size_t kVersion = 0;
  static constexpr size_t kAnswerLength = 1;
  static constexpr size_t kHeader = 2;

  size_t start_of(std::span<const uint64_t> key) const {
    uint64_t hash = 0;
    for (const uint64_t word : key) hash = hash * 33 + word;
    return (hash * 0x9e3779b97f4a7c15 >> (64 - slot_bits_)) * width_;
  }

  int slot_bits_;
  size_t width_;
  std::vector<Word> words_;
};

}  // namespace tilebound
