// Hands out the shared memory through which lanes cross between threads, and places its barriers.
#pragma once

#include "backends/gpu/thread_builder.h"

namespace tilebound::gpu {

/// Bytes this far apart lie in one bank.
inline constexpr int kBankPeriod = 128;
inline constexpr int kBankBytes = 4;

/// Every use has the same three steps: `reserve` and write, `barrier`, read. So the only bytes that
/// a slow thread may still be reading are those of the last use, and the next one needs a barrier
/// before its writes only if it cannot keep clear of them.
class SharedMemory {
 public:
  SharedMemory(ThreadBuilder& builder, int threads, int wave_size)
      : builder_(builder), threads_(threads), wave_size_(wave_size) {}

  /// Gives the offset of bytes that are kept for the whole block. It comes before any `reserve`.
  int64_t set_aside(int64_t bytes);
  /// Gives the offset of `bytes` bytes, a multiple of 16, that may be written now.
  int64_t reserve(int64_t bytes);
  /// The bytes within which `part_that_fits` stays. Without them it never takes a part.
  void set_limit(int64_t bytes) { limit_ = bytes; }
  /// How many of `lanes`, each of so many bytes, one use takes: all if they fit, or else a power of
  /// two that divides them, and is no less than `least`.
  int64_t part_that_fits(int64_t lanes, int64_t bytes, int64_t least) const;
  void barrier();
  /// The hardware block has further threads, which take no part in these barriers.
  void exclude_other_roles() { has_other_roles_ = true; }
  /// The barrier between the writes and the reads of the last reservation.
  void publish();

  /// Like the builder's, for control flow that is the same in the whole block.
  void branch(Register condition, const ThreadBuilder::Body& body,
              const ThreadBuilder::Body& otherwise);
  void loop(const ThreadBuilder::Body& body);

  /// The bytes that one block needs, and the place that needs the most.
  int64_t size() const { return size_; }
  Location largest_use() const { return largest_use_; }
  size_t use_count() const { return use_count_; }

 private:
  struct Bytes {
    int64_t begin = INT64_MAX;
    int64_t end = 0;

    bool meets(const Bytes& other) const { return begin < other.end && other.begin < end; }
    void include(const Bytes& other);
  };
  struct State {
    Bytes being_read;
    /// So many of the open loops, from the outermost, have passed a barrier in this trip.
    size_t loops_past_barrier = 0;

    void merge(const State& other);
  };

  ThreadBuilder& builder_;
  int threads_;
  int wave_size_;
  bool has_other_roles_ = false;
  State state_;
  Bytes reserved_;
  /// For each open loop, what a trip may write before its first barrier.
  std::vector<Bytes> written_early_;
  int64_t limit_ = INT64_MAX;
  int64_t set_aside_ = 0;
  int64_t size_ = 0;
  Location largest_use_;
  size_t use_count_ = 0;
};

}  // namespace tilebound::gpu
