#include "backends/sim/simulator.h"

#include "backends/sim/wave.h"

namespace tilebound::sim {
namespace {

std::string describe_stop(size_t wave, const gpu::Instruction* barrier) {
  if (!barrier) return fmt::format("wave {} has ended", wave);
  return fmt::format("wave {} waits at a barrier of line {}", wave, barrier->location.line);
}

/// Runs each wave as far as it can go, until all have ended. They go on from a barrier only where
/// all have come to the same one.
void run_block(BlockState& block, std::vector<Wave>& waves) {
  block.had_faulted = __atomic_load_n(block.device.fault_flag(), __ATOMIC_RELAXED) != 0;
  block.memory.begin_block();
  for (Wave& wave : waves) wave.restart();
  while (true) {
    const gpu::Instruction* barrier = waves[0].resume();
    for (size_t wave = 1; wave < waves.size(); ++wave) {
      const gpu::Instruction* stop = waves[wave].resume();
      if (stop == barrier) continue;
      throw Error(ErrorCode::Internal, "deadlock: {}, and {}{}", describe_stop(0, barrier),
                  describe_stop(wave, stop), barrier && stop ? ", which is another" : "")
          .at((barrier ? barrier : stop)->location);
    }
    if (!barrier) return;
    if (barrier->code == gpu::Code::Barrier) block.memory.pass_block_barrier();
  }
}

void run_part(const gpu::GridPart& part, BlockState& block, std::vector<Wave>& waves) {
  auto& [x, y, z] = block.id;
  for (z = part.origin[2]; z < part.origin[2] + part.size[2]; ++z) {
    for (y = part.origin[1]; y < part.origin[1] + part.size[1]; ++y) {
      for (x = part.origin[0]; x < part.origin[0] + part.size[0]; ++x) run_block(block, waves);
    }
  }
}

}  // namespace

void simulate(const gpu::Kernel& kernel, const gpu::Recipe& recipe, int wave_size,
              const Launch& launch) {
  ensure(recipe.threads > 0 && recipe.threads % wave_size == 0, "a block is not whole waves");
  const auto value_of = [&](const gpu::Slot& slot) -> ir::Bits {
    if (slot.kind == gpu::Slot::Kind::Argument) return launch.arguments[slot.value];
    if (slot.kind == gpu::Slot::Kind::Address) return launch.tensors[slot.value].address_of(0);
    return slot.value;
  };
  const int wave_count = recipe.threads / wave_size;
  BlockState block{kernel,
                   wave_size,
                   {},
                   {launch.tensors, recipe.shared_bytes, wave_size, wave_count},
                   launch.device,
                   launch.program_id};
  for (const gpu::Slot& slot : recipe.slots) block.parameters.push_back(value_of(slot));
  std::vector<Wave> waves;
  for (int number = 0; number < wave_count; ++number) waves.emplace_back(block, number);

  gpu::for_each_grid_part(recipe, value_of, [&](const gpu::GridPart& part) {
    try {
      run_part(part, block, waves);
    } catch (Error& error) {
      throw std::move(error).with_note(fmt::format("in hardware block {}, of {} threads",
                                                   sdk::format_index(block.id), recipe.threads));
    }
  });
}

}  // namespace tilebound::sim
