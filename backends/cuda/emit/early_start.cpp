#include "backends/cuda/emit/early_start.h"

namespace tilebound::cuda {
namespace {

using gpu::Code;
using gpu::Instruction;

bool must_wait(const Instruction& instruction) {
  switch (instruction.code) {
    case Code::Load:
    case Code::Store:
    case Code::Atomic: return instruction.space == gpu::Space::Global;
    case Code::Loop:
    case Code::CopyChunk:
    case Code::CopyBox:
    case Code::Fault:
    case Code::HasFaulted:
    case Code::Print:
    case Code::Return: return true;
    default: return false;
  }
}

void find_places(const std::vector<Instruction>& list, bool is_in_block,
                 std::set<const Instruction*>& places) {
  for (const Instruction& instruction : list) {
    const bool is_over_blocks = instruction.code == Code::Loop && !is_in_block;
    if (instruction.code == Code::If || is_over_blocks) {
      find_places(instruction.body, is_in_block || is_over_blocks, places);
      find_places(instruction.otherwise, is_in_block, places);
    } else if (must_wait(instruction)) {
      places.insert(&instruction);
      return;
    }
  }
}

}  // namespace

std::set<const Instruction*> places_to_wait(const gpu::Kernel& kernel) {
  std::set<const Instruction*> places;
  find_places(kernel.body, false, places);
  return places;
}

}  // namespace tilebound::cuda
