#include "backends/sim/simulator.h"

#include "backends/sim/wave.h"

namespace tilebound::sim {
namespace {

/// Wave 0 of a block takes part in every barrier between its waves. They go on once all have come
/// to the same one.
bool pass_barrier(std::span<Wave> waves, std::span<Wave> cluster, int wave_size) {
  const gpu::Instruction* barrier = waves[0].barrier();
  if (!barrier) return false;
  if (barrier->code == gpu::Code::Barrier && barrier->scope == gpu::Scope::Role) {
    waves = waves.first(std::min<size_t>(barrier->immediate / wave_size, waves.size()));
  }
  if (barrier->scope == gpu::Scope::Cluster) waves = cluster;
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

void run_cluster(BlockState& block, std::span<Wave> waves) {
  const size_t each = waves.size() / block.agents.blocks;
  const auto waves_of = [&](int rank) { return waves.subspan(rank * each, each); };
  block.had_faulted = __atomic_load_n(block.launch.device.fault_flag(), __ATOMIC_RELAXED) != 0;
  block.memory.begin_block();
  block.signals.begin_block();
  for (Wave& wave : waves) wave.restart();
  while (!std::ranges::all_of(waves, &Wave::has_ended)) {
    bool has_moved = false;
    for (Wave& wave : waves) has_moved |= wave.resume();
    for (int rank = 0; rank < block.agents.blocks; ++rank) {
      has_moved |= pass_barrier(waves_of(rank), waves, block.agents.wave_size);
    }
    if (!has_moved && !block.signals.end_copies_of_a_phase()) report_deadlock(waves);
  }
  for (int rank = 0; rank < block.agents.blocks; ++rank) {
    Clock known(block.agents.count());
    for (const Wave& wave : waves_of(rank)) known.join(wave.clock());
    block.signals.end_block(rank, known);
  }
}

void run_part(const gpu::GridPart& part, BlockState& block) {
  std::vector<Wave> waves;
  for (int wave = 0; wave < block.agents.threads / block.agents.wave_size; ++wave) {
    waves.emplace_back(block, wave);
  }
  block.count = part.size[0];
  auto& [x, y, z] = block.id;
  for (z = part.origin[2]; z < part.origin[2] + part.size[2]; ++z) {
    for (y = part.origin[1]; y < part.origin[1] + part.size[1]; ++y) {
      for (x = part.origin[0]; x < part.origin[0] + part.size[0]; x += part.cluster)
        run_cluster(block, waves);
    }
  }
}

}  // namespace

ir::Bits Launch::value_of(const gpu::Slot& slot) const {
  if (slot.kind == gpu::Slot::Kind::Argument) return arguments[slot.value];
  if (slot.kind == gpu::Slot::Kind::Address) return tensors[slot.value].slot();
  return slot.value;
}

bool BlockState::can_follow(const gpu::TensorMap& map) const {
  return gpu::is_mappable(map, [&](const gpu::Slot& slot) { return launch.value_of(slot); });
}

void simulate(const gpu::Kernel& kernel, const gpu::Recipe& recipe, int wave_size,
              const Launch& launch) {
  ensure(recipe.threads > 0 && recipe.threads % wave_size == 0, "a block is not whole waves");
  const auto run = [&](const gpu::GridPart& part) {
    BlockState block{
        kernel, recipe, launch, {wave_size, part.cluster * recipe.threads, part.cluster}};
    try {
      run_part(part, block);
    } catch (Error& error) {
      throw std::move(error).with_note(fmt::format("in hardware block {}, of {} threads",
                                                   sdk::format_index(block.id), recipe.threads));
    }
  };
  const auto value_of = [&](const gpu::Slot& slot) { return launch.value_of(slot); };
  gpu::for_each_grid_part(recipe, value_of, run, kResidentBlocks, kResidentClusters);
}

}  // namespace tilebound::sim
