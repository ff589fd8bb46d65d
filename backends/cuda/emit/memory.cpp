#include "backends/cuda/emit/memory.h"

#include <array>

namespace tilebound::cuda {
namespace {

using gpu::Code;

std::string atomic_operation(ir::AtomicKind atomic, ir::DType dtype) {
  using enum ir::AtomicKind;
  constexpr std::array kNames = {"add", "max", "min", "and", "or", "xor", "exch", "cas"};
  char kind = 'b';
  if (atomic == Max || atomic == Min) kind = ir::is_signed_integer(dtype) ? 's' : 'u';
  if (atomic == Add) kind = ir::is_float(dtype) ? 'f' : 'u';
  return fmt::format("{}.{}{}", kNames.at(static_cast<size_t>(atomic)), kind, ir::bits_of(dtype));
}

}  // namespace

std::string access_ptx(Binder& code, const gpu::Kernel& kernel, const Named& access) {
  const auto& [instruction, results, operands] = access;
  const char mode = instruction.when ? '+' : '=';
  const std::string old =
      results.size() == 1 ? code.output(results[0], mode) : code.outputs(results, mode);
  const bool is_shared = instruction.space == gpu::Space::Shared;
  const char* space = is_shared ? "shared" : "global";
  const std::string place =
      fmt::format("[{}+{}]", is_shared ? code.shared_address(operands[0]) : code.input(operands[0]),
                  instruction.immediate);
  const std::span values = std::span(operands).subspan(1);
  if (instruction.code == Code::Atomic) {
    std::string ptx =
        fmt::format("atom.{}.{} {}, {}", space,
                    atomic_operation(instruction.atomic, values[0].dtype), old, place);
    for (const Operand& value : values) ptx += ", " + code.input(value);
    return ptx + ";";
  }
  const size_t count = results.size() + values.size();
  const std::string form = fmt::format("{}{}{}.b{}", space, instruction.is_read_only ? ".nc" : "",
                                       count > 1 ? fmt::format(".v{}", count) : "",
                                       8 * gpu::bytes_moved(kernel, instruction) / count);
  if (instruction.code == Code::Load) return fmt::format("ld.{} {}, {};", form, old, place);
  return fmt::format("st.{} {}, {};", form, place,
                     count == 1 ? code.input(values[0]) : code.inputs(values));
}

std::string barrier_ptx(const gpu::Instruction& barrier) {
  switch (barrier.scope) {
    case gpu::Scope::Wave: return "bar.warp.sync -1;";
    case gpu::Scope::Block: return "bar.sync 0;";
    case gpu::Scope::Role: return fmt::format("bar.sync 1, {};", barrier.immediate);
    default: return "barrier.cluster.arrive; barrier.cluster.wait;";
  }
}

}  // namespace tilebound::cuda
