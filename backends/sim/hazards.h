// Finds accesses by two threads of a hardware block that no barrier orders.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

namespace tilebound::sim {

enum class Use : uint8_t { Load, Store, Atomic };

/// The earlier access of a pair that may happen in either order.
struct Hazard {
  Use use;
  int thread;
  uint32_t line;
};

/// The accesses since the last barrier of the whole block. Two of them to one place conflict unless
/// both are loads or both atomics, one thread makes them, or one wave does on either side of its
/// own barrier. That does not depend on the order in which waves happen to run.
///
/// For each place and use it keeps the latest access, one by another thread of that wave since the
/// wave's barrier, and one by another wave. Whoever comes next conflicts with one of these three if
/// it conflicts with any.
class Hazards {
 public:
  Hazards(int wave_size, int waves) : wave_size_(wave_size), wave_barriers_(waves) {}

  void pass_block_barrier() { pages_.clear(); }
  void pass_wave_barrier(int wave) { ++wave_barriers_[wave]; }

  std::optional<Hazard> touch(uint64_t place, Use use, int thread, uint32_t line);

 private:
  static constexpr size_t kPageCells = 32;
  static constexpr int16_t kNobody = -1;

  struct Touches {
    int16_t latest = kNobody;
    int16_t same_wave = kNobody;
    int16_t other_wave = kNobody;
    uint32_t wave_barriers = 0;  ///< That the latest had passed.
    uint32_t line = 0;
  };
  using Cell = std::array<Touches, 3>;  ///< By `Use`.

  int unordered_with(const Touches& earlier, int thread) const;
  void record(Touches& touches, int thread, uint32_t line) const;

  int wave_size_;
  std::vector<uint32_t> wave_barriers_;
  std::unordered_map<uint64_t, std::array<Cell, kPageCells>> pages_;
};

}  // namespace tilebound::sim
