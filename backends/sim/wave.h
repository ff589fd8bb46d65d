#pragma once

#include "backends/sim/signals.h"
#include "backends/sim/simulator.h"

namespace tilebound::sim {

/// What the waves of a cluster have in common.
struct BlockState {
  const gpu::Kernel& kernel;
  const gpu::Recipe& recipe;
  const Launch& launch;
  Agents agents;
  BlockMemory memory{launch.tensors, recipe.shared_bytes, agents};
  Signals signals{memory, agents};
  std::array<int64_t, 3> id = {};  ///< Of its first hardware block.
  int64_t count = 0;               ///< Of hardware blocks along axis 0.
  bool had_faulted = false;        ///< When the block began.

  bool can_follow(const gpu::TensorMap& map) const;
};

/// The threads of one wave, which run each instruction together under a mask. Control flow is a
/// stack of its own, so a wave can stop at any instruction and go on later.
class Wave {
 public:
  /// `number` counts through the cluster, and so do the numbers of the threads in errors.
  Wave(BlockState& block, int number);

  void restart();
  /// Runs until it ends, waits for a signal, or comes to a barrier with other waves. Returns
  /// whether it got any further.
  bool resume();
  bool has_ended() const { return frames_.empty(); }
  /// The `Barrier` or `HasFaulted` that it waits at, or null.
  const gpu::Instruction* barrier() const { return barrier_; }
  /// Lets `waves` past the barrier that they all wait at.
  static void release(std::span<Wave> waves);
  /// What its threads know.
  const Clock& clock() const { return clock_; }
  /// Such as "wave 1 has ended".
  std::string describe_stop() const;

 private:
  using Instruction = gpu::Instruction;

  /// A list of instructions that is under way.
  struct Frame {
    const std::vector<Instruction>* list;
    size_t next;
    Threads active;
    bool repeats;
  };
  /// What group products need to know about a register. Batches count from 1.
  struct RegisterState {
    uint32_t written_by_batch = 0;  ///< Until it is awaited by name.
    uint32_t read_by_batch = 0;
    bool is_fenced = false;
  };

  // wave.cpp: control flow.
  bool execute(const Instruction& instruction, Threads active);
  void execute_together(const Instruction& instruction);
  void branch(const Instruction& instruction, Threads active);
  void leave(Threads leaving, bool only_loop);
  void pass_wave_barrier();

  // wave_threads.cpp
  void execute_in_thread(const Instruction& instruction, int thread);
  void compute(const Instruction& instruction, Threads active);
  void shuffle(const Instruction& instruction);
  ir::Bits pack(const Instruction& instruction, int thread);
  ir::Bits compute_words(const Instruction& instruction, int thread);
  void access(const Instruction& instruction, int thread);
  void send_message(const Instruction& instruction, int thread);

  // wave_copies.cpp
  void signal(const Instruction& instruction, int thread);
  bool await(const Instruction& instruction, Threads waiting);
  void copy_chunk(const Instruction& instruction, int thread);
  void copy_box(const Instruction& instruction, int thread, int rank);

  // wave_products.cpp
  void load_matrices(const Instruction& instruction);
  void store_matrices(const Instruction& instruction);
  void wave_product(const Instruction& instruction);
  void amd_product(const Instruction& instruction);
  std::vector<double> unpack_amd_operand(const Instruction& product,
                                         std::span<const gpu::Register> words);
  void group_product(const Instruction& instruction);
  void await_products(const Instruction& instruction);
  void note_registers(const Instruction& instruction);
  std::vector<double> unpack_operand(const Instruction& product,
                                     std::span<const gpu::Register> words, int halves);
  std::vector<double> read_operand(const Instruction& product, gpu::Register address,
                                   const gpu::SharedOperand& form, int first, int count);
  void add_products(const Instruction& product, int result, int thread, std::span<const double> row,
                    const double* column);
  void accumulate(const Instruction& product, const std::vector<double>& a,
                  const std::vector<double>& b);

  int size() const { return block_.agents.wave_size; }
  /// One for each thread.
  ir::Bits* values_of(gpu::Register value) { return &registers_[value.id * size()]; }
  ir::Bits operand(const Instruction& instruction, size_t number, int thread) {
    return values_of(instruction.operands[number])[thread];
  }
  /// The first operand plus the immediate.
  uint64_t address_in(const Instruction& instruction, int thread) {
    return operand(instruction, 0, thread) + instruction.immediate;
  }
  ir::DType dtype_of(gpu::Register value) const { return block_.kernel.dtypes[value.id]; }
  Threads where(gpu::Register condition, Threads among);
  Accessor accessor(const Instruction& instruction, int thread, Use use) const;

  BlockState& block_;
  int number_;
  int first_thread_;
  int rank_;  ///< Of its hardware block.
  Threads all_;
  std::vector<ir::Bits> registers_;
  std::vector<Frame> frames_;
  const Instruction* barrier_ = nullptr;
  uint64_t awaited_signal_ = 0;

  Clock clock_;
  uint32_t time_ = 0;  ///< Of its threads. It rises whenever they publish their accesses.
  std::vector<Signals::Chunks> unheld_chunks_;  ///< By thread.
  std::vector<RegisterState> register_states_;  ///< Empty where the kernel has no group product.
  uint32_t committed_batches_ = 0;
  uint32_t awaited_batches_ = 0;
};

}  // namespace tilebound::sim
