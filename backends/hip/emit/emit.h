// From thread IR to a code object, through LLVM's AMDGPU target and lld. It needs no part of ROCm.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/lower.h"
#include "backends/hip/emit/architecture.h"

namespace tilebound::hip {

/// What one kernel takes of the hardware, by the code object's own metadata.
struct Resources {
  int vector_registers = 0;  ///< Of each thread, accumulators included.
  int scalar_registers = 0;  ///< Of each wave.
  int spilled_vector_registers = 0;
  int spilled_scalar_registers = 0;
  int shared_bytes = 0;
  int scratch_bytes = 0;  ///< Of each thread.
};

/// The code of one block loop. Hardware blocks have one axis, and shared memory is static, so a
/// launch asks for none. The arguments take 8 bytes each, with no padding:
///   - the recipe's `slots`;
///   - the three origins of the `gpu::GridPart`;
///   - where the recipe `uses_faults`: the address of the fault record, in coherent host memory;
///     the address of a u32 in device memory, which is 0 until a fault claims the record and which
///     the host clears when it collects one; and a tag that is copied into the record;
///   - where it `prints`: the address of a print buffer.
struct Entry {
  std::string name;
  bool prints = false;
  Resources resources;
};

/// The ways to compile a program, from the fewest instructions to the fewest registers.
enum class Manner : uint8_t {
  Generous,  ///< This and the next are as in `Upkeep`.
  Thrifty,
  ThriftyInOrder,  ///< Nor does LLVM reorder instructions before it allocates registers.
};

struct CodeObject {
  std::string bytes;  ///< A shared ELF object, for `hipModuleLoadData`.
  Manner manner = Manner::Generous;
  std::vector<Entry> entries;
  std::string report;  ///< The entries' resources, in lines that follow the lowering's report.
};

/// Such as "LLVM 22.1.8".
std::string compiler_version();

// In these, `lowered` is for `architecture.target()`. Any may be called from many threads at once.

/// Takes the first manner that does not spill, or else the one that spills least.
CodeObject compile(const ir::Program& program, const gpu::Lowered& lowered,
                   const Architecture& architecture);
/// The LLVM IR that the code generator is given.
std::string emit_source(const ir::Program& program, const gpu::Lowered& lowered,
                        const Architecture& architecture, Manner manner);
std::string emit_assembly(const ir::Program& program, const gpu::Lowered& lowered,
                          const Architecture& architecture, Manner manner);

}  // namespace tilebound::hip
