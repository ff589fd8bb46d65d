#include "backends/gpu/thread_ir.h"

#include <algorithm>

namespace tilebound::gpu {
namespace {

bool has_effect(Code code) {
  return code > Code::Load && code != Code::Shuffle && code != Code::ShuffleXor &&
         code != Code::AnyInWave;
}

bool is_needed(const Instruction& instruction, const std::vector<bool>& live) {
  if (instruction.code == Code::If) {
    const auto needed = [&](const Instruction& inner) { return is_needed(inner, live); };
    return std::ranges::any_of(instruction.body, needed) ||
           std::ranges::any_of(instruction.otherwise, needed);
  }
  return has_effect(instruction.code) ||
         std::ranges::any_of(instruction.results, [&](Register result) { return live[result.id]; });
}

/// One backward pass. Returns whether it found a new live register.
bool mark_live(const std::vector<Instruction>& list, std::vector<bool>& live) {
  bool changed = false;
  const auto mark = [&](Register value) {
    changed |= !live[value.id];
    live[value.id] = true;
  };
  for (auto instruction = list.rbegin(); instruction != list.rend(); ++instruction) {
    changed |= mark_live(instruction->body, live);
    changed |= mark_live(instruction->otherwise, live);
    if (!is_needed(*instruction, live)) continue;
    std::ranges::for_each(instruction->operands, mark);
    mark(instruction->when);
  }
  return changed;
}

void sweep(std::vector<Instruction>& list, const std::vector<bool>& live) {
  std::erase_if(list,
                [&](const Instruction& instruction) { return !is_needed(instruction, live); });
  for (Instruction& instruction : list) {
    sweep(instruction.body, live);
    sweep(instruction.otherwise, live);
  }
}

}  // namespace

void remove_dead_code(Kernel& kernel) {
  std::vector<bool> live(kernel.dtypes.size());
  // A loop carries values backward, past the point that the pass has reached.
  while (mark_live(kernel.body, live)) {
  }
  sweep(kernel.body, live);
}

void for_each_instruction(const std::vector<Instruction>& list,
                          const std::function<void(const Instruction&)>& visit) {
  for (const Instruction& instruction : list) {
    visit(instruction);
    for_each_instruction(instruction.body, visit);
    for_each_instruction(instruction.otherwise, visit);
  }
}

int bytes_moved(const Kernel& kernel, const Instruction& access) {
  const bool is_load = access.code == Code::Load;
  const size_t count = is_load ? access.results.size() : access.operands.size() - 1;
  const Register value = is_load ? access.results.back() : access.operands.back();
  return static_cast<int>(count) * ir::bytes_of(kernel.dtype_of(value));
}

}  // namespace tilebound::gpu
