#pragma once

#include <deque>

#include "backends/sim/block_memory.h"

namespace tilebound::sim {

/// The signals of a cluster, and the copies that they wait for. A copy ends as late as it
/// can: when no wave can go on without it.
class Signals {
 public:
  /// The shared addresses of the chunks that a copy writes.
  using Chunks = std::vector<uint64_t>;

  Signals(BlockMemory& memory, Agents agents) : memory_(memory), agents_(agents) {}

  void begin_block();

  void init(const Accessor& who, uint64_t address, int64_t arrivals);
  /// Releases what `who` knows, and what its thread did before `time`.
  void arrive(const Accessor& who, uint64_t address, int64_t expected_bytes, uint32_t time);
  /// Null where `who` must wait, or else what it learns.
  const Clock* await(const Accessor& who, uint64_t address, int64_t parity);
  /// A copy of 0 bytes holds the phase open instead of counting against its expected bytes.
  void start_copy(const Accessor& who, uint64_t address, Chunks chunks, int64_t bytes);

  /// Ends copies, the oldest first, until some phase ends. Returns false where none does.
  bool end_copies_of_a_phase();
  /// A block ends, and its threads together know `clock`. Throws where a box or another block may
  /// still reach its memory, which then belongs to somebody else.
  void end_block(int rank, const Clock& clock) const;
  std::string describe(int rank, uint64_t address) const;

 private:
  struct Signal {
    int rank;
    uint64_t address;
    int64_t arrivals;
    int64_t missing_arrivals;
    Clock released;  ///< By all arrivals so far.
    Clock ended;     ///< By those of the phases that have ended.
    uint32_t phase = 0;
    int64_t missing_bytes = 0;
    int holds = 0;
  };
  struct Copy {
    int signal;
    Chunks chunks;
    int64_t bytes;
  };

  int number_of(int rank, uint64_t address) const;
  int use(const Accessor& who, uint64_t address);
  bool end_phase_if_complete(int number);

  BlockMemory& memory_;
  Agents agents_;
  std::vector<Signal> signals_;
  std::deque<Copy> copies_;
  std::vector<Clock> visits_;  ///< By rank, the arrivals from other blocks.
};

}  // namespace tilebound::sim
