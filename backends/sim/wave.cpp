#include "backends/sim/wave.h"

namespace tilebound::sim {
namespace {

using gpu::Code;
using gpu::Register;
using ir::Bits;

bool needs_whole_wave(Code code) {
  return (code >= Code::Shuffle && code <= Code::Barrier) || code == Code::HasFaulted ||
         (code >= Code::LoadMatrices && code <= Code::ClaimRegisters);
}

const char* describe_collective(Code code) {
  if (code == Code::Barrier || code == Code::HasFaulted) return "a barrier";
  return code < Code::Barrier ? "a shuffle" : "a matrix instruction";
}

}  // namespace

Wave::Wave(BlockState& block, int number)
    : block_(block),
      number_(number),
      first_thread_(number * size()),
      rank_(first_thread_ / block.recipe.threads),
      all_(~Threads{0} >> (64 - size())),
      registers_(block.kernel.dtypes.size() * size()),
      clock_(block.agents.count()),
      unheld_chunks_(size()) {
  gpu::for_each_instruction(block.kernel.body, [&](const Instruction& instruction) {
    if (instruction.code == Code::GroupProduct) register_states_.resize(block.kernel.dtypes.size());
  });
}

void Wave::restart() {
  frames_.assign(1, {&block_.kernel.body, 0, all_, false});
  clock_.reset();
  time_ = committed_batches_ = awaited_batches_ = 0;
  std::ranges::fill(register_states_, RegisterState{});
}

bool Wave::resume() {
  bool has_moved = false;
  while (!frames_.empty() && !barrier_) {
    Frame& frame = frames_.back();
    const bool is_at_end = frame.next == frame.list->size();
    if (frame.active == 0 || (is_at_end && !frame.repeats)) {
      frames_.pop_back();
      has_moved = true;
      continue;
    }
    if (is_at_end) {
      if (frame.list->empty()) throw Error(ErrorCode::Internal, "deadlock: a loop has no body");
      frame.next = 0;
    }
    const Instruction& instruction = (*frame.list)[frame.next++];
    try {
      if (!execute(instruction, frame.active)) {
        --frames_.back().next;
        break;
      }
    } catch (Error& error) {
      throw std::move(error).at(instruction.location);
    }
    has_moved = true;
  }
  if (has_ended() && !std::ranges::all_of(unheld_chunks_, &Signals::Chunks::empty)) {
    throw Error(ErrorCode::Internal, "unawaited copy: wave {} ends before its chunks do", number_);
  }
  return has_moved;
}

void Wave::release(std::span<Wave> waves) {
  const bool orders_accesses = waves[0].barrier_->code == Code::Barrier;
  for (Wave& wave : waves) wave.barrier_ = nullptr;
  if (!orders_accesses) return;
  for (Wave& wave : waves.subspan(1)) waves[0].clock_.join(wave.clock_);
  for (Wave& wave : waves.subspan(1)) wave.clock_ = waves[0].clock_;
}

std::string Wave::describe_stop() const {
  if (has_ended()) return fmt::format("wave {} has ended", number_);
  if (barrier_) {
    return fmt::format("wave {} waits at a barrier of line {}", number_, barrier_->location.line);
  }
  return fmt::format("wave {} awaits {}", number_, block_.signals.describe(rank_, awaited_signal_));
}

/// Returns false where the wave must try again later.
bool Wave::execute(const Instruction& instruction, Threads active) {
  const Threads enabled = instruction.when ? where(instruction.when, active) : active;
  if (!register_states_.empty()) note_registers(instruction);
  if (needs_whole_wave(instruction.code)) {
    if (enabled != all_) {
      throw Error(ErrorCode::Internal, "divergence: only the threads {:#x} of wave {} reach {}",
                  enabled, number_, describe_collective(instruction.code));
    }
    execute_together(instruction);
    return true;
  }
  switch (instruction.code) {
    case Code::If: branch(instruction, active); return true;
    case Code::Loop: frames_.push_back({&instruction.body, 0, active, true}); return true;
    case Code::Break:
    case Code::Return: leave(enabled, instruction.code == Code::Break); return true;
    case Code::Compute: compute(instruction, enabled); return true;
    case Code::Await: return await(instruction, enabled);
    case Code::FenceShared: clock_.fence(first_thread_, enabled, ++time_); return true;
    case Code::Arrive:
    case Code::ArriveInCluster: ++time_; break;
    case Code::Load:
    case Code::Atomic:
      for (const Register result : instruction.results) {
        for_each_thread(active & ~enabled, [&](int thread) { values_of(result)[thread] = 0; });
      }
      break;
    default: break;
  }
  for_each_thread(enabled, [&](int thread) { execute_in_thread(instruction, thread); });
  return true;
}

void Wave::execute_together(const Instruction& instruction) {
  switch (instruction.code) {
    case Code::Shuffle:
    case Code::ShuffleXor: return shuffle(instruction);
    case Code::AnyInWave: {
      const std::span votes(values_of(instruction.operands[0]), size());
      std::fill_n(values_of(instruction.results[0]), size(), std::ranges::max(votes));
      return;
    }
    case Code::Elect:
      // Nothing says which thread it is.
      for (int thread = 0; thread < size(); ++thread)
        values_of(instruction.results[0])[thread] = thread == size() / 2;
      return;
    case Code::Barrier:
      if (instruction.scope != gpu::Scope::Wave) barrier_ = &instruction;
      return pass_wave_barrier();
    case Code::HasFaulted:
      std::fill_n(values_of(instruction.results[0]), size(), block_.had_faulted);
      barrier_ = &instruction;
      return;
    case Code::LoadMatrices: return load_matrices(instruction);
    case Code::StoreMatrices: return store_matrices(instruction);
    case Code::WaveProduct: return wave_product(instruction);
    case Code::GroupProduct: return group_product(instruction);
    case Code::CommitProducts: ++committed_batches_; return;
    case Code::AwaitProducts: return await_products(instruction);
    default: return;  // The rest only concern the hardware's registers.
  }
}

void Wave::pass_wave_barrier() {
  ++time_;
  for (int thread = 0; thread < size(); ++thread) clock_.learn(first_thread_ + thread, time_);
}

Accessor Wave::accessor(const Instruction& instruction, int thread, Use use) const {
  const Touch touch{Threads{1} << thread, first_thread_, time_, instruction.location.line, 0, use};
  return {touch, first_thread_ + thread, clock_, rank_};
}

Threads Wave::where(Register condition, Threads among) {
  const Bits* values = values_of(condition);
  Threads holding = 0;
  for_each_thread(among, [&](int thread) { holding |= Threads{values[thread] != 0} << thread; });
  return holding;
}

void Wave::branch(const Instruction& instruction, Threads active) {
  const Threads taken = where(instruction.operands[0], active);
  frames_.push_back({&instruction.otherwise, 0, active & ~taken, false});
  frames_.push_back({&instruction.body, 0, taken, false});
}

void Wave::leave(Threads leaving, bool only_loop) {
  for (size_t depth = frames_.size(); depth-- > 0;) {
    frames_[depth].active &= ~leaving;
    if (only_loop && frames_[depth].repeats) return;
  }
}

}  // namespace tilebound::sim
