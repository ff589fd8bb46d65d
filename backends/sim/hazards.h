// Finds two accesses in one cluster of hardware blocks that nothing orders, by vector clocks. A
// finding does not depend on the order in which the waves happened to run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace tilebound::sim {

/// Bit `n` is thread `n` of a wave.
using Threads = uint64_t;

/// An *agent* makes accesses and stamps them with a time of its own that never falls. The agents
/// are the threads, then the products of each wave, whose time is their batch, then the copies of
/// each signal, whose time is its phase.
///
/// A clock is what somebody knows to be over: for each agent, the accesses stamped before a time.
class Clock {
 public:
  explicit Clock(int agents = 0) : agents_(agents), times_(2 * size_t(agents)) {}

  void reset();
  void join(const Clock& other);
  void learn(int agent, uint32_t time) { times_[agent] = std::max(times_[agent], time); }
  /// What is known so far comes before group products and boxes, as do the accesses before `time`
  /// by the agents `first + n`, for each bit `n` of `own`.
  void fence(int first, Threads own, uint32_t time);

  bool knows(int agent, uint32_t stamp) const { return times_[agent] > stamp; }
  bool knows_all_of(const Clock& other) const;
  bool has_fenced(int agent, uint32_t stamp) const { return times_[agents_ + agent] > stamp; }

 private:
  int agents_;
  std::vector<uint32_t> times_;  ///< The known ones, then the fenced ones.
};

enum class Use : uint8_t { Load, Store, Atomic };

/// Some bytes of a chunk, accessed in one way by the agents `first + n`, for each bit `n`.
struct Touch {
  /// The stamp of a copy until it ends, which no clock knows.
  static constexpr uint32_t kUnderWay = std::numeric_limits<uint32_t>::max();

  Threads agents = 1;
  int first = 0;
  uint32_t stamp = 0;
  uint32_t line = 0;
  uint16_t bytes = 0;
  Use use = Use::Load;
  /// Before a product reads what it wrote, or a box replaces what it read.
  bool needs_fence = true;
};

/// The accesses to 16 aligned bytes that a later one may conflict with. Two conflict where they
/// share a byte, unless both are loads or both atomics, or one is known to the other's maker.
///
/// A touch is forgotten once a later one stands for it: whoever knows that one knows both.
class ChunkHistory {
 public:
  void clear() { touches_.clear(); }

  /// Returns an earlier touch that conflicts, narrowed to one agent, or else keeps `touch` and
  /// returns one with no agents. `thread`, of the wave that `clock` belongs to, makes or starts it.
  Touch add(const Touch& touch, int thread, const Clock& clock);
  /// Whether a group product or a box that `clock`'s wave starts comes after every such `use`.
  bool is_fenced(Use use, const Clock& clock) const;
  /// Gives the copy that is under way its agent and its stamp.
  void end_copy(int agent, uint32_t stamp);

 private:
  std::vector<Touch> touches_;
};

template <typename Visit>
void for_each_thread(Threads threads, const Visit& visit) {
  for (; threads != 0; threads &= threads - 1) visit(__builtin_ctzll(threads));
}

}  // namespace tilebound::sim
