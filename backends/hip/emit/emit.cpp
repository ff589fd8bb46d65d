#include "backends/hip/emit/emit.h"

#include <llvm-c/Support.h>
#include <llvm-c/Target.h>

#include <array>
#include <mutex>

#include "backends/gpu/entry_name.h"
#include "backends/hip/emit/kernel.h"
#include "backends/hip/emit/linker.h"
#include "backends/llvm/library.h"

namespace tilebound::hip {
namespace {

/// The thread IR is already unrolled and its accesses are already wide, so it only needs tidying.
/// A loop that tests at its top would copy what it carries in every trip, so it is rotated.
/// The attributor finds which of the hardware's inputs a kernel can do without.
constexpr char kPipeline[] =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate)),"
    "amdgpu-attributor";

void register_amdgpu() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    // The general measure of register pressure undercounts bools, and sinking moves a product away
    // from the loads of its operands. Both spill. The options are this plugin's own LLVM's.
    const std::array options = {"tilebound", "-amdgpu-use-amdgpu-trackers",
                                "-disable-machine-sink"};
    LLVMParseCommandLineOptions(options.size(), options.data(), nullptr);
  });
}

/// A program as optimised LLVM IR.
struct Translation {
  Translation(const ir::Program& program, const gpu::Lowered& lowered,
              const Architecture& architecture)
      : module(
            {"amdgcn-amd-amdhsa", architecture.processor, architecture.features, register_amdgpu}) {
    module.set_flag("amdhsa_code_object_version", 100 * architecture.code_object_version());
    for (size_t k = 0; k < lowered.kernels.size(); ++k) {
      add_kernel(module, gpu::entry_name(program.name, k), lowered.kernels[k], lowered.recipes[k],
                 architecture.target());
    }
    define_library(module);
    module.optimize(kPipeline);
  }

  llvm::Module module;
};

std::string describe(const Entry& entry) {
  const Resources& used = entry.resources;
  std::string spills = "no spills";
  if (used.spilled_vector_registers + used.spilled_scalar_registers + used.scratch_bytes > 0) {
    spills = fmt::format(
        "{} vector and {} scalar registers spilled, {} bytes of scratch memory a thread",
        used.spilled_vector_registers, used.spilled_scalar_registers, used.scratch_bytes);
  }
  return fmt::format("{}: {} vector and {} scalar registers, {} bytes of LDS, {}\n", entry.name,
                     used.vector_registers, used.scalar_registers, used.shared_bytes, spills);
}

}  // namespace

std::string compiler_version() { return llvm::version(); }

CodeObject compile(const ir::Program& program, const gpu::Lowered& lowered,
                   const Architecture& architecture) {
  CodeObject code{.bytes = link(Translation(program, lowered, architecture).module.object())};
  for (const gpu::Kernel& kernel : lowered.kernels) {
    const std::string name = gpu::entry_name(program.name, code.entries.size());
    code.entries.push_back({name, prints(kernel), resources_of(code.bytes, name)});
    code.report += describe(code.entries.back());
  }
  return code;
}

std::string emit_source(const ir::Program& program, const gpu::Lowered& lowered,
                        const Architecture& architecture) {
  return Translation(program, lowered, architecture).module.text();
}

std::string emit_assembly(const ir::Program& program, const gpu::Lowered& lowered,
                          const Architecture& architecture) {
  return Translation(program, lowered, architecture).module.assembly();
}

}  // namespace tilebound::hip
