// Who has touched each byte during one block loop.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>

namespace tilebound::debug {

enum class Use : uint8_t { Load, Store, Atomic };

/// An earlier touch that nothing orders before the present one.
struct Conflict {
  enum class Between : uint8_t {
    Blocks,
    Lanes,       ///< Of one store.
    Statements,  ///< Of one block, with no barrier between.
  };

  Between between;
  Use use;
  uint64_t block;
  uint32_t line;
};

/// Two touches of a byte conflict unless both are loads or both atomics, or one block makes them on
/// either side of a barrier.
///
/// Blocks run one after another, so one touch for each use is enough to keep. One by an earlier
/// block conflicts with all that a later touch of that use would, and stays. Otherwise the latest
/// stays, which is the last to be ordered by a barrier.
class TouchLog {
 public:
  /// Every address and size given to `touch` is a multiple of `granule` bytes.
  explicit TouchLog(int granule) : granule_(granule) {}

  void begin_block(uint64_t number) { block_ = number; }
  void begin_access(Use use, uint32_t line);
  void pass_barrier() { barrier_time_ = time_; }

  /// `halves` has a bit for each half of a byte that it uses: two lanes of one store may share one.
  std::optional<Conflict> touch(uintptr_t address, int bytes, unsigned halves);

 private:
  static constexpr size_t kPageCells = 128;

  struct Touch {
    uint64_t time = 0;  ///< Accesses are numbered from 1.
    uint64_t block : 40 = 0;
    uint64_t halves : 2 = 0;
    uint64_t line : 22 = 0;
  };
  using Cell = std::array<Touch, 3>;  ///< By `Use`.
  using Page = std::array<Cell, kPageCells>;

  Cell& cell_at(uintptr_t address);
  std::optional<Conflict> conflict_with(const Touch& earlier, Use use, unsigned halves) const;

  int granule_;
  std::unordered_map<uintptr_t, Page> pages_;
  uint64_t block_ = 0;
  uint64_t time_ = 0;
  uint64_t barrier_time_ = 0;
  Use use_ = Use::Load;
  uint32_t line_ = 0;
};

}  // namespace tilebound::debug
