#pragma once

#include <unordered_map>

#include "backends/gpu/thread_ir.h"
#include "backends/sim/hazards.h"
#include "plugins/sdk/tensor_memory.h"

namespace tilebound::sim {

/// The numbers of the agents of a cluster, which is mostly one hardware block.
struct Agents {
  static constexpr int kMaxSignals = 128;

  int wave_size;
  int threads;  ///< Of all its blocks.
  int blocks = 1;

  int products_of(int wave) const { return threads + wave; }
  int copies_of(int signal) const { return threads + threads / wave_size + signal; }
  int count() const { return copies_of(blocks * kMaxSignals); }
};

/// One access, before its place is known.
struct Accessor {
  Touch touch;
  int thread;  ///< That makes or starts it.
  const Clock& clock;
  int rank = 0;  ///< Of the block whose shared memory it reaches.
};

/// Global and shared memory, as one cluster reaches them. Each `reach` gives the host's
/// address, and throws where the bytes are misaligned, stray, unordered with another access, or
/// shared and never written.
class BlockMemory {
 public:
  BlockMemory(std::span<const sdk::TensorMemory> tensors, int shared_bytes, Agents agents);

  void begin_block();

  std::byte* reach_global(const Accessor& who, int tensor, uint64_t address, int bytes);
  std::byte* reach_shared(const Accessor& who, uint64_t address, int bytes);
  /// Of an address that has been reached.
  ChunkHistory& history_at(int rank, uint64_t address) { return chunk_at(rank, address).history; }

 private:
  struct SharedChunk {
    std::array<std::byte, gpu::kChunkBytes> bytes;
    uint16_t initialised = 0;
    ChunkHistory history;
  };

  SharedChunk& chunk_at(int rank, uint64_t address) {
    return shared_[address / gpu::kChunkBytes * agents_.blocks + rank];
  }
  Error unordered(const Accessor& who, const Touch& earlier, std::string_view place) const;

  std::span<const sdk::TensorMemory> tensors_;
  std::vector<bool> may_change_;  ///< By tensor.
  uint64_t shared_bytes_;
  Agents agents_;
  std::vector<SharedChunk> shared_;
  std::unordered_map<uint64_t, ChunkHistory> global_;
};

}  // namespace tilebound::sim
