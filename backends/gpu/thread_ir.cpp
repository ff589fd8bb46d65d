#include "backends/gpu/thread_ir.h"

namespace tilebound::gpu {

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
