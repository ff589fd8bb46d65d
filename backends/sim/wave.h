#pragma once

#include "backends/sim/block_memory.h"
#include "backends/sim/simulator.h"

namespace tilebound::sim {

/// What the waves of a hardware block have in common.
struct BlockState {
  const gpu::Kernel& kernel;
  int wave_size;
  std::vector<ir::Bits> parameters;
  BlockMemory memory;
  sdk::HostDevice& device;
  uint64_t program_id;
  std::array<int64_t, 3> id = {};
  bool had_faulted = false;  ///< When the block began.
};

/// The threads of one wave, which run each instruction together under a mask. Control flow is a
/// stack of its own, so a wave can stop at any instruction and go on later.
class Wave {
 public:
  Wave(BlockState& block, int number);

  void restart();
  /// Runs until it must wait for the other waves, and returns that instruction; or null at its end.
  const gpu::Instruction* resume();

 private:
  using Threads = uint64_t;  ///< Bit `n` is thread `n` of the wave.

  /// A list of instructions that is under way.
  struct Frame {
    const std::vector<gpu::Instruction>* list;
    size_t next;
    Threads active;
    bool repeats;
  };

  bool execute(const gpu::Instruction& instruction, Threads active);
  void branch(const gpu::Instruction& instruction, Threads active);
  void leave(Threads leaving, bool only_loop);
  void compute(const gpu::Instruction& instruction, Threads active);
  void shuffle(const gpu::Instruction& instruction);
  void require_whole_wave(Threads active, std::string_view what) const;

  void execute_in_thread(const gpu::Instruction& instruction, int thread);
  ir::Bits pack(const gpu::Instruction& instruction, int thread);
  void access(const gpu::Instruction& instruction, int thread);
  void send_message(const gpu::Instruction& instruction, int thread);

  /// One for each thread.
  ir::Bits* values_of(gpu::Register value) { return &registers_[value.id * block_.wave_size]; }
  ir::DType dtype_of(gpu::Register value) const { return block_.kernel.dtypes[value.id]; }
  Threads where(gpu::Register condition, Threads among);

  BlockState& block_;
  int number_;
  Threads all_;
  std::vector<ir::Bits> registers_;
  std::vector<Frame> frames_;
};

}  // namespace tilebound::sim
