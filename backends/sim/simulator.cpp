#include "backends/sim/simulator.h"

#include "backends/sim/wave.h"

namespace tilebound::sim {
namespace {

/// Wave 0 takes part in every barrier between waves. They go on once all have come to the same one.
bool pass_barrier(std::span<Wave> waves, int wave_size) {
  const gpu::Instruction* barrier = waves[0].barrier();
  if (!barrier) return false;
  if (barrier->code == gpu::Code::Barrier && barrier->scope == gpu::Scope::Role) {
    waves = waves.first(std::min<size_t>(barrier->immediate / wave_size, waves.size()));
  }
  if (waves.empty() || std::ranges::count(waves, barrier, &Wave::barrier) < std::ssize(waves)) {
    return false;
  }
  Wave::release(waves);
  return true;
}

[[noreturn]] void report_deadlock(std::span<const Wave> waves) {
  Error error(ErrorCode::Internal, "deadlock: no wave can go on");
  for (const Wave& wave : waves) error.notes.push_back(wave.describe_stop());
  throw std::move(error);
}

void run_block(BlockState& block, std::vector<Wave>& waves) {
  block.had_faulted = __atomic_load_n(block.launch.device.fault_flag(), __ATOMIC_RELAXED) != 0;
  block.memory.begin_block();
  block.signals.begin_block();
  for (Wave& wave : waves) wave.restart();
  while (!std::ranges::all_of(waves, &Wave::has_ended)) {
    bool has_moved = false;
    for (Wave& wave : waves) has_moved |= wave.resume();
    has_moved |= pass_barrier(waves, block.agents.wave_size);
    if (!has_moved && !block.signals.end_copies_of_a_phase()) report_deadlock(waves);
  }
  block.signals.end_block();
}

void run_part(const gpu::GridPart& part, BlockState& block, std::vector<Wave>& waves) {
  block.count = part.size[0];
  auto& [x, y, z] = block.id;
  for (z = part.origin[2]; z < part.origin[2] + part.size[2]; ++z) {
    for (y = part.origin[1]; y < part.origin[1] + part.size[1]; ++y) {
      for (x = part.origin[0]; x < part.origin[0] + part.size[0]; ++x) run_block(block, waves);
    }
  }
}

}  // namespace

ir::Bits BlockState::value_of(const gpu::Slot& slot) const {
  if (slot.kind == gpu::Slot::Kind::Argument) return launch.arguments[slot.value];
  if (slot.kind == gpu::Slot::Kind::Address) return launch.tensors[slot.value].slot();
  return slot.value;
}

bool BlockState::can_follow(const gpu::TensorMap& map) const {
  return gpu::is_mappable(map, [&](const gpu::Slot& slot) { return value_of(slot); });
}

void simulate(const gpu::Kernel& kernel, const gpu::Recipe& recipe, int wave_size,
              const Launch& launch) {
  ensure(recipe.threads > 0 && recipe.threads % wave_size == 0, "a block is not whole waves");
  BlockState block{kernel, recipe, launch, {wave_size, recipe.threads}};
  std::vector<Wave> waves;
  for (int wave = 0; wave < recipe.threads / wave_size; ++wave) waves.emplace_back(block, wave);

  const auto run = [&](const gpu::GridPart& part) {
    try {
      run_part(part, block, waves);
    } catch (Error& error) {
      throw std::move(error).with_note(fmt::format("in hardware block {}, of {} threads",
                                                   sdk::format_index(block.id), recipe.threads));
    }
  };
  const auto value_of = [&](const gpu::Slot& slot) { return block.value_of(slot); };
  gpu::for_each_grid_part(recipe, value_of, run, kResidentBlocks);
}

}  // namespace tilebound::sim
